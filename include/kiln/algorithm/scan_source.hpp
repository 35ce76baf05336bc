#pragma once

// Device source: scans and ordered reductions. The second input is the value to start from, if `has_start`.

namespace kiln::detail::device_source {

inline constexpr const char* scan_chunk = R"(
enum { inclusive, exclusive, totals_only };  // what `mode` may be

// Writes a chunk's results, or notes the total at position `last`. `totals` reach up to and with each of its items.
__device__ inline void finish_chunk(const parameters& given, index line, index number, bool is_whole, total_type before,
                                    const total_type (&totals)[width], index last, index slot) {
    lanes<first_type> results;
#pragma unroll
    for (int k = 0; k < width; ++k) {
        results.lane[k] = line_fold::as<first_type>(mode != exclusive ? totals[k] : k > 0 ? totals[k - 1] : before);
        if (mode == totals_only && number * width + k == last)
            given.totals[slot] = line_fold::as<decltype(element_of(given.totals))>(totals[k]);
    }
    write(given, line, number, is_whole, results);
}
)";

inline constexpr const char* scan_by_tiles = R"(
// A block takes one tile of one line. Neighbouring blocks take neighbouring lines, which may share their cache lines.
extern "C" __global__ void __launch_bounds__(threads, 1024 / threads / (sizeof(total_type) > 16 ? 4 : 1)) kiln_scan(const parameters given) {
    wait_for_earlier_kernels();
    const line_fold fold{given};
    const tile_share share(given, blockIdx.x % uint32(given.outer_count), blockIdx.x / uint32(given.outer_count));
    lanes<item> items[turns];
    share.read_all(given, items);
    share.prefetch_ahead(given, given.lead);

    total_type totals[turns][width];
#pragma unroll
    for (int i = 0; i < turns * width; ++i) totals[i / width][i % width] = fold.of(items[i / width].lane[i % width].first);
    const total_type start = fold.of(items[0].lane[0].second);
    if (has_start && share.tile == 0 && threadIdx.x == 0) totals[0][0] = fold(start, totals[0][0]);
    const lead_in<total_type> earlier = before_warp(scan_warp(totals, fold), given.mailboxes, given.tiles, share, fold);

    const index last = min((share.tile + 1) * tile_items, given.extent) - 1;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        const running<total_type> before = mode == exclusive ? earlier.then(before_chunk(totals, turn), fold) : running<total_type>{};
        total_type in_line[width];
#pragma unroll
        for (int k = 0; k < width; ++k) in_line[k] = earlier.then({totals[turn][k], true}, fold).value;
        finish_chunk(given, share.line, share.chunk_number(turn), share.is_whole, before.exists ? before.value : start, in_line,
                     last, share.line * given.tiles + share.tile);
    }
}
)";

inline constexpr const char* scan_by_teams = R"(
// A team of 2^team_bits lanes takes a whole line, a chunk for each at a time. With `is_alone`, that is one lane.
extern "C" __global__ void __launch_bounds__(threads) kiln_scan_lines(const parameters given) {
    wait_for_earlier_kernels();
    const line_fold fold{given};
    const int team_bits = is_alone ? 0 : given.team_bits, members = 1 << team_bits;
    const int lane = threadIdx.x % 32, member = lane & (members - 1);
    const index team = index(blockIdx.x) * (threads >> team_bits) + index(threadIdx.x >> team_bits);

    // A team past the last line stays for the shuffles, and works past the end of the first.
    const index line = team < given.outer_count ? team : 0;
    const auto chunk_number = [&](index first) { return line == team ? first + member : given.inner_count; };
    running<total_type> earlier = {fold.of(read(given, line, 0).lane[0].second), has_start};
    for (index first = 0; first < given.inner_count; first += turns * members) {
        lanes<item> items[turns];
#pragma unroll
        for (int turn = 0; turn < turns; ++turn) items[turn] = read(given, line, chunk_number(first + turn * members));
#pragma unroll
        for (int turn = 0; turn < turns; ++turn) {
            if (first + turn * members >= given.inner_count) break;
            total_type totals[width], before = earlier.value;
#pragma unroll
            for (int k = 0; k < width; ++k) totals[k] = fold.of(items[turn].lane[k].first);
            if (!is_alone) scan_lanes(totals, members, fold);
#pragma unroll
            for (total_type& total : totals) {
                total = earlier.then(total, fold).value;
                if (is_alone) earlier = {total, true};
            }
            if (!is_alone) {
                const total_type neighbour = mode == exclusive ? from_lane(totals[width - 1], lane - 1) : before;
                if (member > 0) before = neighbour;
                earlier = {from_lane(totals[width - 1], lane | (members - 1)), true};
            }
            finish_chunk(given, line, chunk_number(first + turn * members), false, before, totals, given.extent - 1, line);
        }
    }
}
)";

}  // namespace kiln::detail::device_source
