#pragma once

#include <kiln/algorithm/detail/device/merge_source.hpp>
#include <kiln/algorithm/detail/device/order_source.hpp>
#include <kiln/algorithm/detail/line_kernel.hpp>
#include <kiln/array/functions/detail/requirement.hpp>
#include <kiln/core/detail/arithmetic.hpp>

#include <cstdint>
#include <utility>

// Launches the merge sort, which serves short lines and users' comparisons.

namespace kiln::detail {

/// Row-major keys that are sorted along their last axis, and whatever has moved with them.
struct sorted_lines {
    any_view keys;
    any_view payload;  ///< with no memory if there is none
};

/// The type of a position in a line of this length.
[[nodiscard]] constexpr dtype position_type(std::int64_t length) noexcept {
    return length <= std::int64_t{1} << 32 ? dtype_of<std::uint32_t> : dtype_of<std::int64_t>;
}

inline constexpr kernel_form sort_tiles_form =
    lines_form("kiln_sort_tiles", device_source::merging, device_source::sort_tiles);
inline constexpr kernel_form merge_runs_form =
    lines_form("kiln_merge_runs", device_source::warp_search, device_source::merging, device_source::merge_runs);

/// Marks a comparison that may be no order. A sort by it reports if that would lose elements.
inline constexpr operation doubted_operation{.name = "doubted",
                                             .arity = 1,
                                             .rule = typing::same,
                                             .code = "$0",
                                             .helpers = {device_source::check_index, device_source::requirement},
                                             .reports = &to_host_reads};

inline constexpr const char* no_order = "the comparison is no strict weak order on these elements, so they cannot be "
                                        "sorted: give NaN a place in it, and make it transitive";

inline constexpr std::int64_t most_merge_turns = 9;

/// Lines of numbers up to this length take one kernel.
inline constexpr std::int64_t merge_tile = block_threads * most_merge_turns;

/// Sorts keys that are not empty by a traced comparison. The payload is the position that each came from.
/// With that, `segments` may number the segment of each position, and hold 0 for those that stay where they are.
[[nodiscard]] KILN_BOUNDARY sorted_lines merge_sort(const context_ptr& context, const node_ptr& keys,
                                                    const node_ptr& is_before, bool with_positions,
                                                    const any_view* segments = nullptr) {
    const shape& space = keys->shape();
    const std::int64_t length = space[-1];
    const dtype position = position_type(length);
    const std::int64_t threads = threads_sharing(keys->type(), "a sort");
    // A thread's entries must fit both shared memory and its registers. CUDA 13.0's assembler gives wrong addresses
    // when seven structs of 200 bytes spill.
    constexpr std::int64_t shared_bytes = 46 << 10;
    constexpr std::int64_t register_bytes = 216;
    const std::int64_t fitting =
        least_of(shared_bytes / threads, register_bytes) / (widened(keys->type()).size + position.size);
    const auto turns = clamped<std::int64_t>((fitting - 1) | 1, 1, most_merge_turns);
    const std::int64_t tiles = divide_up(length, threads * turns);

    const auto new_lines = [&] {
        return sorted_lines{new_storage(context, keys->type(), space),
                            with_positions ? new_storage(context, position, space) : no_buffer(position)};
    };
    const auto prepare = [&](line_kernel& kernel, const sorted_lines& to) {
        kernel.set_tile(threads, turns, 1);
        kernel.constant("with_positions", with_positions);
        kernel.constant("in_segments", segments != nullptr);
        kernel.constant("is_checked", operation_of(*is_before) == &doubted_operation);
        kernel.pass("disorder", reinterpret_cast<std::intptr_t>(no_order));
        kernel.reads("segments", segments != nullptr ? *segments : no_buffer(position));
        kernel.writes("sorted_keys", to.keys);
        kernel.writes("sorted_positions", to.payload);
    };

    sorted_lines sorted = new_lines();
    line_kernel first_pass{context, {.first = keys, .op = is_before}, space.size() - 1};
    const int team_bits = bits_to_count(least_of(divide_up(length, turns), threads));
    prepare(first_pass, sorted);
    first_pass.pass("team_bits", team_bits);
    first_pass.pass("runs", tiles);
    first_pass.run(sort_tiles_form, divide_up(first_pass.lines() * tiles, threads >> team_bits));
    if (tiles == 1) return sorted;

    sorted_lines spare = new_lines();
    for (std::int64_t run_length = threads * turns; run_length < length; run_length *= 2) {
        line_kernel pass{context, {.first = load_node(sorted.keys), .op = is_before}, space.size() - 1};
        prepare(pass, spare);
        pass.reads("positions", sorted.payload);
        pass.pass("tiles", static_cast<std::uint32_t>(tiles));
        pass.pass("run_length", run_length);
        pass.run(merge_runs_form, pass.lines() * tiles);
        std::swap(sorted, spare);
    }
    return sorted;
}

}  // namespace kiln::detail
