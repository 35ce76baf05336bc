#pragma once

// Device source: the kernel for an expression with reductions along its rows. A team of threads holds a row in its
// registers, so the row is read once, however many reductions go over it. A multipass team reads a longer row once for
// each pass, but from the cache after the first.

namespace kiln::detail::device_source {

inline constexpr const char* rows_kernel = R"($prelude$folds$helpers
extern "C" __global__ void __launch_bounds__($threads) kiln_rows(const parameters given) {
    auto [$names] = given;
    wait_for_earlier_kernels();
$team    const index length = row < outer_count ? extent : 0;
$indices
    // These stand in for a lane in what is computed once for the row.
    const chunk c = {0, 0, length};
    constexpr int k = 0;
    constexpr bool is_whole = false;
$passes}
)";

// Who takes a row, for each `fold_team` that holds one in its registers.
inline constexpr const char* row_teams[] = {
    R"(    constexpr int members = 1, member = 0;
    const index row = index(blockIdx.x) * blockDim.x + threadIdx.x;
)",
    R"(    const int members = min(1 << team_bits, 32), member = threadIdx.x & (members - 1);
    const index row = index(blockIdx.x) * (blockDim.x >> team_bits) + (threadIdx.x >> team_bits);
)",
    R"(    const int members = max(blockDim.x, 64), member = threadIdx.x;
    const index row = blockIdx.x;
)",
    R"(    const int members = gridDim.y * blockDim.x, member = blockIdx.y * blockDim.x + threadIdx.x;
    const index row = blockIdx.x;
)"};

// Or else each pass has blocks of its own. They take tiles, or stand in for a cluster that cannot be launched.
inline constexpr const char* multipass_team =
    R"(    const int pass = blockIdx.x % passes, place = int(blockIdx.x / passes) - pass * lag;
    const index row = uint32(place) / blocks;
    if (place < 0 || row >= outer_count) return;
    const int block = uint32(place) % blocks;
$members    mailboxes += int64(place - block) * block_words;
)";

inline constexpr const char* members_of_tiles = R"(    const int member = block * turns * members + threadIdx.x;
    const bool is_inside = block > 0 && (block + 1) * turns * members + width < extent / width;
)";

inline constexpr const char* members_of_cluster =
    R"(    const int members = blocks * blockDim.x, member = block * blockDim.x + threadIdx.x;
)";

// Blocks well inside a row have a copy of the code up to their own pass, from which the compiler drops the checks and
// all that only other passes need.
inline constexpr const char* multipass_shortcut = R"(
    if (is_inside && pass == $own) {
    constexpr int pass = $own;
    constexpr bool is_whole = true;
$passes    return;
    }
)";

inline constexpr const char* row_turns = R"(#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        const index i$inner = turn * members + member;
        if (!is_whole && i$inner >= inner_count) continue;
$chunk$body    }
)";

// Short rows leave through shared memory, so that neighbouring threads write neighbouring elements.
inline constexpr const char* staged_stores = R"(    __syncthreads();
    const index first_row = row - threadIdx.x / members;
    const splitter by_extent(extent);
    for (int n = threadIdx.x; n < min(outer_count - first_row, index(blockDim.x / members)) * extent; n += blockDim.x) {
        int y = n;
        const index i$inner = by_extent(y);
$indices$writes    }
)";

}  // namespace kiln::detail::device_source
