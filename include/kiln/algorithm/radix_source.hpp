#pragma once

// Device source: one pass of a stable radix sort, on eight bits. The first kernel counts each digit in each tile. A
// scan of the counts gives where each tile's share of each digit starts, and the second kernel moves the keys there.

namespace kiln::detail::device_source {

inline constexpr const char* radix_pass = R"(
using key_type = $key;      // the keys' bits
using position = $position;  // counts, and the positions that may travel with the keys
constexpr int threads = $threads, warps = threads / 32, turns = $turns, digits = 256;
static_assert(threads == digits);

struct radix_parameters {
    const key_type* keys;
    const position* positions;  // null in the first pass, when each key's is its own
    key_type* sorted_keys;
    position* sorted_positions;  // null if they are not wanted
    position* counts;            // by digit, then by tile
    uint64 size, sign, infinity, inversion, shift;
};

// The digits of an unsigned number that is ordered as the keys are. The two zeros are equal, and every NaN is highest.
__device__ inline uint32 digit_of(key_type key, const radix_parameters& given) {
    const key_type sign = given.sign, magnitude = key & ~sign;
    key_type ordered = key ^ sign;
    if (given.infinity != 0) {
        ordered = magnitude > key_type(given.infinity) ? ~key_type(0) : magnitude == 0 || key == magnitude ? magnitude | sign : ~key;
    }
    return (ordered ^ key_type(given.inversion)) >> given.shift & (digits - 1);
}

extern "C" __global__ void __launch_bounds__(threads) kiln_radix_count(const radix_parameters given) {
    __shared__ uint32 counts[digits];
    counts[threadIdx.x] = 0;
    wait_for_earlier_kernels();
    __syncthreads();
    for (int turn = 0; turn < turns; ++turn) {
        const uint64 at = (uint64(blockIdx.x) * turns + turn) * threads + threadIdx.x;
        if (at < given.size) atomicAdd(&counts[digit_of(given.keys[at], given)], 1);
    }
    __syncthreads();
    given.counts[uint64(threadIdx.x) * gridDim.x + blockIdx.x] = counts[threadIdx.x];
}

extern "C" __global__ void __launch_bounds__(threads) kiln_radix_move(const radix_parameters given) {
    __shared__ position next[warps][digits];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int other = 0; other < warps; ++other) next[other][threadIdx.x] = 0;
    wait_for_earlier_kernels();
    __syncthreads();

    // Each warp takes a run of the tile, and ranks each key among the earlier ones there with its digit.
    const uint64 first = (uint64(blockIdx.x) * warps + warp) * (32 * turns) + lane;
    key_type keys[turns];
    uint32 ranks[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) keys[turn] = first + 32 * turn < given.size ? given.keys[first + 32 * turn] : 0;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        const uint32 digit = digit_of(keys[turn], given);
        uint32 peers = __ballot_sync(~0u, first + 32 * turn < given.size);
        for (uint32 bit = 1; bit < digits; bit *= 2) peers &= __ballot_sync(~0u, digit & bit) ^ (digit & bit ? 0 : ~0u);
        ranks[turn] = next[warp][digit] + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if (peers >> lane == 1) next[warp][digit] = ranks[turn] + 1;
        __syncwarp();
    }
    __syncthreads();

    position start = given.counts[uint64(threadIdx.x) * gridDim.x + blockIdx.x];
    for (int other = 0; other < warps; ++other) {
        const position count = next[other][threadIdx.x];
        next[other][threadIdx.x] = start;
        start += count;
    }
    __syncthreads();

#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        const uint64 from = first + 32 * turn;
        if (from >= given.size) break;
        const position to = next[warp][digit_of(keys[turn], given)] + ranks[turn];
        given.sorted_keys[to] = keys[turn];
        if (given.sorted_positions) given.sorted_positions[to] = given.positions ? given.positions[from] : position(from);
    }
}
)";

}  // namespace kiln::detail::device_source
