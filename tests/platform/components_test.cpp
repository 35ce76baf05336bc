#include "support/support.hpp"

#include <iostream>

using namespace kiln::detail;
namespace fs = std::filesystem;

namespace {

const nvrtc_library& nvrtc() { return *toolchain_for("sm_90", 0).nvrtc; }
std::string nvrtc_name() { return text(nvrtc_file, nvrtc().version / 1000); }
std::string builtins_name() { return text(nvrtc_builtins_file, nvrtc().version / 1000, nvrtc().version % 1000 / 10); }

/// A copy of NVRTC that the loader does not know of.
void install_nvrtc(const std::string& folder) {
    fs::create_directories(folder);
    fs::copy_file(nvrtc().file, fs::path{folder} / nvrtc_name());
}

}  // namespace

TEST_CASE("child: print where libraries are looked for", "[.child]") {
    for (const library_place& place : places_of({"libx.so"}))
        std::cout << (place.only_if_loaded ? "loaded " : "") << place.file << ';';
}

TEST_CASE("components are looked for in the order of CUDA Python's pathfinder", "[platform]") {
    const test::scratch_folder root;
    const char* wheels = "venv/lib/python3.12/site-packages/nvidia";
    std::string expected = "loaded libx.so;";
    for (const std::string& folder :
         {text("{}/nvtx/lib", wheels), text("{}/nvshmem/lib", wheels), text("{}/cuda_nvrtc/lib", wheels),
          text("{}/cu13/lib", wheels), text("conda/targets/x86_64-linux/lib"), text("conda/lib"), text(""),
          text("path/lib64"), text("home/lib")}) {
        expected += (folder.empty() ? "libx.so" : root.write(folder + "/libx.so", "")) + ';';
    }
    CHECK_THAT(test::pass_child("child: print where libraries are looked for", {{"VIRTUAL_ENV", root.path("venv")},
                                                                                {"CONDA_PREFIX", root.path("conda")},
                                                                                {"CUDA_PATH", root.path("path")},
                                                                                {"CUDA_HOME", root.path("home")}}),
               test::mentions({expected}));
}

TEST_CASE("headers come from the installation that NVRTC is in, in each layout", "[platform]") {
    const test::scratch_folder root;
    const auto install = [&](const std::string& runtime, const std::string& cccl, const std::string& crt) {
        root.write(runtime + "/cuda_runtime_api.h", "#define CUDART_VERSION  99010\n");
        root.write(runtime + "/cuda_fp16.h", "");
        root.write(cccl + "/cub/cub.cuh", "");
        root.write(crt + "/crt/host_defines.h", "");
    };
    install("toolkit/include", "toolkit/include/cccl", "toolkit/include");
    CHECK(header_folders(root.write("toolkit/lib64/libnvrtc.so", ""), 99) ==
          path_list{root.path("toolkit/include"), root.path("toolkit/include/cccl")});

    install("nvidia/cuda_runtime/include", "nvidia/cuda_cccl/include", "nvidia/cuda_nvcc/include");
    CHECK(header_folders(root.write("nvidia/cuda_nvrtc/lib/libnvrtc.so", ""), 99) ==
          path_list{root.path("nvidia/cuda_runtime/include"), root.path("nvidia/cuda_cccl/include"),
                    root.path("nvidia/cuda_nvcc/include")});

    CHECK(header_folders(root.path("toolkit/lib64/libnvrtc.so"), 98).empty());
}

TEST_CASE("the device runtime is found where Debian puts it", "[platform]") {
    const test::scratch_folder root;
    const std::string archive = root.write("usr/lib/x86_64-linux-gnu/libcudadevrt.a", "");
    CHECK(find_device_runtime({root.path("usr/include")}) == archive);
}

TEST_CASE("child: compile with toolkit headers", "[.child]") {
    CHECK_FALSE(kiln::compile("#include <cuda_fp16.h>\n#include <cstdint>\n__global__ void k(__half*) {}",
                              {.architecture = "sm_90"})
                    .image()
                    .empty());
    std::cout << nvrtc().description() << '\n';
    std::cout << shared_library::already_loaded(builtins_name().c_str()).file() << '\n';
}

TEST_CASE("a wheel's NVRTC outside the loader's path finds its builtins, and headers elsewhere", "[platform]") {
    const test::scratch_folder venv;
    const std::string folder = venv.path("lib/python3.12/site-packages/nvidia/cu13/lib");
    install_nvrtc(folder);
    const test::environment active{{"VIRTUAL_ENV", venv.path()}, {"KILN_CACHE_SIZE", "0"}};
    CHECK_THAT(test::pass_child("child: compile with toolkit headers", active),
               test::mentions({folder + "/" + nvrtc_name()}));

    fs::copy_file(shared_library::already_loaded(builtins_name().c_str()).file(), fs::path{folder} / builtins_name());
    CHECK_THAT(test::pass_child("child: compile with toolkit headers", active),
               test::mentions({folder + "/" + builtins_name()}));
}

TEST_CASE("a library that is not NVRTC is passed over", "[platform]") {
    const test::scratch_folder venv;
    venv.write("lib/python3.12/site-packages/nvidia/cu13/lib/" + nvrtc_name(), "not a library");
    CHECK_THAT(test::pass_child("child: compile with toolkit headers", {{"VIRTUAL_ENV", venv.path()}}),
               test::mentions({nvrtc().file}));
}

TEST_CASE("child: use a machine without a GPU", "[.child]") {
    CHECK(kiln::device::count() == 0);
    CHECK_FALSE(kiln::compile("__global__ void k() {}", {.architecture = "sm_90"}).image().empty());
    CHECK_THROWS_AS(kiln::device{0}, kiln::unavailable_error);
    CHECK_THROWS_AS(kiln::source_module{""}, kiln::unavailable_error);
    std::cout << test::message_of<kiln::unavailable_error>([] { (void)kiln::zeros(1); }) << '\n';
}

TEST_CASE("without a driver a program starts, compiles, and is told what to install", "[platform][unsanitized]") {
    const test::scratch_folder folder;
    folder.write("libcuda.so.1", "a file that the loader finds first, and cannot load");
    const std::string path = folder.path() + ":" + std::string{environment("LD_LIBRARY_PATH")};
    CHECK_THAT(
        test::pass_child("child: use a machine without a GPU", {{"LD_LIBRARY_PATH", path}, {"KILN_CACHE_SIZE", "0"}}),
        test::mentions({"libcuda.so.1", "Install the driver"}));
}

TEST_CASE("with a driver and no device, the error says so", "[platform]") {
    CHECK_THAT(test::pass_child("child: use a machine without a GPU",
                                {{"KILN_SIM_DEVICES", "0"}, {"CUDA_VISIBLE_DEVICES", "-1"}}),
               test::mentions({"no GPU", "Install"}));
}
