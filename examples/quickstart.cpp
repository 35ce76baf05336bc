#include <kiln/kiln.hpp>

int main() {
    auto x = kiln::linspace<float>(0, 1, 1000);
    kiln::gpu_array z = 2.5F * x + sin(x);  // one kernel, compiled on first use

    const kiln::source_module mine{R"(
        __global__ void clamp(float* v, float most, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) v[i] = fminf(v[i], most);
        })"};
    mine.get_kernel("clamp")(kiln::cover(z.size()), z, 2.0, z.size());  // checked against the signature
    return max(z).item() == 2 ? 0 : 1;
}
