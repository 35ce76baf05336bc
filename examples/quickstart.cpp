#include <kiln/kiln.hpp>

#include <iostream>

int main() {
    auto x = kiln::linspace<float>(0, 1, 5);
    kiln::gpu_array z = 4 * x * x + 1;  // one fused kernel, compiled on first use

    kiln::source_module mine{"__global__ void add(float* v, float amount) { v[threadIdx.x] += amount; }"};
    mine.get_kernel("add")({.block = z.size()}, z, 0.5);  // checked against the kernel's signature
    std::cout << z << '\n';                               // prints [1.5  1.75 2.5  3.75 5.5 ]
}
