// Prints where each part of CUDA was found, and every attribute of every GPU: attach its output to a bug report. With
// --brief it prints one line for each GPU. With no GPU, it says why and exits with 1.

#include <kiln/driver/device.hpp>
#include <kiln/driver/device_attributes.hpp>
#include <kiln/jit/installation.hpp>

#include <cstdio>
#include <string_view>

namespace {

void print_components() {
    std::printf("Built with the headers of CUDA %d.%d\n", kiln::cuda_header_version / 1000,
                kiln::cuda_header_version % 1000 / 10);
    for (const auto& [name, is_found, details] : kiln::components())
        std::printf("  %-16s%s%s\n", name.c_str(), is_found ? "" : "MISSING: ", details.c_str());
}

void print_summary(kiln::device gpu) {
    const auto [major, minor] = gpu.compute_capability();
    std::printf("%d: %s, compute capability %d.%d, %zu MiB\n", gpu.ordinal(), gpu.name().c_str(), major, minor,
                gpu.total_memory() >> 20);
}

void print_details(kiln::device gpu) {
    std::printf("  %s at PCI %s\n", gpu.uuid().c_str(), gpu.pci_bus_id().c_str());
    for (const kiln::device peer : kiln::device::all()) {
        if (gpu.can_access_peer(peer)) std::printf("  can access device %d\n", peer.ordinal());
    }
    for (const kiln::device_attribute& each : attributes(gpu))
        std::printf("  %-48s%d\n", each.name.c_str(), each.value);
}

}  // namespace

int main(int count, char** arguments) {
    const bool is_brief = count == 2 && std::string_view{arguments[1]} == "--brief";
    if (count > 1 && !is_brief) {
        std::fprintf(stderr, "usage: %s [--brief]\n", arguments[0]);
        return 2;
    }
    try {
        if (!is_brief) print_components();
        (void)kiln::device{0};
        for (const kiln::device gpu : kiln::device::all()) {
            print_summary(gpu);
            if (!is_brief) print_details(gpu);
        }
        return 0;
    } catch (const std::exception& error) {
        std::printf("%s\n", error.what());
        return 1;
    }
}
