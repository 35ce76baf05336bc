// The program whose build is timed. triad.cu is the same with Thrust.

#include <kiln/kiln.hpp>

#include <cstdio>
#include <vector>

int main() {
    const kiln::gpu_array x = kiln::to_gpu(std::vector<float>{1, 2, 3, 4});
    const kiln::gpu_array y = kiln::to_gpu(std::vector<float>{5, 6, 7, 8});
    const kiln::gpu_array z = 2.5f * x + y;
    for (const float value : z.to_host()) std::printf("%g\n", value);
    return 0;
}
