#include "fixture.hpp"

#include <kiln/kiln.hpp>

#include <cmath>

// All that needs kiln is here, so that it is compiled once.

namespace simulator_test {

std::string ptx_of(const std::string& source, const std::vector<std::string>& flags) {
    return kiln::compile(source, {.flags = flags, .architecture = "compute_90"}).image();
}

TEST_CASE_METHOD(gpu, "the chain workload runs at 50 million thread-instructions a second") {
    constexpr int count = 1 << 19;
    const auto x = kiln::linspace<float>(0.5, 1.5, count);
    const auto y = kiln::linspace<float>(1.5, 0.5, count);
    auto z = kiln::zeros<float>({count});
    double best = 0;
    for (int attempt = 0; attempt < 5; ++attempt) {
        z.context().synchronize();
        z = sqrt(x * x + y * y) * exp(-x) + 0.5f * sin(y);
        set_variable("KILN_SIM_TRACE", "1");
        const std::string trace = output_of(stderr, [&] { z.context().synchronize(); });
        set_variable("KILN_SIM_TRACE", "0");
        const double instructions = std::stod(trace.substr(trace.rfind(": ") + 2));
        const double microseconds = std::stod(trace.substr(trace.rfind(" in ") + 4));
        REQUIRE(instructions > 20.0 * count);
        best = std::max(best, instructions / microseconds);
    }
    std::printf("%.0f million thread-instructions a second\n", best);
    CHECK(best >= 50);
    CHECK(std::abs(z.to_host()[0] - (std::sqrt(2.5) * std::exp(-0.5) + 0.5 * std::sin(1.5))) < 1e-6);
}

}  // namespace simulator_test
