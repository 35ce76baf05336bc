source "$(dirname "$0")/common.sh"

PREFIX=$scratch/prefix run_documented "Install and find_package"
mv prefix "moved prefix"
rm -r kiln-build
expect_not_in "the installed files" "$(grep -rl "$scratch" "moved prefix" || true)" .
expect_not_in "the CMake files" "$(grep -rl "$cuda" "moved prefix/share/cmake" || true)" .
diff -r kiln/include "moved prefix/include"
ls "moved prefix"/share/{kiln/kiln.hpp,doc/kiln/LICENSE}

build_and_check -DCMAKE_PREFIX_PATH="$scratch/moved prefix"
check_compiled build

# It can be found twice. It stands in for earlier versions of its major one, and for no others.
IFS=. read -r major minor _ <<<"$version"
cat >>app/CMakeLists.txt <<END
find_package(kiln $major.0 REQUIRED)
find_package(kiln $version EXACT REQUIRED)
foreach(later IN ITEMS $major.$((minor + 1)) $((major + 1)).0)
    find_package(kiln \${later} QUIET)
    if(kiln_FOUND)
        message(FATAL_ERROR "kiln $version stood in for \${later}")
    endif()
endforeach()
END
cmake build
