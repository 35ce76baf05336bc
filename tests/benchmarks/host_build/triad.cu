// triad.cpp with Thrust.

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/transform.h>

#include <cstdio>
#include <vector>

struct triad {
    __host__ __device__ float operator()(float x, float y) const { return 2.5f * x + y; }
};

int main() {
    const thrust::device_vector<float> x = std::vector<float>{1, 2, 3, 4};
    const thrust::device_vector<float> y = std::vector<float>{5, 6, 7, 8};
    thrust::device_vector<float> z(x.size());
    thrust::transform(x.begin(), x.end(), y.begin(), z.begin(), triad{});
    std::vector<float> host(z.size());
    thrust::copy(z.begin(), z.end(), host.begin());
    for (const float value : host) std::printf("%g\n", value);
}
