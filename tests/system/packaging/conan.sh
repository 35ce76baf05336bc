source "$(dirname "$0")/common.sh"

export CONAN_HOME=$scratch/conan PATH=$tools/python/bin:$PATH
conan profile detect
conan remote disable '*'
sed -i 's/^build_type=.*/build_type=Debug/' conan/profiles/default
echo 'tools.cmake.cmaketoolchain:extra_variables={"CMAKE_CXX_FLAGS_DEBUG": "-O0"}' >>conan/global.conf

run_documented "Conan" 2>&1 | tee log
expect_in "the test package's output" "$(cat log)" "103 110 121"
check_parent kiln/build/conan ""
check_compiled kiln/build/conan

# A build system other than CMake gets the link options too.
conan install --requires="kiln/$version" --no-remote --generator=PkgConfigDeps --output-folder=other
expect_in "the link options" "$(PKG_CONFIG_PATH=other pkg-config --libs kiln)" "-ldl"
