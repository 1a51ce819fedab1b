# shellcheck shell=bash
# Throwaway servers, run from a private copy of the installed server's tree. Nothing here touches
# the installed server or its clusters.

# Nothing in the caller's environment may lead a client to another server, or change its output.
for variable in $(compgen -e -X '!PG[A-Z]*'); do
    unset "$variable"
done

# PostgreSQL refuses to run as root.
as_server_user() {
    if ((EUID == 0)); then
        setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups env -C "$SCRATCH" "$@"
    else
        "$@"
    fi
}

make_server_directory() {
    mkdir -m 700 "$1"
    ((EUID != 0)) || chown nobody: "$1"
}

# link_entries FROM TO: fills TO with links to what FROM holds, apart from an installed pg_strata.
link_entries() {
    mkdir -p "$2"
    find "$1/" -mindepth 1 -maxdepth 1 ! -name 'pg_strata*' ! -name extension \
        -exec ln --symbolic --target-directory="$2" {} +
}

# prefix_path PROGRAM PREFIX PATH: rewrites a path that is compiled into a program, using the NUL
# bytes that conda leaves after it for this purpose.
prefix_path() {
    perl -0777 -i -spe '
        my $room = "\0" x length $prefix;
        s/\Q$path$room\E\0/$prefix$path\0/g or die "the server cannot be run from a copy\n"
    ' -- -prefix="$2" -path="$3" "$1"
}

# copy_server PG_CONFIG TREE: mirrors a server under TREE, which can then serve as DESTDIR.
# PostgreSQL finds its files relative to its programs, once links are resolved; so the programs
# are copied, and everything else is linked.
copy_server() (
    umask 022
    local tree=$2 bindir pkglibdir sharedir
    { read -r bindir && read -r pkglibdir && read -r sharedir; } \
        < <("$1" --bindir --pkglibdir --sharedir)
    as_server_user test -x "$bindir/postgres" ||
        die "$bindir/postgres is missing, or out of reach of the user that would run it"

    mkdir -p "$tree$bindir"
    cp --dereference "$bindir"/{postgres,psql,pg?*,*db,*user} "$tree$bindir"
    link_entries "$pkglibdir" "$tree$pkglibdir"
    link_entries "$sharedir" "$tree$sharedir"
    link_entries "$sharedir/extension" "$tree$sharedir/extension"

    # Builds from conda-forge look only where they were installed.
    if [[ $("$tree$bindir/pg_config" --sharedir) == "$sharedir" ]]; then
        prefix_path "$tree$bindir/postgres" "$tree" "$sharedir"
        prefix_path "$tree$bindir/postgres" "$tree" "$pkglibdir"
    fi

    # pg_ctl starts a server with -D. Other uses of the program, such as initdb's, go unwrapped.
    # The server's user may be unable to write to TMPDIR.
    if [[ -n ${SERVER_WRAPPER:-} ]]; then
        mv "$tree$bindir/postgres" "$tree$bindir/postgres.real"
        cat >"$tree$bindir/postgres" <<EOF
#!/bin/sh
[ "\$1" != -D ] || exec env -u TMPDIR $SERVER_WRAPPER "\$0.real" "\$@"
exec "\$0.real" "\$@"
EOF
        chmod 755 "$tree$bindir/postgres"
    fi
)

# stage_extension PG_CONFIG TREE: builds the extension and installs it in a copy of that server.
stage_extension() (
    umask 022
    copy_server "$1" "$2"
    make_extension PG_CONFIG="$1" DESTDIR="$2" install
)

# use_tree TREE: makes start_server, and the C++ harness, run the copy of PG_CONFIG's server there.
use_tree() {
    STRATA_BINDIR=$1$("$PG_CONFIG" --bindir)
    STRATA_TEMPLATE=$ROOT/build/pg$PG_MAJOR/initdb-$EUID-$("$PG_CONFIG" | cksum | cut -d' ' -f1)
    export STRATA_BINDIR STRATA_TEMPLATE TMPDIR=$SCRATCH
    [[ ! -d $STRATA_TEMPLATE ]] || return 0

    make_server_directory "$SCRATCH/initdb"
    quietly as_server_user "$STRATA_BINDIR/initdb" --pgdata="$SCRATCH/initdb" --username=postgres \
        --auth=trust --encoding=UTF8 --no-locale --no-sync
    # The rename is atomic; if another script got there first, its template is as good.
    mkdir -p "${STRATA_TEMPLATE%/*}"
    mv "$SCRATCH/initdb" "$STRATA_TEMPLATE.$$"
    mv -T "$STRATA_TEMPLATE.$$" "$STRATA_TEMPLATE" 2>/dev/null || rm -rf "$STRATA_TEMPLATE.$$"
}

# All that has to precede start_server, or a program that uses test/server/support.
prepare_server() {
    need_server
    stage_extension "$PG_CONFIG" "$SCRATCH/tree"
    use_tree "$SCRATCH/tree"
}

# start_server NAME [SETTING...]: starts a server in $SCRATCH/NAME.server, and points clients at it.
start_server() {
    local home=$SCRATCH/$1.server
    make_server_directory "$home"
    cp --archive "$STRATA_TEMPLATE" "$home/data"
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$home'" "port = 5432" \
        "cron.host = '$home'" "fsync = off" "timezone = 'UTC'" "log_timezone = 'UTC'" "${@:2}" \
        >>"$home/data/postgresql.conf"
    as_server_user "$STRATA_BINDIR/pg_ctl" start --silent --pgdata="$home/data" --log="$home/log" \
        </dev/null || die "the server did not start: $(cat "$home/log")"
    export PGHOST=$home PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

# Shows the end of the current server's log, if one of its processes crashed.
report_crash() {
    if grep -qE 'terminated by signal|PANIC:' "$PGHOST/log"; then
        say "The server crashed. Its log ends:"
        tail -n 30 "$PGHOST/log" >&2
    fi
}

stop_servers() {
    local pidfile
    for pidfile in "$SCRATCH"/*.server/data/postmaster.pid; do
        as_server_user "$STRATA_BINDIR/pg_ctl" stop --silent --mode=immediate \
            --pgdata="${pidfile%/*}" || true
    done
}
CLEANUPS+=(stop_servers)

run_psql() {
    "$STRATA_BINDIR/psql" --no-psqlrc "$@"
}
