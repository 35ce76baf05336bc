# Builds with the g++ of the given major version.
source "$(dirname "$0")/common.sh"

"$(gxx "$1")" -std=c++20 "${warnings[@]}" -Ikiln/include -I"$cuda/include" "${interop_includes[@]}" "${every_header[@]}" app/app.cpp
check_program ./a.out
