# The suite's linking tests pass with NVRTC and nvJitLink 12.8, found in a conda environment.
source "$(dirname "$0")/common.sh"

output=$(CONDA_PREFIX=$tools/cuda-12.8 KILN_SIM_VERSION=12080 "$checkout/build/test/tests/kiln_tests" "[link]~[hardware]" 2>&1) ||
    fail "the linking tests failed:" "$output"
expect_in "the output" "$output" "All tests passed"
expect_in "the output" "$output" "nvJitLink 12.8"
