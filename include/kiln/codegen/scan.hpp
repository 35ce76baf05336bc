#pragma once

#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/plan.hpp>
#include <kiln/codegen/scan_source.hpp>

#include <cstddef>
#include <cstdint>
#include <string>

namespace kiln::detail {

/// What a scan kernel writes: each running total, the one before it, or the total of each tile by itself.
enum class scan_output : std::uint8_t { inclusive, exclusive, tile_totals };

inline constexpr std::int64_t scan_turns = 4;

[[nodiscard, gnu::cold]] inline std::string scan_source(const kernel_plan& plan, scan_output output) {
    const emitter emit{plan};
    const auto& results = plan.program.results;
    const dtype stored = plan.operands[0].place->type;
    const bool scans = output != scan_output::tile_totals;
    return substitute(
        device_source::scan_kernel,
        {{"prelude", emit.prelude()},
         {"kernel", plan.form->name},
         {"threads", block_threads},
         {"turns", scan_turns},
         {"names", emit.parameter_names()},
         {"total", value_type_name(plan.program.steps[results[0]].type)},
         {"operator", emit.statements("    ", true)},
         {"combined", results[0]},
         {"value", results[1]},
         {"start", results.size() > 2 ? text("            if (turn + k == 0) start = {v{}, true};\n", results[2])
                                      : std::string{}},
         {"line_coordinates", emit.coordinates(false, "line", "    ")},
         {"coordinates", emit.coordinates(true, "first_chunk + 32 * turn", "        ")},
         {"loads", emit.loads("        ")},
         {"statements", emit.statements("            ")},
         {"links_tiles", scans ? "true" : "false"},
         {"stored_type", stored_type_name(stored)},
         {"stored", stored_form(stored, output == scan_output::exclusive ? "exclusive" : "inclusive")},
         {"stores", scans ? emit.stores("        ") : device_source::store_tile_total}});
}

template <scan_output Output>
inline constexpr kernel_form scan_form{.name = Output == scan_output::tile_totals ? "kiln_fold" : "kiln_scan",
                                       .source = [](const kernel_plan& plan) { return scan_source(plan, Output); },
                                       .keeps_order = true};

/// The size of the device's `tile_state`.
[[nodiscard]] constexpr std::int64_t tile_state_bytes(dtype total) noexcept { return 4 + 8 * divide_up(total.size, 4); }

/// Completes a plan whose program gives the operator, the values, and perhaps a value to start from, all of one type.
/// `space` is the values' shape and is not empty. Afterwards `grid_x` is the number of tiles, and the caller adds the
/// extra parameter `states`: if a line has several, zeroed memory with `tile_state_bytes` for each.
template <scan_output Output>
void plan_scan(kernel_plan& plan, const window& output, const shape& space, std::size_t along) {
    plan.form = &scan_form<Output>;
    add_operand(plan, output);
    add_sources(plan);
    const layout order = row_major(space);
    add_axes(plan, space, ~(1U << along), order);
    plan.outer_rank = plan.rank;
    add_axes(plan, space, 1U << along, order);
    choose_access(plan, Output == scan_output::tile_totals ? 1 : 0);
    plan.grid_x = plan.outer_count() * divide_up(plan.inner_count(), block_threads * scan_turns);
}

}  // namespace kiln::detail
