# Builds with the g++ of the given major version.
source "$(dirname "$0")/common.sh"

build_with_every_header "$(gxx "$1")" -std=c++20 -Ikiln/include -I"$cuda/include" -pthread -ldl
check_program ./a.out
