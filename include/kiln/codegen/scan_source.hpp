#pragma once

// Device source: scans and ordered reductions, for any associative operator. No identity element is needed: what a
// lane past the end holds only ever reaches results past the end.

namespace kiln::detail::device_source {

inline constexpr const char* scan_kernel = R"($prelude
using total_type = $total;
constexpr int turns = $turns, warps = $threads / 32;

// The user's operator, and whether there is a value to its left at all.
struct running { total_type value; bool exists; };

__device__ inline total_type fold(const parameters& given, total_type left, total_type right) {
    auto [$names] = given;
$operator    return v$combined;
}

__device__ inline total_type after(const parameters& given, running left, total_type right) {
    return left.exists ? fold(given, left.value, right) : right;
}

// Values of any type travel between threads as words.
union words {
    total_type value;
    uint32 word[(sizeof(total_type) + 3) / 4];
};

__device__ inline total_type from_lane(total_type value, int lane) {
    words parts = {value};
    for (uint32& word : parts.word) word = __shfl_sync(~0u, word, lane);
    return parts.value;
}

// Tiles pass their totals on by decoupled look-back (Merrill and Garland, "Single-pass parallel prefix scan with
// decoupled look-back", 2016). A tile publishes its own total first, and later the total of all up to it.
struct tile_state {
    enum { empty, has_own, has_all };
    uint32 status;
    uint32 totals[2][sizeof(words) / 4];
};

__device__ inline void publish(volatile tile_state* state, uint32 status, total_type total) {
    const words parts = {total};
    for (int i = 0; i < sizeof(words) / 4; ++i) state->totals[status - 1][i] = parts.word[i];
    __threadfence();
    state->status = status;
}

// The total of the `earlier` tiles before `state`, in lane 0. A whole warp calls this, and reads 32 of them at a time.
__device__ inline total_type look_back(const parameters& given, volatile tile_state* state, index earlier, int lane) {
    for (running seen = {};; state -= 32, earlier -= 32) {
        volatile tile_state* const other = state - 1 - (lane < earlier ? lane : earlier - 1);
        uint32 status;
        do status = other->status; while (__any_sync(~0u, status == tile_state::empty));
        __threadfence();
        words parts;
        for (int i = 0; i < sizeof(words) / 4; ++i) parts.word[i] = other->totals[status - 1][i];

        const uint32 complete = __ballot_sync(~0u, status == tile_state::has_all);
        const int last = complete != 0 ? __ffs(complete) - 1 : 31;
        total_type total = parts.value;
        for (int distance = 1; distance < 32; distance *= 2) {
            const total_type before = from_lane(total, lane + distance);
            if (lane + distance <= last) total = fold(given, before, total);
        }
        seen = {seen.exists ? fold(given, total, seen.value) : total, true};
        if (complete != 0) return seen.value;
    }
}

// A block takes one tile of one line. Each of its warps takes `turns` runs of 32 chunks, one after the other.
extern "C" __global__ void __launch_bounds__($threads) $kernel(const parameters given) {
    auto [$names] = given;
    wait_for_earlier_kernels();
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const uint32 tiles = (inner_count - 1) / ($threads * turns) + 1;
    const index line = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    const index first_chunk = (tile * warps + warp) * (32 * turns) + lane;
$line_coordinates
    total_type values[turns][width];
    running start = {};
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
$coordinates$loads#pragma unroll
        for (int k = 0; k < width; ++k) {
$statements            values[turn][k] = v$value;
$start        }
    }

    running before[turns], of_warp = {};
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        total_type total = values[turn][0];
#pragma unroll
        for (int k = 1; k < width; ++k) total = fold(given, total, values[turn][k]);
        for (int distance = 1; distance < 32; distance *= 2) {
            const total_type earlier = from_lane(total, lane - distance);
            if (lane >= distance) total = fold(given, earlier, total);
        }
        total = after(given, of_warp, total);
        const total_type neighbour = from_lane(total, lane - 1);
        before[turn] = lane > 0 ? running{neighbour, true} : of_warp;
        of_warp = {from_lane(total, 31), true};
    }

    __shared__ total_type warp_totals[warps];
    __shared__ running before_tile;
    if (lane == 0) warp_totals[warp] = of_warp.value;
    __syncthreads();
    if (warp == 0) {
        running earlier = {start.value, start.exists && tile == 0};
        if ($links_tiles && tiles > 1) {
            tile_state* const state = reinterpret_cast<tile_state*>(states) + blockIdx.x;
            total_type total = warp_totals[0];
            for (int other = 1; other < warps; ++other) total = fold(given, total, warp_totals[other]);
            if (tile > 0) {
                if (lane == 0) publish(state, tile_state::has_own, total);
                earlier = {look_back(given, state, tile, lane), true};
            }
            if (lane == 0) publish(state, tile_state::has_all, after(given, earlier, total));
        }
        if (lane == 0) before_tile = earlier;
    }
    __syncthreads();
    running before_warp = before_tile;
    for (int other = 0; other < warp; ++other) before_warp = {after(given, before_warp, warp_totals[other]), true};

#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
$coordinates        running so_far = before[turn].exists ? running{after(given, before_warp, before[turn].value), true} : before_warp;
        lanes<$stored_type> a0;
#pragma unroll
        for (int k = 0; k < width; ++k) {
            const total_type exclusive = so_far.value, inclusive = after(given, so_far, values[turn][k]);
            so_far = {inclusive, true};
            a0.lane[k] = $stored;
        }
$stores    }
}
)";

// In place of the stores: the tile's last value alone.
inline constexpr const char* store_tile_total =
    R"(        const bool ends_tile = turn == turns - 1 && threadIdx.x == blockDim.x - 1;
#pragma unroll
        for (int k = 0; k < width; ++k) {
            if (c.has(k) && (!c.has(k + 1) || (ends_tile && k == width - 1))) p0[blockIdx.x] = a0.lane[k];
        }
)";

}  // namespace kiln::detail::device_source
