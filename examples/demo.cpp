// Prices European calls with one fused Black-Scholes expression, counts the dear ones with a hand-written kernel, and
// checks both against the host.

#include "example.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

namespace {

/// Takes doubles and gives a price, or takes arrays and gives an expression.
auto call_price(const auto& spot, const auto& strike, const auto& years) {
    using std::erfc, std::exp, std::log, std::sqrt;
    constexpr double rate = 0.02;
    constexpr double volatility = 0.3;
    const auto normal_cdf = [](const auto& x) { return 0.5 * erfc(x * (-1 / std::numbers::sqrt2)); };
    const auto spread = volatility * sqrt(years);
    const auto d1 = (log(spot / strike) + (rate + volatility * volatility / 2) * years) / spread;
    return spot * normal_cdf(d1) - strike * exp(-rate * years) * normal_cdf(d1 - spread);
}

constexpr const char* counting_source = R"(
    __global__ void count_above(unsigned* count, const float* prices, float limit, int n) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        const unsigned votes = __ballot_sync(~0u, i < n && prices[i] > limit);
        if (threadIdx.x % 32 == 0) atomicAdd(count, __popc(votes));
    }
)";

std::vector<float> draw(std::size_t count, unsigned seed) {
    std::mt19937 generator{seed};
    std::uniform_real_distribution<float> uniform{0.5F, 1.5F};
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return uniform(generator); });
    return values;
}

template <class Work>
double seconds_each(const Work& work) {
    constexpr int repeats = 100;
    const kiln::stream stream = kiln::stream::current();
    const kiln::event start = stream.record();
    for (int i = 0; i < repeats; ++i) work();
    return std::chrono::duration<double>{stream.record() - start}.count() / repeats;
}

bool run() {
    const std::string device = kiln::device{}.name();
    const bool is_simulated = example::is_simulated();
    const std::size_t count = is_simulated ? 20'000 : 10'000'000;
    std::printf("Device: %s%s\n", device.c_str(),
                is_simulated ? ". This is the CPU simulator: sizes are small and nothing is timed." : "");

    const std::vector<float> host_spot = draw(count, 1), host_strike = draw(count, 2), host_years = draw(count, 3);
    const auto spot = kiln::to_gpu(host_spot), strike = kiln::to_gpu(host_strike), years = kiln::to_gpu(host_years);
    kiln::gpu_array price = call_price(spot, strike, years);
    const auto kernels = kiln::statistics().kernel_launches;

    const std::vector<float> prices = price.to_host();
    double worst = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const double error =
            std::abs(prices[i] - call_price(double{host_spot[i]}, double{host_strike[i]}, double{host_years[i]}));
        if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
    }
    std::printf("Priced %zu options in %ju kernel. Largest difference from the host in double: %.1e\n", count,
                std::uintmax_t{kernels}, worst);

    constexpr float limit = 0.25F;
    unsigned dear = 0;
    kiln::source_module{counting_source}.get_kernel("count_above")(kiln::cover(count), kiln::inout(dear), price, limit,
                                                                   count);
    const auto expected = std::ranges::count_if(prices, [](float each) { return each > limit; });
    std::printf("A source_module kernel counts %u prices above %.2f, and the host %td\n", dear, double{limit},
                expected);

    if (!is_simulated) {
        const double seconds = seconds_each([&] { price = call_price(spot, strike, years); });
        const auto bytes = static_cast<double>(4 * sizeof(float) * count);
        std::printf("Pricing takes %.0f us: %.0f GB/s over three inputs and one output\n", seconds * 1e6,
                    bytes / seconds / 1e9);
    }
    return worst < 2e-6 && dear == expected;  // a few roundings of floats near 1
}

}  // namespace

int main() { return example::exit_status(run); }
