#include "support/support.hpp"

#include <bit>
#include <sstream>

using namespace kiln::detail;

namespace {

/// The value of a bit pattern, by the definition of the format.
double by_definition(std::uint32_t bits, int fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const int exponent = static_cast<int>((bits & 0x7fff) >> fraction_bits);
    const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    const double special = fraction == 0 ? INFINITY : NAN;
    const double magnitude = exponent == 2 * bias + 1
                                 ? special
                                 : std::ldexp(fraction + (exponent != 0 ? 1 : 0), std::max(exponent, 1) - bias);
    return bits >= 0x8000 ? -magnitude : magnitude;
}

}  // namespace

TEMPLATE_TEST_CASE("16-bit floats convert exactly, and round to the nearest even", "[core]", kiln::half,
                   kiln::bfloat16) {
    constexpr int fraction_bits = std::is_same_v<TestType, kiln::half> ? 10 : 7;
    const auto bits_of = [](double value) { return std::uint32_t{std::bit_cast<std::uint16_t>(TestType{value})}; };
    std::vector<std::uint32_t> wrong;
    for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) {
        const double value = by_definition(bits, fraction_bits);
        const float decoded = std::bit_cast<TestType>(static_cast<std::uint16_t>(bits));
        bool right = std::isnan(value) ? std::isnan(decoded) && std::isnan(float{TestType{value}})
                                       : decoded == value && bits_of(value) == bits;
        if (std::isfinite(value)) {
            const double next = by_definition(bits + 1, fraction_bits);
            const double middle =
                value + (std::isinf(next) ? value - by_definition(bits - 1, fraction_bits) : next - value) / 2;
            right = right && bits_of(middle) == bits + bits % 2 && bits_of(std::nextafter(middle, 0.0)) == bits &&
                    bits_of(std::nextafter(middle, next)) == bits + 1;
        }
        if (!right) wrong.push_back(bits);
    }
    CAPTURE(wrong);
    CHECK(wrong.empty());
    CHECK(std::isinf(float{TestType{1e300}}));
    CHECK(TestType{1e-300} == 0);
}

TEST_CASE("types promote as in NumPy", "[core]") {
    // numpy.promote_types of each pair, from NumPy 2.
    const std::vector<std::string> expected = {
        "b1 u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8", "u1 u1 u2 u4 u8 i2 i2 i4 i8 f2 f4 f8",
        "u2 u2 u2 u4 u8 i4 i4 i4 i8 f4 f4 f8", "u4 u4 u4 u4 u8 i8 i8 i8 i8 f8 f8 f8",
        "u8 u8 u8 u8 u8 f8 f8 f8 f8 f8 f8 f8", "i1 i2 i4 i8 f8 i1 i2 i4 i8 f2 f4 f8",
        "i2 i2 i4 i8 f8 i2 i2 i4 i8 f4 f4 f8", "i4 i4 i4 i8 f8 i4 i4 i4 i8 f8 f8 f8",
        "i8 i8 i8 i8 f8 i8 i8 i8 i8 f8 f8 f8", "f2 f2 f4 f8 f8 f2 f4 f8 f8 f2 f4 f8",
        "f4 f4 f4 f8 f8 f4 f4 f8 f8 f4 f4 f8", "f8 f8 f8 f8 f8 f8 f8 f8 f8 f8 f8 f8"};
    const dtype types[] = {dtype_of<bool>,          dtype_of<std::uint8_t>,  dtype_of<std::uint16_t>,
                           dtype_of<std::uint32_t>, dtype_of<std::uint64_t>, dtype_of<std::int8_t>,
                           dtype_of<std::int16_t>,  dtype_of<std::int32_t>,  dtype_of<std::int64_t>,
                           dtype_of<kiln::half>,    dtype_of<float>,         dtype_of<double>};
    std::vector<std::string> actual;
    for (const dtype a : types) {
        std::ostringstream row;
        for (const dtype b : types) row << ' ' << "buif"[static_cast<int>(promote(a, b).kind)] << promote(a, b).size;
        actual.push_back(row.str().substr(1));
    }
    CHECK(actual == expected);
    CHECK(promote(dtype_of<kiln::half>, dtype_of<kiln::bfloat16>) == dtype_of<float>);
}

TEST_CASE("a number fits a type exactly up to its limits", "[core]") {
    CHECK(number{127}.fits(dtype_of<std::int8_t>));
    CHECK(number{-128}.fits(dtype_of<std::int8_t>));
    CHECK_FALSE(number{128}.fits(dtype_of<std::int8_t>));
    CHECK_FALSE(number{-129}.fits(dtype_of<std::int8_t>));
    CHECK_FALSE(number{-1}.fits(dtype_of<std::uint64_t>));
    CHECK(number{UINT64_MAX}.fits(dtype_of<std::uint64_t>));
    CHECK_FALSE(number{std::uint64_t{1} << 63}.fits(dtype_of<std::int64_t>));
    CHECK(number{INT64_MIN}.fits(dtype_of<std::int64_t>));
    CHECK(number{1}.fits(dtype_of<bool>));
    CHECK_FALSE(number{2}.fits(dtype_of<bool>));
    CHECK_FALSE(number{1.0}.fits(dtype_of<int>));
    CHECK(number{INFINITY}.fits(dtype_of<kiln::half>));
    CHECK_FALSE(number{70'000}.fits(dtype_of<kiln::half>));
    CHECK_FALSE(number{1e39}.fits(dtype_of<float>));
}

TEST_CASE("SHA-256 gives the digests that FIPS 180 publishes", "[core]") {
    const auto digest = [](const std::string& message) {
        sha256 hash;
        hash.add(message.substr(0, message.size() / 3));
        hash.add(message.substr(message.size() / 3));
        return hash.finish();
    };
    CHECK(digest("") == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    CHECK(digest("abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    CHECK(digest("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq") ==
          "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    CHECK(digest(std::string(1'000'000, 'a')) == "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}
