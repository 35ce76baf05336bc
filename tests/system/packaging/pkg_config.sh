source "$(dirname "$0")/common.sh"

PREFIX=$scratch/prefix run_documented "Install and find_package"
mv prefix moved
export PKG_CONFIG_PATH=$scratch/moved/share/pkgconfig
expect "the version" "$(pkg-config --modversion kiln)" "$version"
cmp "$(pkg-config --variable=cudaincludedir kiln)/cuda.h" "$cuda/include/cuda.h"

# With clang and another toolkit's headers, and every header of kiln's.
read -ra flags < <(pkg-config --cflags --libs --define-variable=cudaincludedir="$oldest_cuda/include" kiln)
build_with_every_header clang++-19 -std=c++20 "${flags[@]}"
check_program ./a.out 12040
check_on_cuda_12 ./a.out 12040
