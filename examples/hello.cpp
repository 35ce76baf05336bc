// A first kernel: it is compiled when the program runs, says hello, and squares a vector of the host's.

#include <kiln/kiln.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

constexpr const char* source = R"(
    __global__ void square(int* squares, const int* numbers, int n) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (threadIdx.x == 0) printf("Hello from block %d of %d\n", blockIdx.x, gridDim.x);
        if (i < n) squares[i] = numbers[i] * numbers[i];
    }
)";

int main() try {
    constexpr int n = 1000;
    std::vector<int> numbers(n), squares(n);
    std::iota(numbers.begin(), numbers.end(), 1);

    // `cover` asks for at least n threads. `in` and `out` copy to the device before the launch, and back after it.
    const kiln::kernel square = kiln::source_module{source}.get_kernel("square");
    square(kiln::cover(n), kiln::out(squares), kiln::in(numbers), n);

    const int total = std::reduce(squares.begin(), squares.end());
    const int expected = n * (n + 1) * (2 * n + 1) / 6;
    std::printf("The first %d squares add up to %d, and n (n + 1) (2n + 1) / 6 is %d\n", n, total, expected);
    return total == expected ? 0 : 1;
} catch (const kiln::error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
