#include "support/support.hpp"

#include <kiln/interop/npy/detail/header.hpp>

#include <complex>
#include <iomanip>
#include <locale>
#include <sstream>
#include <string_view>

using namespace std::string_view_literals;
using kiln::slice;

namespace {

struct printing_case {
    std::string_view type;
    kiln::shape shape;
    std::string_view pattern;  ///< elements, repeated to fill the shape
    std::string_view expected;
};

const printing_case numpy_cases[] = {
#include "array/printing_cases.inc"
};

template <class A>
std::string str(const A& array) {
    std::ostringstream out;
    out << array;
    return out.str();
}

struct point {
    float x, y;
};

template <class A>
concept printable = requires(std::ostream& out, const A& array) { out << array; };

}  // namespace

static_assert(!printable<kiln::gpu_array<point>>);

TEST_CASE("arrays print exactly as NumPy prints them", "[array][printing]") {
    using namespace kiln::detail;
    for (const auto& [type, shape, pattern, expected] : numpy_cases) {
        CAPTURE(type, to_string(shape));
        const any_view place = new_storage(default_context(), npy_type(type), shape);
        std::string elements;
        while (elements.size() < bytes_of(place).bytes) elements += pattern;
        upload(bytes_of(place), elements.data());
        CHECK(printed(load_node(place)) == expected);
    }
}

TEST_CASE("arrays, views and expressions all print", "[array][printing]") {
    const auto a = kiln::to_gpu({1, 2, 3, 4, 5, 6}, {2, 3});
    CHECK(str(a) == "[[1 2 3]\n [4 5 6]]");
    CHECK(str(a.transpose()(slice{.step = -2})) == "[[3 6]\n [1 4]]");
    CHECK(str(a(1, 1)) == "5");
    CHECK(str(a(0) / 4) == "[0.25 0.5  0.75]");
    CHECK(str(a(0) << 2) == "[ 4  8 12]");
    CHECK(str(kiln::to_gpu({true, false})) == "[ True False]");
    CHECK(str(kiln::to_gpu({std::complex{1.0F, -2.5F}})) == "[1.-2.5j]");
    CHECK(str(kiln::to_gpu({kiln::half{0.1}})) == "[0.1]");
    CHECK(str(kiln::gpu_array<float>{}) == "[]");
}

TEST_CASE("bfloat16 prints as the float that it converts to", "[array][printing]") {
    const auto a = kiln::to_gpu<kiln::bfloat16>({0.1, -3});
    CHECK(str(a) == "[ 0.10009766 -3.        ]");
    CHECK(str(a(1)) == "-3.0");
}

TEST_CASE("a summary computes only the elements that it shows", "[array][printing]") {
    const auto line = kiln::to_gpu(test::table(1 << 18, [](int i) { return i; }));
    const auto sums = line(slice{}, kiln::newaxis) + line;  // 256 GiB, were it evaluated
    std::string text;
    CHECK(test::growth([&] { text = str(sums); }).kernel_launches == 1);
    CHECK(text.starts_with("[[     0      1      2 ... 262141 262142 262143]\n"));
    CHECK(text.ends_with(" [262143 262144 262145 ... 524284 524285 524286]]"));
    CHECK(str(sum(broadcast_to(line(slice{.stop = 2000}), {2, 2000}), kiln::axis(0))) ==
          "[   0    2    4 ... 3994 3996 3998]");
}

TEST_CASE("printing ignores the locale and the stream's number format", "[array][printing]") {
    struct german : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };
    std::ostringstream out;
    out.imbue(std::locale{out.getloc(), new german});
    out << std::hex << std::setprecision(2) << kiln::to_gpu({1234.5}) << kiln::to_gpu({1234567});
    CHECK(out.str() == "[1234.5][1234567]");
}

TEST_CASE("printing an expression whose operand has changed is refused", "[array][printing]") {
    auto a = kiln::zeros<int>(2000);
    const auto stale = a + 1;
    a = 5;
    CHECK_ERROR(str(stale), kiln::argument_error, "eval");
}
