source "$(dirname "$0")/common.sh"

# With the simulator switched on, which must stay out of the archive.
cmake -S kiln -B kiln-build -GNinja -DKILN_BUILD_TESTS=OFF -DKILN_BUILD_SIMULATOR=ON
run_documented "Archive"
expect_not_in "the archive" "$(tar -tf "kiln-$version.tar.gz")" 'libcuda|tests|examples'
rm -r kiln-build _CPack_Packages

CXX=$(gxx 16) build_and_check -DCMAKE_PREFIX_PATH="$scratch/kiln-$version"
