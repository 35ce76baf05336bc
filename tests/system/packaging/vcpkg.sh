source "$(dirname "$0")/common.sh"

expect "the port's version" "$(grep -oP '"version-semver": "\K[^"]+' kiln/cmake/vcpkg/kiln/vcpkg.json)" "$version"

export VCPKG_ROOT=$tools/vcpkg/share/vcpkg VCPKG_DISABLE_METRICS=1 VCPKG_FORCE_SYSTEM_BINARIES=1 VCPKG_BINARY_SOURCES=clear
cmake -S app -B build --toolchain "$VCPKG_ROOT/scripts/buildsystems/vcpkg.cmake" -DVCPKG_OVERLAY_PORTS="$scratch/kiln/cmake/vcpkg" \
    -DVCPKG_INSTALL_OPTIONS="--no-downloads;--enforce-port-checks;--x-buildtrees-root=$scratch/trees;--x-packages-root=$scratch/packages"
cmake --build build
expect_in "where kiln was found" "$(grep ^kiln_DIR build/CMakeCache.txt)" "$scratch/build/vcpkg_installed/"
check_parent build ""
check_compiled build

export PKG_CONFIG_PATH=$(echo "$scratch"/build/vcpkg_installed/*/lib/pkgconfig)
ls "$(pkg-config --variable=includedir kiln)/kiln/kiln.hpp"
