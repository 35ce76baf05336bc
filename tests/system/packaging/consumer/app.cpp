// A user's first program: a fused expression, and a kernel of their own.

#include <kiln/kiln.hpp>

#include <cstdio>
#include <vector>

int main() {
    std::printf("kiln %d.%d.%d, with the headers of CUDA %d\n", KILN_VERSION_MAJOR, KILN_VERSION_MINOR,
                KILN_VERSION_PATCH, CUDA_VERSION);
    if (kiln::device::count() == 0) {  // so that a machine with no GPU can make a package
        std::puts("There is no GPU, so no kernel was run.");
        return 0;
    }

    const auto x = kiln::to_gpu(std::vector<float>{1, 4, 9});
    kiln::gpu_array z = 2 * x + sqrt(x);
    const kiln::source_module mine{"__global__ void add(float* v, float step) { v[threadIdx.x] += step; }"};
    mine.get_kernel("add")({.grid = 1, .block = 3}, z, 100);

    const std::vector<float> result = z.to_host();
    for (const float value : result) std::printf("%g ", static_cast<double>(value));
    std::printf("from %d kernels\n", static_cast<int>(kiln::statistics().kernel_launches));
    return result == std::vector<float>{103, 110, 121} ? 0 : 1;
}
