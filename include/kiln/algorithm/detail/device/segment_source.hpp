#pragma once

// Device source: reducing segments of any lengths in one pass, as a scan that starts anew with each segment. The second
// input is the value to start from, if `has_start`. Offsets that do not ascend touch nothing foreign.

namespace kiln::detail::device_source {

inline constexpr const char* segment_kernel = R"(
// The total of some items, or of those from the last start of a segment among them.
struct stretch { total_type total; bool has_head; };

extern "C" __global__ void __launch_bounds__(threads) kiln_segments(const parameters given) {
    __shared__ total_type totals[tile_items];  // of each item's segment, up to that item
    __shared__ uint32 heads[tile_items / 32];
    __shared__ int64 touching[2];              // the range of the offsets that lie in this tile or at its end
    for (int i = threadIdx.x; i < tile_items / 32; i += threads) heads[i] = 0;
    wait_for_earlier_kernels();
    const tile_share share(given, 0, blockIdx.x);
    lanes<item> items[turns];
    share.read_all(given, items);
    share.prefetch_ahead(given, given.lead);

    const int64 first = int64(blockIdx.x) * tile_items;
    for (int side = threadIdx.x / 32; side < 2; side += warps) {
        const int64 bound = first + side * (tile_items + 1);
        const int64 found = partition_point(0, given.segments + 1, [&](int64 i) { return given.offsets[i] < bound; });
        if (threadIdx.x % 32 == 0) touching[side] = found;
    }
    __syncthreads();
    for (int64 i = touching[0] + threadIdx.x; i < touching[1]; i += threads) {
        const uint64 at = given.offsets[i] - first;
        if (at < tile_items) atomicOr(&heads[at / 32], 1u << at % 32);
    }
    __syncthreads();

    const line_fold join{given};
    const auto fold = [&](stretch left, stretch right) {
        return right.has_head ? right : stretch{join(left.total, right.total), left.has_head};
    };
    const auto in_tile = [&](int turn, int k) { return threadIdx.x / 32 * warp_items + share.in_warp(turn, k); };
    const auto own = [&](int turn, int k) {
        return stretch{join.of(items[turn].lane[k].first), (heads[in_tile(turn, 0) / 32] >> in_tile(turn, k) % 32 & 1) != 0};
    };
    stretch of_chunks[turns][1];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        of_chunks[turn][0] = own(turn, 0);
#pragma unroll
        for (int k = 1; k < width; ++k) of_chunks[turn][0] = fold(of_chunks[turn][0], own(turn, k));
    }
    const running<stretch> earlier = before_warp(scan_warp(of_chunks, fold), given.mailboxes, gridDim.x, share, fold).levels[0];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        running<stretch> so_far = earlier.then(before_chunk(of_chunks, turn), fold);
#pragma unroll
        for (int k = 0; k < width; ++k) {
            so_far = so_far.then(own(turn, k), fold);
            totals[in_tile(turn, k)] = so_far.value.total;
        }
    }
    __syncthreads();

    // A segment belongs to the tile that it ends in.
    const first_type start = read(given, 0, 0).lane[0].second;
    for (int64 i = max(touching[0], 1ll) + threadIdx.x; i < touching[1]; i += threads) {
        const uint64 last = given.offsets[i] - first - 1;
        if (given.offsets[i] == given.offsets[i - 1]) {
            given.results[i - 1] = to_memory(start);
        } else if (last < tile_items) {
            given.results[i - 1] = to_memory(join.as<first_type>(has_start ? join(join.of(start), totals[last]) : totals[last]));
        }
    }
}
)";

}  // namespace kiln::detail::device_source
