#pragma once

#include <kiln/codegen/emitter.hpp>
#include <kiln/codegen/reduction_source.hpp>
#include <kiln/codegen/team_source.hpp>

#include <string>

// A reduction folds one group of its plan's axes and keeps the other: it folds rows if that is the inner group, and
// else columns.

namespace kiln::detail {

[[nodiscard, KILN_COLD]] inline std::string reduction_source(const kernel_plan& plan) {
    const emitter emit{plan};
    const bool rows = plan.folds_inner_group;
    const dtype total = plan.program.steps[plan.program.results[0]].type;
    const std::string finish =
        substitute(rows ? device_source::finish_rows : device_source::finish_columns,
                   {{"address", rows ? emitter::address(0, 0, plan.outer_rank)
                                     : emitter::address(0, plan.outer_rank, plan.rank - 1)},
                    {"team", plan.is_clustered ? device_source::finish_in_cluster : device_source::finish_in_block},
                    {"stride", text("s0_{}", plan.rank - 1)},
                    {"stored", stored_form(plan.operands[0].place->type, "total")}});
    return substitute(device_source::reduction_kernel,
                      {{"prelude", emit.prelude()},
                       {"threads", block_threads},
                       {"teamwork", text("{}{}{}", rows ? device_source::shuffles : "",
                                         rows ? device_source::teams : device_source::column_teams,
                                         plan.is_clustered ? device_source::cluster_teams : "")},
                       {"names", emit.parameter_names()},
                       {"total", value_type_name(total)},
                       {"partial", plan.constant("is_narrow") != 0 ? "int32" : "total_type"},
                       {"folds_rows", rows ? "true" : "false"},
                       {"folded_coordinates", emit.coordinates(rows, "folded", "        ")},
                       {"fold", operation_code(*plan.fold, total, total, "a", "b")},
                       {"kept_coordinates", emit.coordinates(!rows, "kept", "    ")},
                       {"loads", emit.loads("        ")},
                       {"statements", emit.statements("            ")},
                       {"result", plan.program.results[0]},
                       {"finish", finish}});
}

inline constexpr kernel_form reduction_form{"kiln_reduce", reduction_source, true};

}  // namespace kiln::detail
