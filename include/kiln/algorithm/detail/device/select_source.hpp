#pragma once

// Device source: moving the values whose second input is true to the front, in order and in one pass.

namespace kiln::detail::device_source {

inline constexpr const char* select_kernel = R"(
struct addition {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

// Each warp packs its values in shared memory, so that it writes whole runs. Only the first `capacity` are written, and
// `count` gets their full number. With `keeps_rest`, the others follow them, and `count` must be known already.
extern "C" __global__ void __launch_bounds__(threads, 1024 / threads / (sizeof(first_type) > 8 ? 4 : 1)) kiln_select(const parameters given) {
    wait_for_earlier_kernels();
    const int lane = threadIdx.x % 32;
    const addition add = {};
    const tile_share share(given, 0, blockIdx.x);
    lanes<item> items[turns];
    share.read_all(given, items);
    share.prefetch_ahead(given, given.lead);

    const int present = min(given.extent - share.warp_start, index(warp_items));
    uint32 chosen = 0;  // a bit for each item
    int through[turns][1] = {};  // how many are chosen, up to and with each chunk
#pragma unroll
    for (int i = 0; i < turns * width; ++i) {
        if (!items[i / width].lane[i % width].second || share.in_warp(i / width, i % width) >= present) continue;
        chosen |= 1u << i;
        ++through[i / width][0];
    }
    const int selected = scan_warp(through, add);
    int ranks[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) ranks[turn] = through[turn][0] - __popc(chosen & ((1u << width) - 1) << turn * width);

    __shared__ stored_type of_block[warps][warp_items];
    stored_type* const packed = of_block[threadIdx.x / 32];
#pragma unroll
    for (int i = 0; i < turns * width; ++i) {
        const stored_type value = to_memory(items[i / width].lane[i % width].first);
        if (chosen >> i & 1) {
            packed[ranks[i / width]++] = value;
        } else if (keeps_rest) {
            packed[selected + share.in_warp(i / width, i % width) - ranks[i / width]] = value;
        }
    }

    const index first = before_warp<index>(selected, given.mailboxes, gridDim.x, share, add).then({0, true}, add).value;
    const int wanted = min(int64(selected), max(given.capacity - first, 0ll));
    for (int i = lane; i < wanted; i += 32) given.selection[first + i] = packed[i];
    if (keeps_rest && given.capacity != 0) {
        stored_type* const rest = given.selection + *given.count + (share.warp_start - first - selected);
        for (int i = selected + lane; i < present; i += 32) rest[i] = packed[i];
    } else if (blockIdx.x == gridDim.x - 1 && threadIdx.x == threads - 1) {
        *given.count = first + selected;
    }
}
)";

}  // namespace kiln::detail::device_source
