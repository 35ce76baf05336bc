source "$(dirname "$0")/common.sh"

build_with_every_header "$(gxx 16)" -std=c++23 -Ikiln/include -I"$oldest_cuda/include"
check_program ./a.out 12040
check_on_cuda_12 ./a.out 12040
