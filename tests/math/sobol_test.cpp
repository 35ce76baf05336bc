#include "math/answers.hpp"

#include <kiln/math/sobol.hpp>

using kiln::slice, kiln::sobol_sequence, kiln::argument_error;
using test::check_answer;

namespace {

/// cuRAND's tables need no GPU, so these run wherever it is installed.
void require_curand() {
    try {
        (void)kiln::detail::curand::library.find("curandGetVersion");
    } catch (const kiln::unavailable_error& missing) {
        if (test::is_simulated()) SKIP(missing.what());
        throw;
    }
}

/// The scrambled points of cuRAND's own generator on the host, one dimension after another.
std::vector<std::uint64_t> scrambled_by_curand(unsigned dimensions, std::size_t count) {
    using kiln::detail::library_call, kiln::detail::curand::library;
    constexpr int scrambled_sobol64 = 204;
    std::vector<std::uint64_t> bits(dimensions * count);
    void* generator = nullptr;
    library_call<void**, int>{library, "curandCreateGeneratorHost"}(&generator, scrambled_sobol64);
    library_call<void*, unsigned>{library, "curandSetQuasiRandomGeneratorDimensions"}(generator, dimensions);
    library_call<void*, void*, std::size_t>{library, "curandGenerateLongLong"}(generator, bits.data(), bits.size());
    library_call<void*>{library, "curandDestroyGenerator"}(generator);
    return bits;
}

}  // namespace

TEST_CASE("plain Sobol points are SciPy's", "[math]") {
    require_curand();
    const sobol_sequence sobol{40};
    check_answer(sobol.uniform(64), "sobol");
    check_answer(sobol.uniform<float>(64), "sobol");
    check_answer(sobol_sequence{3}.uniform(5, 1'000'003), "sobol_far");
    check_answer(sobol_sequence{20'000}.uniform(8)(slice{}, slice{-3}), "sobol_wide");
    check_answer(sobol.normal(8, 1)(slice{}, slice{0, 4}), "sobol_normal", 1e-14);
    check_answer(sobol.normal<float>(8, 1)(slice{}, slice{0, 4}), "sobol_normal", 1e-6);
    CHECK(all(isfinite(sobol.normal<float>(1))).item());
    CHECK(sobol.uniform(0).shape() == kiln::shape{0, 40});

    CHECK_ERROR(sobol_sequence{0}, argument_error, "1 to 20000 dimensions, not 0");
    CHECK_ERROR(sobol_sequence{20'001}, argument_error, "not 20001");
    CHECK_ERROR(sobol.uniform(1, -1), argument_error, "not at -1");
    CHECK_ERROR(sobol.uniform(-1), kiln::shape_error, "negative");
}

TEST_CASE("scrambled Sobol points are cuRAND's, and stay balanced when shifted", "[math]") {
    require_curand();
    std::vector<double> expected;
    for (const std::uint64_t bits : scrambled_by_curand(5, 64)) expected.push_back(double(bits >> 11) * 0x1p-53);
    CHECK(sobol_sequence{5, {.scrambled = true}}.uniform(64).transpose().to_host() == expected);

    const auto shifted = [](int seed) { return sobol_sequence{2, {.scrambled = true, .seed = seed}}.uniform(64); };
    CHECK(shifted(1).to_host() == shifted(1).to_host());
    CHECK(all(shifted(1) != shifted(2)).item());
    std::vector<int> cells(64);
    const std::vector<double> points = shifted(3).to_host();
    for (std::size_t i = 0; i < points.size(); i += 2)
        ++cells.at(8 * static_cast<std::size_t>(8 * points[i]) + static_cast<std::size_t>(8 * points[i + 1]));
    CHECK(cells == std::vector<int>(64, 1));

    // Random points would be off by about 0.026.
    const auto many = sobol_sequence{2, {.scrambled = true}}.uniform<float>(4096);
    CHECK(std::abs(4 * mean(sum(many * many, kiln::axis(1)) < 1).item() - std::acos(-1.0)) < 0.01);
}
