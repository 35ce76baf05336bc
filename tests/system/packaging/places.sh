# shellcheck shell=bash
# Where the scripts here find the checkout, the toolkit and their tools.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
tools=$checkout/build/tools/packaging
oldest_cuda=$tools/cuda-12.4

gxx() { echo "$tools/gcc-$1/bin/x86_64-conda-linux-gnu-g++"; }
cached() { sed -n "s/^$1:[A-Z]*=//p" "$checkout/build/test/CMakeCache.txt"; }
fail() { printf 'FAILED: %s\n' "$@" >&2 && exit 1; }

[ -f "$checkout/build/test/CMakeCache.txt" ] || fail "run ./run test first"
cuda=$(dirname "$(cached CUDAToolkit_BIN_DIR)")
cuda_version=$(sed -n 's/^#define CUDA_VERSION //p' "$cuda/include/cuda.h")
interop_includes=(-idirafter "$(cached KILN_DLPACK_INCLUDE_DIR)" -isystem "$(cached KILN_PYTHON_INCLUDE_DIR)")
