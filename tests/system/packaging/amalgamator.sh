# The amalgamator against the compiler's own preprocessor.
source "$(dirname "$0")/common.sh"

# Each macro brings in just the headers that its #include would, and no header is out of reach.
cmake -DOUTPUT=kiln.hpp -P kiln/cmake/amalgamate.cmake
grep -v '^#include <[^k]' kiln.hpp >bare.hpp
dlpack=-DDLPACK_MAJOR_VERSION=1
guards_of() { sed 's|.*include/kiln/|KILN_DETAIL_|' | tr a-z/. A-Z__ | sort -u; }
while read -r macro header; do
    g++ -std=c++20 $dlpack -nostdinc -MM -MG -Ikiln/include -x c++ - <<<"#include <kiln/kiln.hpp>"$'\n'"#include $header" |
        grep -o 'kiln/include/[^ ]*' | guards_of >included
    g++ -std=c++20 $dlpack -E -dM -D"$macro" bare.hpp | grep -oP '^#define \KKILN_DETAIL_\w+_(HPP|CUH)\b' | sort | tee -a reached |
        diff included -
done < <(sed -n 's|^// *\(KILN_WITH_.*\) for |\1 |p' kiln.hpp)
find kiln/include -type f | guards_of | diff - <(sort -u reached) || fail "add the above to kiln.hpp, or to the parts in cmake/amalgamate.cmake"

# Text that only looks like a directive stays, and a conditional include stays conditional.
mkdir -p tricky/kiln
for name in plain either late; do printf '#pragma once\nint %s;\n' $name >tricky/kiln/$name.hpp; done
cat >tricky/kiln/top.hpp <<'END'
#pragma once
#include <kiln/plain.hpp>  // R"(
auto quote = '"'; auto raw = R"x(#pragma once
#include <kiln/absent.hpp>
)" [ ; \ ${unset} @unset@
#if 0
)x"; auto opener = "/* \" R\"(";
/*
#include <kiln/absent.hpp>
*/
#ifdef EARLY
#  include <kiln/either.hpp>
#include <kiln/late.hpp>
#else
#include <kiln/either.hpp>
int between;
#endif
#if 1
#include <kiln/late.hpp>
#include <kiln/plain.hpp>
#endif
END
cat >flatten.cmake <<'END'
cmake_minimum_required(VERSION 3.25)
set(KILN_INCLUDE_ROOT tricky)
include(kiln/cmake/flatten_headers.cmake)
kiln_needs_of(kiln/top.hpp all)
kiln_append_headers(text ${all})
file(WRITE flat.hpp "${text}")
END
cmake -P flatten.cmake
preprocessed() { g++ -std=c++20 -E -P "$@" -x c++ /dev/null | grep '\S'; }
for setting in -DEARLY -UEARLY; do
    diff <(preprocessed $setting -Itricky -include kiln/top.hpp) <(preprocessed $setting -include flat.hpp)
done
expect_in "the raw string" "$(preprocessed -include flat.hpp)" $'#pragma once\n#include <kiln/absent.hpp>'

echo '#include <kiln/top.hpp>' >>tricky/kiln/plain.hpp
expect_in "the error" "$(cmake -P flatten.cmake 2>&1 || true)" "kiln/top.hpp includes itself"
expect_in "the error" "$(cmake -P kiln/cmake/amalgamate.cmake 2>&1 || true)" "Name the file to write"
