#include "support/support.hpp"

#include <numbers>

namespace {

/// The worst errors of `approximate(make(x))` between two values: absolute, and relative.
template <class Make, class Exact>
std::pair<double, double> errors(float low, float high, const Make& make, const Exact& exact) {
    const auto x = kiln::linspace<float>(low, high, test::is_simulated() ? 2001 : 2'000'001);
    const auto given = x.to_host(), got = approximate(make(x)).to_host();
    std::pair<double, double> worst;
    for (std::size_t i = 0; i < given.size(); ++i) {
        const double wanted = exact(double{given[i]});
        const double error = std::isnan(got[i]) ? INFINITY : std::abs(got[i] - wanted);
        worst = {std::max(worst.first, error), std::max(worst.second, error / std::max(std::abs(wanted), 1e-300))};
    }
    return worst;
}

}  // namespace

// One formula serves for kiln and for the host.
#define ERRORS(low, high, formula)                                                                                     \
    errors(low, high, [](const auto& x) { return formula; }, [](double x) { return formula; })

TEST_CASE("approximate maths stays within its documented errors", "[array]") {
    using std::sqrt, std::exp, std::exp2, std::log, std::log2, std::log10, std::sin, std::cos;
    constexpr auto pi = std::numbers::pi_v<float>;
    CHECK(ERRORS(0.01F, 100, 3 / x).second < 0x1p-22);
    CHECK(ERRORS(0.01F, 100, sqrt(x)).second < 0x1p-22);
    CHECK(errors(
              0.01F, 100, [](const auto& x) { return reciprocal(x); }, [](double x) { return 1 / x; })
              .second < 0x1p-22);
    CHECK(errors(
              0.01F, 100, [](const auto& x) { return rsqrt(x); }, [](double x) { return 1 / sqrt(x); })
              .second < 0x1p-22);
    CHECK(ERRORS(-100, 100, exp2(x)).second < 0x1p-22);
    CHECK(ERRORS(-2, 2, exp(x)).second < (2 + 2) * 0x1p-23);
    CHECK(ERRORS(-80, 80, exp(x)).second < (2 + 80) * 0x1p-23);
    CHECK(ERRORS(0.5F, 2, log(x)).first < 0x1p-21);
    CHECK(ERRORS(0.5F, 2, log2(x)).first < 0x1p-21);
    CHECK(ERRORS(0.5F, 2, log10(x)).first < 0x1p-21);
    CHECK(ERRORS(2, 1e6F, log(x)).second < 0x1p-21);
    CHECK(ERRORS(2, 1e6F, log2(x)).second < 0x1p-21);
    CHECK(ERRORS(1e-6F, 0.5F, log10(x)).second < 0x1p-21);
    CHECK(ERRORS(-pi, pi, sin(x)).first < 0x1p-20);
    CHECK(ERRORS(-pi, pi, cos(x)).first < 0x1p-20);
}

#undef ERRORS

TEST_CASE("approximate changes only float operations of its own expression, within reductions too", "[array]") {
    const auto x = kiln::to_gpu(std::vector{1e-40F, 4.0F}, {1, 2});
    const auto root = sqrt(x);
    CHECK(approximate(root)(0, 0).item() == 0);
    CHECK(approximate(min(root, kiln::axis(1))).item() == 0);
    CHECK(root(0, 0).item() == std::sqrt(1e-40F));
    CHECK(sqrt(approximate(x))(0, 0).item() == std::sqrt(1e-40F));
    CHECK(approximate(sqrt(kiln::astype<double>(x)))(0, 0).item() == std::sqrt(double{1e-40F}));
}
