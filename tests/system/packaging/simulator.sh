# A user's CI builds the simulator and runs their program on it, as docs/simulator.md says.
source "$(dirname "$0")/common.sh"

g++ -std=c++20 -Ikiln/include -I"$cuda/include" app/app.cpp -o your_tests
export LD_LIBRARY_PATH= CUDA_VISIBLE_DEVICES= # which hides a real GPU, but not the simulator's
commands=$(documented docs/simulator.md)
output=$(bash -euxo pipefail -c "$commands")
expect_in "the output" "$output" "103 110 121 from 2 kernels"

cmake --install build/kiln --component simulator --prefix prefix
installed=(prefix/lib*/kiln/simulator/libcuda.so.1)
ls "${installed[0]}"
LD_LIBRARY_PATH=$PWD/${installed[0]%/*} check_program ./your_tests
