// Lists the GPUs that kiln can use. With none, it says why and exits with 1.

#include <kiln/driver/device.hpp>

#include <cstdio>

int main() {
    try {
        (void)kiln::device{0};
        for (int ordinal = 0; ordinal < kiln::device::count(); ++ordinal) {
            const kiln::device gpu{ordinal};
            const auto [major, minor] = gpu.compute_capability();
            std::printf("%d: %s, compute capability %d.%d, %zu MiB\n", ordinal, gpu.name().c_str(), major, minor,
                        gpu.total_memory() >> 20);
        }
        return 0;
    } catch (const std::exception& error) {
        std::printf("%s\n", error.what());
        return 1;
    }
}
