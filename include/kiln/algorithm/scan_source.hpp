#pragma once

// Device source: scans and ordered reductions. The second input is the value to start from, if `has_start`.

namespace kiln::detail::device_source {

inline constexpr const char* scan_chunk = R"(
enum { inclusive, exclusive, totals_only };  // what `mode` may be

struct users_fold {
    const parameters& given;
    __device__ first_type operator()(first_type left, first_type right) const { return apply_operator(given, left, right); }
};

__device__ inline first_type total_of(const parameters& given, const lanes<item>& items) {
    first_type total = items.lane[0].first;
#pragma unroll
    for (int k = 1; k < width; ++k) total = apply_operator(given, total, items.lane[k].first);
    return total;
}

// Writes a chunk's results, or notes the total at position `last`. Returns what lies before the next chunk.
__device__ inline running<first_type> finish_chunk(const parameters& given, index line, index number, bool is_whole,
                                                   const lanes<item>& items, running<first_type> so_far, index last, index slot) {
    lanes<first_type> results;
#pragma unroll
    for (int k = 0; k < width; ++k) {
        const running<first_type> next = so_far.then(items.lane[k].first, users_fold{given});
        results.lane[k] = mode == exclusive ? so_far.value : next.value;
        so_far = next;
        if (mode == totals_only && number * width + k == last) given.totals[slot] = to_memory(so_far.value);
    }
    write(given, line, number, is_whole, results);
    return so_far;
}
)";

inline constexpr const char* scan_by_tiles = R"(
// A block takes one tile of one line. Neighbouring blocks take neighbouring lines, which may share their cache lines.
extern "C" __global__ void __launch_bounds__(threads, 1024 / threads / (sizeof(first_type) > 8 ? 4 : 1)) kiln_scan(const parameters given) {
    wait_for_earlier_kernels();
    const users_fold fold{given};
    const tile_share share(given, blockIdx.x % uint32(given.outer_count), blockIdx.x / uint32(given.outer_count));
    lanes<item> items[turns];
    share.read_all(given, items);
    share.prefetch_ahead(given, given.lead);

    first_type totals[turns];
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) totals[turn] = total_of(given, items[turn]);
    const running<first_type> start = {items[0].lane[0].second, has_start};
    const running<first_type> earlier = before_warp(scan_warp(totals, fold), start, given.mailboxes, given.tiles, share, fold);

    const index last = min((share.tile + 1) * tile_items, given.extent) - 1;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        finish_chunk(given, share.line, share.chunk_number(turn), share.is_whole, items[turn],
                     before_chunk(earlier, totals, turn, fold), last, share.line * given.tiles + share.tile);
    }
}
)";

inline constexpr const char* scan_by_teams = R"(
// A team of 2^team_bits lanes takes a whole line, a chunk for each at a time. With `is_alone`, that is one lane.
extern "C" __global__ void __launch_bounds__(threads) kiln_scan_lines(const parameters given) {
    wait_for_earlier_kernels();
    const users_fold fold{given};
    const int team_bits = is_alone ? 0 : given.team_bits, members = 1 << team_bits;
    const int lane = threadIdx.x % 32, member = lane & (members - 1);
    const index team = index(blockIdx.x) * (threads >> team_bits) + index(threadIdx.x >> team_bits);

    // A team past the last line stays for the shuffles, and works past the end of the first.
    const index line = team < given.outer_count ? team : 0;
    const auto chunk_number = [&](index first) { return line == team ? first + member : given.inner_count; };
    running<first_type> earlier = {read(given, line, 0).lane[0].second, has_start};
    for (index first = 0; first < given.inner_count; first += turns * members) {
        lanes<item> items[turns];
#pragma unroll
        for (int turn = 0; turn < turns; ++turn) items[turn] = read(given, line, chunk_number(first + turn * members));
#pragma unroll
        for (int turn = 0; turn < turns; ++turn) {
            if (first + turn * members >= given.inner_count) break;
            if (!is_alone) {
                first_type total = total_of(given, items[turn]);
                for (int distance = 1; distance < members; distance *= 2) {
                    const first_type before = from_lane(total, lane - distance);
                    if (member >= distance) total = fold(before, total);
                }
                total = from_lane(total, lane - 1);
                if (member > 0) earlier = earlier.then(total, fold);
            }
            earlier = finish_chunk(given, line, chunk_number(first + turn * members), false, items[turn], earlier, given.extent - 1, line);
            if (!is_alone) earlier.value = from_lane(earlier.value, lane | (members - 1));
        }
    }
}
)";

}  // namespace kiln::detail::device_source
