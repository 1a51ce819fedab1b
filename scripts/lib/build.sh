# shellcheck shell=bash
# Runs make and CMake. Scripts that run at once in one checkout take turns.

CMAKE_BUILD=$ROOT/build/cmake

exclusively() {
    mkdir -p "$ROOT/build"
    flock "$ROOT/build/lock" "$@"
}

# make_extension ARGUMENT...
make_extension() {
    exclusively make -C "$ROOT" --silent --no-print-directory --jobs="$JOBS" "$@" >&2 </dev/null
}

configure_programs() {
    quietly exclusively cmake -S "$ROOT" -B "$CMAKE_BUILD" -G Ninja \
        -DSTRATA_WERROR="${WERROR:-0}" -DSTRATA_SANITIZE="${SANITIZE:-0}"
}

# build_programs TARGET...: builds targets of CMakeLists.txt in CMAKE_BUILD.
build_programs() {
    configure_programs
    # Keeps the compiler's messages, and drops the command lines and the progress.
    exclusively env NINJA_STATUS='ninja: ' cmake --build "$CMAKE_BUILD" --parallel "$JOBS" \
        --target "$@" | sed -E '/^(ninja: |env CCACHE|: && )/d' >&2
}
