# shellcheck shell=bash
# What every script needs: strict mode, the repository's root, a scratch directory, a summary line.

set -euo pipefail
shopt -s nullglob inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
JOBS=${JOBS:-$(nproc)}

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "${0##*/}: $*"
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "$ROOT/scripts/${0##*/}"
}

extension_version() {
    sed -n "s/^default_version = '\(.*\)'/\1/p" "$ROOT/pg_strata.control"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        say "$output"
        return 1
    }
}

# summarize PASSED FAILED [SKIPPED]: prints the last line of a run, and fails if anything did.
summarize() {
    local skipped=
    ((${3:-0} == 0)) || skipped=", $3 skipped"
    echo "$1 passed, $2 failed$skipped"
    (($2 == 0))
}

# Servers live in SCRATCH, not in the checkout, which their user may be unable to read.
SCRATCH=$(mktemp -d -t pg_strata.XXXXXX)
chmod 755 "$SCRATCH"

# Functions to call, in order, before SCRATCH is removed.
CLEANUPS=()

clean_up() {
    local cleanup
    for cleanup in "${CLEANUPS[@]}"; do
        "$cleanup" || true
    done
    rm -rf "$SCRATCH"
}

trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
