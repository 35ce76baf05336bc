#include "support/support.hpp"

#include <complex>

// The source of a device function or an elementwise kernel means what it would mean alone.

using floats = std::vector<float>;
using function = kiln::device_function<float(float)>;
using kiln::argument_error, kiln::compile_error;

namespace {

struct weighted {
    float value;
    int count;
};

}  // namespace

TEST_CASE("device functions in one kernel do not see each other's macros, pragmas or names", "[algorithm]") {
    const function f{"f", R"(
        #define GAIN 2
        #pragma pack(1)
        static __device__ float helper(float x) { return x * GAIN; }
        __device__ inline float chosen(float) { return 0; }
        template <class T> __noinline__ __device__ T generic(T) { return 0; }
        __device__ float table[] = {0, 0};
        __global__ void unused() { printf("f"); }
        __device__ float f(float x) { return helper(x) + chosen(x) + generic(x) + table[int(x)]; })"};
    const function g{"f", R"(
        #ifndef GAIN
        #define GAIN 10
        #endif
        struct padded { char a; int b; };
        static __device__ float helper(float x) { return x * GAIN + sizeof(padded) - 8; }
        __device__ inline float chosen(double) { return 100; }
        template <class T> __noinline__ __device__ T generic(T x) { return 1000 * x; }
        __device__ float table[] = {0, 10000};
        __global__ void unused() { printf("g"); }
        __device__ float f(float x) { return helper(x) + chosen(x) + generic(x) + table[uint(x)]; })"};
    const auto x = kiln::to_gpu({1.0F, 1.0F});
    CHECK(test::growth([&] { CHECK((f(x) + g(x)).to_host() == floats{11112, 11112}); }).kernel_launches == 1);
    CHECK((g(x) + f(x)).to_host() == floats{11112, 11112});
    CHECK_ERROR((f(x) + function{"h", "\n__device__ float h(float x) { return helper(x); }"}(x)).to_host(),
                compile_error, "h(2): error");
}

TEST_CASE("device functions of different sources pass structs and any numbers, as operators too", "[algorithm]") {
    const std::string declaration = "struct weighted { float value; int count; };";
    const kiln::device_function<weighted(std::int8_t, bool, kiln::half, std::complex<double>)> make{
        "make",
        declaration +
            "__device__ weighted make(signed char a, bool b, float c, double2 d) { return {c + float(d.y), a + b}; }"};
    const kiln::device_function<weighted(weighted, weighted)> add{
        "add", declaration + "__device__ weighted add(weighted a, const weighted& b) { return {a.value + b.value, "
                             "a.count + b.count}; }"};
    const auto x = kiln::arange<float>(100);
    const weighted total = reduce(make(-3, x < 10, x, std::complex{0.0, 0.5}), weighted{0, 0}, add).item();
    CHECK((total.value == 4950 + 50 && total.count == -300 + 10));
}

TEST_CASE("a device function has its headers as they were when it was made", "[algorithm]") {
    const test::scratch_folder folder;
    folder.write("outer.h", "\xef\xbb\xbf#include \"gain.h\"\r");
    const std::string body = "\n__device__ float f(float x) { return GAIN * x; }";
    const std::string path = '"' + folder.path("outer.h") + '"';
    const auto x = kiln::ones<float>(1);
    folder.write("gain.h", "#define GAIN 2");
    const function before{"f", "#include " + path + body};
    CHECK(before(x).item() == 2);
    folder.write("gain.h", "#define GAIN 3");
    const function after{"f", "#include " + path + body};
    CHECK(after(x).item() == 3);
    CHECK((10 * before(x) + after(x)).item() == 23);

    for (const int gain : {4, 5}) {
        folder.write("gain.h", "#define GAIN " + std::to_string(gain));
        CHECK(function{"f", "#define NAME \"" + folder.path("gain.h") + "\"\n#include NAME" + body}(x).item() ==
              static_cast<float>(gain));
    }
}

TEST_CASE("a device function's structs are matched by their members", "[algorithm]") {
    const auto pairs = kiln::to_gpu({weighted{1.5F, 2}});
    using from_struct = kiln::device_function<float(weighted)>;
    const std::string swapped = "struct s { int count; float value; };";
    CHECK(from_struct("f", "struct s { float a; int b; }; __device__ float f(const s& p) { return p.a * p.b; }")(pairs)
              .item() == 3);
    CHECK_ERROR(from_struct("f", swapped + "__device__ float f(s p) { return p.value; }")(pairs).item(), argument_error,
                "parameter 1", "float at 0, int32 at 4", "int32 at 0, float at 4");
    CHECK_ERROR(from_struct("f", "__device__ float f(const double& p) { return p; }")(pairs).item(), argument_error,
                "parameter 1", "double");
    const auto x = kiln::ones<float>(1);
    CHECK_ERROR(
        kiln::device_function<weighted(float)>("f", swapped + "__device__ s f(float x) { return {1, x}; }")(x).item(),
        argument_error, "the result");
    CHECK_ERROR(
        kiln::device_function<float(std::complex<float>)>("f", "__device__ float f(int2 z) { return z.x; }")(x).item(),
        argument_error, "parameter 1");
}

TEST_CASE("a device function's char is the host's, and its pointer gets advice", "[algorithm]") {
    const kiln::device_function<char(char)> next{"next", "__device__ char next(char c) { return c + 1; }"};
    CHECK(next(kiln::to_gpu({'a'})).item() == 'b');
    const kiln::device_function<float(float, int)> look_up{
        "at", "__device__ float at(const float* table, int i) { return table[i]; }"};
    CHECK_ERROR(look_up(kiln::ones<float>(1), 0).item(), compile_error, "kiln::take", "elementwise_kernel");
}

TEST_CASE("the parts of an elementwise kernel may have comments, and be saved by any editor", "[algorithm]") {
    auto z = kiln::zeros<float>(2);
    kiln::elementwise_kernel{"\xef\xbb\xbf"
                             "float* z /* n values */ // not n\r",
                             "\xef\xbb\xbf// fill\rz[i] = scaled(n)",
                             "\xef\xbb\xbf// scale\r__device__ float scaled(uint x) { return x * int(M_PI); }"}(z);
    CHECK(z.to_host() == floats{6, 6});
}
