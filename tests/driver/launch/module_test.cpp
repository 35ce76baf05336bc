#include "support/support.hpp"

#include <array>

using kiln::argument_error;

namespace {

constexpr const char* source = R"(
    extern "C" __global__ void plain(float* out, float value) { *out = value; }
    namespace maths { __global__ void twice(float* out, float value) { *out = 2 * value; } }
)";

std::string ptx() { return kiln::compile(source, {.architecture = "compute_75"}).image(); }

float run(const kiln::module& module, const char* name) {
    float result = 0;
    module.get_kernel(name)({}, kiln::out(result), 1.5F);
    return result;
}

}  // namespace

TEST_CASE("PTX loads from memory and from a file", "[driver]") {
    const test::scratch_folder folder;
    const std::string text = ptx();
    CHECK(run(kiln::module::from_image(text), "plain") == 1.5F);
    CHECK(run(kiln::module::from_image(text.c_str()), "maths::twice") == 3);
    CHECK(run(kiln::module::from_image(std::as_bytes(std::span{text}), kiln::context::create()), "plain") == 1.5F);
    CHECK(run(kiln::module::from_file(std::filesystem::path{folder.write("k.ptx", text)}), "maths::twice") == 3);
}

TEST_CASE("a cubin and a fatbin load", "[driver][hardware]") {
    test::require_hardware();
    const test::scratch_folder folder;
    const std::string cubin = kiln::compile(source).image();
    REQUIRE(cubin.starts_with("\177ELF"));
    CHECK(run(kiln::module::from_image(cubin), "plain") == 1.5F);
    CHECK(run(kiln::module::from_file(folder.write("k.cubin", cubin)), "maths::twice") == 3);

    const std::string command = "fatbinary --create=" + folder.path("k.fatbin") +
                                " --image3=kind=ptx,sm=75,file=" + folder.write("k.ptx", ptx());
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc's is safe
    if (std::system(command.c_str()) != 0) SKIP("the toolkit's fatbinary is not on the path");
    CHECK(run(kiln::module::from_file(folder.path("k.fatbin")), "plain") == 1.5F);
}

TEST_CASE("precompiled kernels are checked by what their symbols tell", "[driver]") {
    const auto module = kiln::module::from_image(ptx());
    auto out = kiln::empty<float>(1);
    CHECK_ERROR(module.get_kernel("plain")({}, out), argument_error, "takes 2");
    CHECK_ERROR(module.get_kernel("plain")({}, 1, 1.5), argument_error, "argument 1", "int32", "8 bytes");
    CHECK_ERROR(module.get_kernel("maths::twice")({}, kiln::empty<int>(1), 1), argument_error, "int32", "float*");
    module.get_kernel("maths::twice")({}, out, 4.0);
    CHECK(out.item() == 8);
    CHECK(run(kiln::module::borrow(module.context(), module.native_handle()), "plain") == 1.5F);
    CHECK(run(module, "plain") == 1.5F);
}

TEST_CASE("what is not device code is refused with the cause", "[driver]") {
    const test::scratch_folder folder;
    const std::string cubin = kiln::compile(source, {.architecture = "sm_90"}).image();
    CHECK_ERROR(kiln::module::from_file(folder.path("missing")), kiln::file_error, "missing", "no such file");
    CHECK_ERROR(kiln::module::from_file(folder.write("empty", "")), kiln::file_error, "empty", "not a cubin");
    CHECK_ERROR(kiln::module::from_file(folder.write("cut", cubin.substr(0, cubin.size() - 1))), kiln::file_error,
                "truncated");
    CHECK_ERROR(kiln::module::from_image(cubin.substr(0, 20)), argument_error, "truncated");
    CHECK_ERROR(kiln::module::from_image("\x50\xed\x55\xba"), argument_error, "fatbin is truncated");
    CHECK_ERROR(kiln::module::from_image(source), argument_error, "not a cubin");
    CHECK_ERROR(kiln::module::from_image(ptx() + "\nnonsense;\n"), kiln::compile_error, "nonsense");
}

TEST_CASE("globals are read and written by name, whole", "[driver]") {
    const char* with_globals = R"(
        __constant__ float weights[3];
        namespace stats { __device__ int calls = 10; }
        template <class T> __device__ T seed = 5;
        __global__ void k(float* out) { *out = weights[2] * ++stats::calls; }
    )";
    const kiln::source_module module{with_globals, {.instantiate = {"&seed<double>"}}};
    const auto weights = module.get_global<float>("weights");
    weights.set(std::vector<float>{0, 0, 0});
    module.get_global<float>("::weights").set({1, 2, 3});
    float result = 0;
    module.get_kernel("k")({}, kiln::out(result));
    CHECK(result == 33);
    CHECK(weights.to_host() == std::vector<float>{1, 2, 3});
    CHECK(module.get_global<std::array<float, 3>>("weights").get()[1] == 2);
    CHECK(module.get_global<int>("stats::calls").get() == 11);
    CHECK(module.get_global<double>("seed<double>").get() == 5);
    CHECK(kiln::source_module{with_globals, {.instantiate = {"&seed<double>"}}}.get_global<int>("stats::calls").get() ==
          10);

    CHECK_ERROR(weights.set(1.0F), argument_error, "weights", "12 bytes");
    CHECK_ERROR(module.get_global<double>("weights"), argument_error, "12 bytes");
    CHECK_ERROR(module.get_global<int>("calls"), argument_error, "calls");
}
