// Generates a matrix transposition from a template for each of several block sizes, and finds the fastest on this GPU.

#include "example.hpp"

#include <cmath>

namespace {

// A block of Tile by Rows threads turns a square tile in shared memory, so that it both reads and writes along rows.
constexpr const char* source = R"(
    template <class T, int Tile, int Rows>
    __global__ void transpose(T* out, const T* in, int height, int width) {
        __shared__ T tile[Tile][Tile + 1];  // the spare column spreads each column over the banks
        const int top = blockIdx.y * Tile, left = blockIdx.x * Tile, x = threadIdx.x;
        for (int step = 0, y = threadIdx.y; step < Tile / Rows; ++step, y += Rows) {
            if (top + y < height && left + x < width) tile[y][x] = in[(top + y) * width + left + x];
        }
        __syncthreads();
        for (int step = 0, y = threadIdx.y; step < Tile / Rows; ++step, y += Rows) {
            if (left + y < width && top + x < height) out[(left + y) * height + top + x] = tile[x][y];
        }
    }
)";

struct variant {
    int tile, rows;

    [[nodiscard]] std::string name() const {
        return "transpose<int, " + std::to_string(tile) + ", " + std::to_string(rows) + ">";
    }
};

constexpr variant variants[] = {{8, 8}, {16, 4}, {16, 16}, {32, 4}, {32, 8}, {32, 32}, {64, 4}, {64, 16}};

/// The least of several times, in microseconds on the device.
double time_of(const auto& work) {
    const kiln::stream stream = kiln::stream::current();
    double least = INFINITY;
    for (int round = 0; round < 5; ++round) {
        const kiln::event start = stream.record();
        work();
        least = std::min(least, 1000 * (stream.record() - start).count());
    }
    return least;
}

bool run() {
    kiln::compile_options options;
    for (const variant& each : variants) options.instantiate.push_back(each.name());
    const kiln::source_module module{source, options};  // one compilation, which the next run finds in the cache

    const int height = example::is_simulated() ? 70 : 7'000, width = example::is_simulated() ? 100 : 10'000;
    const kiln::gpu_array<int> in = kiln::index_range({height, width});
    auto out = kiln::empty<int>({width, height});
    if (example::is_simulated()) std::puts("These are the simulator's times, which say nothing of a GPU.");

    std::string fastest;
    double least = INFINITY;
    for (const variant& each : variants) {
        const kiln::kernel transpose = module.get_kernel(each.name());
        kiln::launch_config config = kiln::cover({width, height}, {each.tile, each.tile});
        config.block.y = each.rows;

        out = -1;
        const double time = time_of([&] { transpose(config, out, in, height, width); });
        if (any(out != in.transpose())) return false;

        std::printf("%-24s %4d threads, %3.0f%% occupancy %9.1f us\n", each.name().c_str(), each.tile * each.rows,
                    100 * transpose.occupancy(config).fraction, time);
        if (time < least) {
            least = time;
            fastest = each.name();
        }
    }
    std::printf("The fastest is %s\n", fastest.c_str());
    return true;
}

}  // namespace

int main() { return example::exit_status(run); }
