# shellcheck shell=bash
# Starts a test in a new folder outside the checkout, with a copy of kiln in `kiln` and a user's project in `app`.
source "$(dirname "${BASH_SOURCE[0]}")/places.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace
cd "$scratch"
mkdir kiln
git -C "$checkout" ls-files -z --cached --others --exclude-standard | tar -C "$checkout" -c --null -T - | tar -C kiln -x
cp -r kiln/tests/system/packaging/consumer app

export KILN_CACHE_DIR=$scratch/kernel-cache KILN_LOG=1 CMAKE_EXPORT_COMPILE_COMMANDS=ON
export LD_LIBRARY_PATH=$checkout/build/test/simulator${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
unset VIRTUAL_ENV CONDA_PREFIX CXXFLAGS CMAKE_BUILD_TYPE

version=$(cached CMAKE_PROJECT_VERSION)
warnings=(-Wall -Wextra -Wpedantic -Wconversion -Werror)
mapfile -t every_header < <(cd kiln/include && printf -- '-include\n%s\n' kiln/interop/python.hpp kiln/*/*.hpp)

expect() { [ "$2" = "$3" ] || fail "$1: expected '$3'" "but got '$2'"; }
expect_in() { [[ $2 == *"$3"* ]] || fail "$1 lacks '$3':" "$2"; }
expect_not_in() { ! grep -E -- "$3" <<<"$2" || fail "$1 has the above"; }

# The shell block of a page that names the running script as its test.
documented() {
    sed -n "\\|^<!-- run by tests/system/packaging/${0##*/} -->\$|,/^\`\`\`\$/p" "$scratch/kiln/$1" | grep -v '^```\|^<!--' ||
        fail "$1 has no commands for ${0##*/}"
}

# Runs the shell block under a heading of docs/install.md, as it is written there.
run_documented() {
    local block
    block=$(sed -n "/^## $1\$/,/^## /p" kiln/docs/install.md | sed -n '/^```sh$/,/^```$/p' | sed '/^```/d')
    [ -n "$block" ] || fail "docs/install.md has no commands under '$1'"
    bash -euxo pipefail -c "$block"
}

# build_with_every_header COMPILER FLAGS...: makes a.out of the user's program, with the opt-in headers included too.
build_with_every_header() { "$1" "${warnings[@]}" "${interop_includes[@]}" "${every_header[@]}" app/app.cpp "${@:2}"; }

# check_output PROGRAM HEADERS NVRTC: it must run both kernels, built with that CUDA_VERSION and compiled by that NVRTC.
check_output() {
    local output
    output=$("$1" 2>&1) || fail "$1 failed:" "$output"
    echo "$output"
    expect_in "the output" "$output" "kiln $version, with the headers of CUDA $2"
    expect_in "the output" "$output" "103 110 121 from 2 kernels"
    expect_in "the output" "$output" "(NVRTC $3"
}

# check_program PROGRAM [HEADERS]: it runs with the toolkit's NVRTC, and links to no more than any C++ program does.
check_program() {
    check_output "$1" "${2:-$cuda_version}" "$((cuda_version / 1000))."
    expect_not_in "what $1 links to" "$(readelf -d "$1" | grep NEEDED | grep -vE '\[(ld-linux|lib(stdc..|gcc_s|m|c|dl|pthread)\.)')" .
    expect_not_in "the search path of $1" "$(readelf -d "$1" | grep PATH)" "$cuda"
}

# It runs with NVRTC 12.4 from a wheel, on a driver of that version.
check_on_cuda_12() { VIRTUAL_ENV=$tools/python KILN_SIM_VERSION=12040 check_output "$1" "$2" 12.4; }

# check_parent BUILD FLAGS: kiln added nothing to the user's CMake project, whose own warnings are FLAGS.
check_parent() {
    expect "the files compiled" "$(grep -c '"file":' "$1/compile_commands.json")" 1
    expect "the warnings" "$(grep '"command":' "$1/compile_commands.json" | { grep -oP ' \K-W\S+' || true; } | xargs)" "$2"
    expect_in "the list of tests" "$(ctest --test-dir "$1" -N)" "Total Tests: 0"
    expect_not_in "the cache" "$(cat "$1/CMakeCache.txt")" '^(Catch2|Python|CPACK|BUILD_TESTING|CMAKE_CUDA_COMPILER|CMAKE_INSTALL_LIBDIR)'
    expect "the libraries built" "$(find "$1" -name 'libkiln*')" ""
    cmake --install "$1" --prefix "$scratch/app-prefix"
    expect "what is installed" "$(find "$scratch/app-prefix" -type f -printf %P)" bin/app
    check_program "$1/app"
}

# Builds `app` in `build` with these CMake options, under warnings that kiln's own code does not heed, and checks it.
build_and_check() {
    local strict="${warnings[*]} -Wshadow -Weffc++ -Wfloat-equal -Wswitch-enum"
    cmake -S app -B build -DCMAKE_CXX_FLAGS="$strict" "$@"
    cmake --build build
    expect "the build type" "$(sed -n 's/^CMAKE_BUILD_TYPE:STRING=//p' build/CMakeCache.txt)" ""
    check_parent build "$strict"
}

# check_compiled BUILD: the same program, linked to kiln::compiled, runs, and its file holds none of the runtime.
check_compiled() {
    cmake "$1" -DCOMPILED=ON
    cmake --build "$1" --target quick_app
    check_program "$1/quick_app"
    ls "$1"/CMakeFiles/quick_app.dir/cmake_pch.hxx.?ch
    local symbols
    symbols=$(nm --demangle "$1/CMakeFiles/quick_app.dir/app.cpp.o")
    expect_in "the symbols of app.cpp" "$symbols" "U kiln::detail::launch_checked("
    expect_not_in "the symbols of app.cpp" "$symbols" 'kiln::detail::(nvrtc_library|driver_library::driver_library)'
}
