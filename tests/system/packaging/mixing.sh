# Files that differ in kiln's mode or version do not link into one program, though they share no object.
source "$(dirname "$0")/common.sh"

mkdir -p later/kiln/core
sed 's/\(define KILN_VERSION_MAJOR\) .*/\1 99/' kiln/include/kiln/core/version.hpp >later/kiln/core/version.hpp
printf '#include <kiln/core/errors.hpp>\nint main() {}\n' >main.cpp
printf '#include <kiln/core/errors.hpp>\nvoid other() {}\n' >other.cpp

# build FLAGS...: links main.cpp, which is header-only, with other.cpp under those flags.
build() {
    $compiler "$@" "${includes[@]}" -c other.cpp
    $compiler main.o other.o 2>&1
}

includes=(-std=c++20 -Ikiln/include -isystem "$cuda/include")
for compiler in g++ "g++ -O2 -flto" "clang++-19 -O2" x86_64-w64-mingw32-g++-posix; do
    $compiler "${includes[@]}" -c main.cpp
    build
    for difference in -DKILN_COMPILED -Ilater; do
        ! messages=$(build $difference) || fail "$compiler linked a file that had $difference"
        expect_in "what $compiler says" "$messages" kiln_needs_one_version_and_one_mode_in_a_program
    done
done
