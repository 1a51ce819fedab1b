# shellcheck shell=bash
# Installs what is missing on Debian and Ubuntu. Elsewhere, that is left to the user.

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; run this as root, then try again: $*"
    fi
}

has_apt() {
    command -v apt-get >/dev/null
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

is_available() {
    [[ $(LC_ALL=C apt-cache policy "$1") == *Candidate:\ [0-9]* ]]
}

update_package_lists() {
    [[ ! -e $SCRATCH/apt-updated ]] || return 0
    say "Updating the package lists"
    quietly as_root apt-get update </dev/null
    touch "$SCRATCH/apt-updated"
}

need_packages() {
    has_apt || return 0
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "Installing missing packages: ${missing[*]}"
    update_package_lists
    # Without --no-upgrade, a server that is in use could be upgraded, and so restarted.
    quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install --yes --no-install-recommends --no-upgrade \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" </dev/null
}

# Like need_packages, but passes over those that the distribution does not have, and over all if
# there is no way to become root.
want_packages() {
    has_apt || return 0
    ((EUID == 0)) || command -v sudo >/dev/null || return 0
    local package available=()
    for package; do
        ! is_installed "$package" || continue
        # A fresh container has no package lists, and so would seem to have nothing on offer.
        [[ -n $(apt-get indextargets) ]] || update_package_lists
        ! is_available "$package" || available+=("$package")
    done
    need_packages "${available[@]}"
}

# The newest major version that is installed, or else the one that the distribution would install.
packaged_major() {
    local servers=(/usr/lib/postgresql/*/bin/postgres)
    if ((${#servers[@]} > 0)); then
        printf '%s\n' "${servers[@]}" | cut -d/ -f5 | sort -n | tail -n 1
    else
        update_package_lists
        LC_ALL=C apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p'
    fi
}

# Installing a server package would also create and start a cluster "main", which nobody asked for.
install_server_package() {
    has_apt && ! is_installed "$1" || return 0
    local override=/etc/postgresql-common/createcluster.d/pg_strata.conf status=0
    need_packages postgresql-common
    as_root mkdir -p "${override%/*}"
    as_root tee "$override" <<<'create_main_cluster = false' >/dev/null
    need_packages "$1" || status=$?
    as_root rm "$override"
    return "$status"
}

# Makes sure that the extension can be built and run, and sets PG_CONFIG and PG_MAJOR.
need_server() {
    need_packages g++ make
    if [[ -z ${PG_CONFIG:-} ]] && has_apt; then
        PG_MAJOR=$(packaged_major)
        ((PG_MAJOR >= 15)) ||
            die "PostgreSQL 15 or later is needed, not $PG_MAJOR: install one and set PG_CONFIG"
        install_server_package "postgresql-$PG_MAJOR"
        need_packages "postgresql-server-dev-$PG_MAJOR"
        PG_CONFIG=/usr/lib/postgresql/$PG_MAJOR/bin/pg_config
    fi
    local wanted=${PG_CONFIG:-pg_config}
    PG_CONFIG=$(command -v "$wanted") || die "could not find $wanted: set PG_CONFIG"
    PG_CONFIG=$(realpath --no-symlinks "$PG_CONFIG")
    PG_MAJOR=$("$PG_CONFIG" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
    export PG_CONFIG
}

# Some tests use pg_cron and pg_partman, and are skipped without them.
want_optional_extensions() {
    if [[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]]; then
        want_packages "postgresql-$PG_MAJOR-cron" "postgresql-$PG_MAJOR-partman"
    fi
}

need_test_tools() {
    need_packages g++ cmake ninja-build libpq-dev
    # Catch2 3 is packaged under another name than Catch2 2.
    if has_apt && ! is_installed catch2 && ! is_installed libcatch2-dev; then
        update_package_lists
        if is_available libcatch2-dev; then
            need_packages libcatch2-dev
        else
            need_packages catch2
        fi
    fi
}
