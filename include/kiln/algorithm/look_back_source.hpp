#pragma once

// Device source: a scan across a warp, a block and a grid, for any associative `fold`. No identity element is needed:
// what a lane past the end holds only ever reaches results past the end. It follows `mailboxes`.

namespace kiln::detail::device_source {

inline constexpr const char* look_back = R"(
// What lies before some place, if anything does.
template <class T> struct running {
    T value;
    bool exists;

    template <class Fold> __device__ running then(T next, Fold fold) const { return {exists ? fold(value, next) : next, true}; }
};

// The total of the first `count` lanes up to and with this one.
template <int count, class T, class Fold> __device__ inline T scan_lanes(T total, Fold fold) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int distance = 1; distance < count; distance *= 2) {
        const T earlier = from_lane(total, lane - distance);
        if (lane >= distance) total = fold(earlier, total);
    }
    return total;
}

// Replaces each chunk's total by that of the warp's chunks before it, of which the very first has none. Returns the
// total of them all.
template <class T, class Fold> __device__ inline T scan_warp(T (&totals)[turns], Fold fold) {
    const int lane = threadIdx.x % 32;
    running<T> so_far = {};
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
        const T through = so_far.then(scan_lanes<32>(totals[turn], fold), fold).value;
        const T neighbour = from_lane(through, lane - 1);
        totals[turn] = lane > 0 ? neighbour : so_far.value;
        so_far = {from_lane(through, 31), true};
    }
    return so_far.value;
}

// The total of a line's tiles before this one, by decoupled look-back (Merrill and Garland, "Single-pass parallel
// prefix scan with decoupled look-back", 2016) in two levels. A tile scans the totals of its group of 32, and looks
// back only over whole groups. It folds those strictly from the left, so where it stopped does not show in the bits.
template <class T, class Fold>
__device__ inline running<T> before_tile(T total, mailbox<T>* of_tiles, index tiles, index tile, Fold fold) {
    const int lane = threadIdx.x % 32, place = uint32(tile) % 32;
    const index group = uint32(tile) / 32;
    mailbox<T>* const of_group = of_tiles + tiles + group;
    if (lane == 0) of_tiles[tile].post(own_total, total);

    T of_other = total;
    const auto peek_groups = [&] { return lane < group ? of_group[-1 - lane].peek(of_other) : nothing_yet; };
    uint32 status = peek_groups();
    while (lane < place && of_tiles[tile - place + lane].peek(total) == nothing_yet) {}
    total = scan_lanes<32>(total, fold);
    if (place == 31 && lane == 31) of_group->post(group > 0 ? own_total : running_total, total);

    running<T> earlier = {};
    for (; group > 0; status = peek_groups()) {
        int nearest = __ffs(__ballot_sync(~0u, status == running_total)) - 1;
        if (nearest < 0 || __any_sync(~0u, lane < nearest && status == nothing_yet)) continue;
        for (; nearest >= 0; --nearest) earlier = earlier.then(from_lane(of_other, nearest), fold);
        if (place == 31 && lane == 31) of_group->post(running_total, fold(earlier.value, total));
        break;
    }
    return place > 0 ? earlier.then(from_lane(total, place - 1), fold) : earlier;
}

// What lies before this warp in its line, from `start` on. The whole block calls this. Without `mailboxes`, tiles are
// not linked, and `start` goes with the first alone.
template <class T, class Fold>
__device__ inline running<T> before_warp(T of_warp, running<T> start, uint64* mailboxes, index tiles, tile_share share, Fold fold) {
    __shared__ running<T> shared[warps];
    const int lane = threadIdx.x % 32;
    if (lane == 0) shared[threadIdx.x / 32].value = of_warp;
    __syncthreads();
    if (threadIdx.x < 32) {
        const T through = scan_lanes<warps>(shared[lane % warps].value, fold);
        running<T> earlier = {start.value, start.exists && share.tile == 0};
        if (mailboxes != nullptr) {
            mailbox<T>* const of_line = reinterpret_cast<mailbox<T>*>(mailboxes) + share.line * (tiles + (tiles + 31) / 32);
            const running<T> found = before_tile(earlier.then(from_lane(through, warps - 1), fold).value, of_line, tiles, share.tile, fold);
            if (share.tile > 0) earlier = found;
        }
        const T neighbour = from_lane(through, lane - 1);
        __syncwarp();
        if (lane < warps) shared[lane] = lane > 0 ? earlier.then(neighbour, fold) : earlier;
    }
    __syncthreads();
    return shared[threadIdx.x / 32];
}

// What lies before one of this thread's chunks, from the results of `before_warp` and `scan_warp`.
template <class T, class Fold>
__device__ inline running<T> before_chunk(running<T> of_warp, const T (&totals)[turns], int turn, Fold fold) {
    return turn > 0 || threadIdx.x % 32 > 0 ? of_warp.then(totals[turn], fold) : of_warp;
}
)";

}  // namespace kiln::detail::device_source
