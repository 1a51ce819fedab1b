# shellcheck shell=bash
# Checks of what includes what in src/. Each prints its findings, and fails if it has any. They run
# in the repository's root.

# The folders of src/, from the top down. Each may include itself and those after it.
LAYERS=(api ddl run define read refresh kinds publish plan layers keys query storage tracking
    model capture bounds shape catalog pg core)

# Prints "FILE HEADER LINE" for each #include "HEADER", with FILE relative to src/.
list_includes() {
    grep -rnE --include='*.cpp' --include='*.h' '^\s*#\s*include\s*"' src |
        sed -E 's|^src/([^:]+):([0-9]+):[^"]*"([^"]+)".*|\1 \3 \2|' | sort
}

# Succeeds if its input is empty, and otherwise prints it.
no_findings() {
    ! grep .
}

# A header must be named from src/, as in "pg/sql.h". A relative name would escape these checks.
includes_point_down() {
    local entry
    {
        for entry in src/*; do
            [[ " ${LAYERS[*]} " == *" ${entry#src/} "* ]] ||
                echo "$entry: not among the LAYERS of scripts/lib/layers.sh"
        done
        list_includes | awk -v layers="${LAYERS[*]}" '
            BEGIN { for (i = split(layers, names); i > 0; i--) depth[names[i]] = i }
            {
                split($1, from, "/")
                split($2, to, "/")
                where = "src/" $1 ":" $3 ": "
                if (!(to[1] in depth) || $2 ~ /\.\.\//)
                    print where "\"" $2 "\" does not begin with one of the LAYERS"
                else if (from[1] in depth && depth[to[1]] < depth[from[1]])
                    print where "\"" $2 "\" is above " from[1] "/"
            }'
    } | no_findings
}

# x.h and x.cpp count as one file. tsort names the members of each cycle.
includes_have_no_cycle() {
    list_includes | sed -E 's/^(\S+)\.\w+ (\S+)\.\w+ .*/\1 \2/' | tsort >/dev/null
}

# Other folders change the catalog through named operations, not through generic access to rows.
table_access_is_private() {
    list_includes | awk '$2 == "catalog/table.h" && $1 !~ /^catalog\// {
        print "src/" $1 ":" $3 ": \"" $2 "\" is private to catalog/" }' | no_findings
}

# The server has few slots for these callbacks; src/pg/invalidation.h says more.
relcache_callback_is_shared() {
    ! grep -rn --exclude=invalidation.cpp CacheRegisterRelcacheCallback src
}
