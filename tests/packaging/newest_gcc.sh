source "$(dirname "$0")/common.sh"

"$(gxx 16)" -std=c++23 "${warnings[@]}" -Ikiln/include -I"$oldest_cuda/include" "${interop_includes[@]}" "${every_header[@]}" app/app.cpp
check_program ./a.out 12040
check_on_cuda_12 ./a.out 12040
