#pragma once

#include <kiln/codegen/axes.hpp>
#include <kiln/codegen/forms/reduction.hpp>
#include <kiln/codegen/forms/rows_emitter.hpp>

#include <cstddef>
#include <cstdint>

// Plans the kernel that fuses reductions along rows with the expression around them.

namespace kiln::detail {

struct row_setting {
    int multiprocessors;
    int l2_bytes;
    std::int64_t cluster_blocks;  ///< the most in a cluster; 1 without clusters
};

/// Completes a plan whose program has reductions among its steps.
class row_planner {
public:
    explicit row_planner(kernel_plan& plan)
        : plan_{plan}, axes_{plan.program.row_reduction->fold.axes},
          space_{plan.program.row_reduction->input(0).shape()}, kept_{reduced_shape(space_, axes_, true)} {}

    /// Returns false if the rows are too long, are not the densest axis, or are not those of the targets.
    [[nodiscard]] bool plan(span<const any_view> targets, span<const node_ptr> values, const row_setting& setting) {
        const any_view* const guide = largest_source(plan_.program);
        const shape& written = targets[0].layout.shape;
        const bool drops_axes = written != space_ && written != kept_;
        if (guide == nullptr || size_of(space_) == 0 || !folds_densest_axis(guide->layout, space_, axes_) ||
            (drops_axes && written != reduced_shape(space_, axes_, false)) || !totals_line_up(values, drops_axes)) {
            return false;
        }
        plan_.form = written == space_ ? &whole_rows_form : &row_totals_form;
        for (std::size_t i = 0; i < targets.size(); ++i) {
            const any_view& target = targets[i];
            add_operand(plan_, drops_axes ? plan_.own_output(i, {target.memory, target.base, target.type,
                                                                 reshaped(target.layout, kept_)})
                                          : target);
        }
        add_sources(plan_);
        add_axes(plan_, space_, ~axes_, guide->layout);
        plan_.outer_rank = plan_.rank;
        add_axes(plan_, space_, axes_, guide->layout);
        return plan_.rank == plan_.outer_rank + 1 && choose_patterns() && choose_teams(setting);
    }

    [[nodiscard]] bool writes_whole_rows() const noexcept { return plan_.form == &whole_rows_form; }

private:
    /// Whether each total meets only its own row. One without `keepdims` would broadcast along another axis, unless it
    /// goes, with nothing but others like it, into a result that drops the axes too.
    [[nodiscard]] bool totals_line_up(span<const node_ptr> values, bool drops_axes) const noexcept {
        enum : std::uint8_t { has_axes = 1, lacks_axes = 2 };
        const auto& visited = plan_.program.visited;
        std::uint8_t parts[2 * max_steps] = {};  // of each visited node, short of the inputs of reductions
        const auto parts_of = [&](const node_ptr& wanted) {
            std::size_t i = 0;
            while (visited[i].at != wanted.get()) ++i;
            return parts[i];
        };
        for (std::size_t i = 0; i < visited.size(); ++i) {
            const node& at = *visited[i].at;
            for (const node_ptr& input : at.inputs().first(at.inputs().size() - (has_table(at) ? 1 : 0)))
                parts[i] |= parts_of(input);
            if (at.tag == node::form::reduce) {
                if ((parts[i] & lacks_axes) != 0) return false;
                parts[i] = at.shape() == kept_ ? has_axes : lacks_axes;
            } else if (at.tag != node::form::apply && at.tag != node::form::scalar) {
                parts[i] |= has_axes;
            }
        }
        for (const node_ptr& value : values) {
            if ((parts_of(value) & (drops_axes ? has_axes : lacks_axes)) != 0) return false;
        }
        return true;
    }

    /// Returns false if an output with one element for each row would need a lane to compute it.
    [[nodiscard]] bool choose_patterns() noexcept {
        choose_access(plan_, writes_whole_rows() ? 0 : plan_.outputs);
        for (plan_operand& each : plan_.operands.span().subspan(plan_.outputs)) {
            if (each.tag == node::form::load && each.strides[plan_.outer_rank] == 0)
                each.pattern = access_pattern::repeated;
        }
        if (writes_whole_rows()) return true;
        const row_steps steps{plan_};
        for (const std::uint16_t result : plan_.program.results) {
            if (steps.varies(result)) return false;
        }
        return true;
    }

    /// Whether a team's stores would each fill only parts of the 32-byte sectors that they touch.
    [[nodiscard]] bool is_worth_staging(std::int64_t members, std::int64_t turns) const noexcept {
        std::int64_t bytes = 0;
        for (std::size_t i = 0; i < plan_.outputs; ++i) bytes += plan_.operands[i].place->type.size;
        return writes_whole_rows() && members <= (plan_.is_packed() ? 1 : 8) &&
               block_threads * turns * plan_.width * bytes <= most_shared_bytes;
    }

    /// Returns false if no team can take a row, or no grid has a team for each.
    [[nodiscard]] bool choose_teams(const row_setting& setting) noexcept {
        constexpr std::int64_t usual_lanes = 16;                 // of one thread, and twice that in a long row
        constexpr std::int64_t usual_block = largest_block / 2;  // so that one block reads while another writes
        const std::int64_t chunks = plan_.inner_count();
        auto turns = least_of<std::int64_t>(usual_lanes / plan_.width, chunks <= 32 ? 2 : 4);
        if (chunks > turns * usual_block) turns *= 2;
        const std::int64_t blocks = least_of(divide_up(chunks, turns * usual_block), setting.cluster_blocks);
        const std::int64_t members = divide_up(chunks, turns * blocks);
        if (members > largest_block) return writes_whole_rows() && choose_multipass(turns, setting);

        const row_team team = blocks > 1               ? row_team::cluster
                              : members > warp_threads ? row_team::block
                              : members > 1            ? row_team::lanes
                                                       : row_team::thread;
        set_team(team, turns, is_worth_staging(members, turns));
        plan_.is_clustered = team == row_team::cluster;
        plan_.grid_y = blocks;
        if (team >= row_team::block) {
            plan_.threads = divide_up(members, warp_threads) * warp_threads;
            plan_.grid_x = plan_.outer_count();
        } else {
            const int team_bits = bits_to_count(members);
            plan_.grid_x = divide_up(plan_.outer_count(), block_threads >> team_bits);
            plan_.extras.push_back(value_parameter("team_bits", number{team_bits}));
        }
        return plan_.grid_x <= longest_grid;
    }

    /// For a row that no registers hold. Each pass over it has blocks of its own, which follow those of the pass before
    /// so closely that they find the row in the L2 cache. Returns false if that would not pay.
    ///
    /// A block waits only for blocks that come before it in the grid, as in a scan, so none need be resident together.
    [[nodiscard]] bool choose_multipass(std::int64_t turns, const row_setting& setting) noexcept {
        constexpr std::int64_t most_blocks = 2 * block_threads;  // as each of them reads the mailboxes of all
        constexpr std::int64_t most_thread_bytes = 384;          // of the sources, in its registers
        constexpr std::int64_t most_folds = 4;  // as each pass computes again what the earlier ones did
        std::int64_t folds = 0;
        std::int64_t words = 0;
        for (std::size_t n = 0; n < plan_.program.steps.size(); ++n) {
            if (!ends_pass(plan_.program, n)) continue;
            ++folds;
            words += divide_up(partial_type(fold_of_pass(plan_.program, n), plan_.program.steps[n].type).size, 4);
        }
        std::int64_t thread_bytes = 0;
        for (const plan_operand& each : plan_.operands.span().subspan(plan_.outputs)) {
            if (each.tag != node::form::index && each.pattern != access_pattern::repeated)
                thread_bytes += each.place->type.size * plan_.width * turns;
        }
        const std::int64_t blocks = divide_up(plan_.inner_count(), turns * block_threads);
        if (blocks > most_blocks || thread_bytes > most_thread_bytes || folds > most_folds) return false;

        // A pass must lag a row behind the one before it. With more lag its blocks wait less, but find less in the
        // cache, which a lag of `room` blocks would fill. These shares measured best on an H100.
        const std::int64_t room =
            setting.l2_bytes / ((folds + 1) * block_threads * most_of<std::int64_t>(thread_bytes, 1));
        const std::int64_t lag = blocks + clamped<std::int64_t>(room * 35 / 100 - blocks, setting.multiprocessors / 4,
                                                                setting.multiprocessors * 5 / 4);
        if (lag > room * 2 / 3) return false;

        set_team(row_team::multipass, turns, false);
        plan_.extras.push_back(constant_parameter("members", block_threads));
        plan_.extras.push_back(constant_parameter("passes", folds + 1));
        plan_.extras.push_back(constant_parameter("block_words", words));
        plan_.extras.push_back(value_parameter("blocks", number{static_cast<int>(blocks)}));
        plan_.extras.push_back(value_parameter("lag", number{static_cast<int>(lag)}));
        plan_.grid_x = (plan_.outer_count() * blocks + folds * lag) * (folds + 1);
        plan_.scratch_words = plan_.outer_count() * blocks * words;
        return plan_.grid_x <= longest_grid;
    }

    void set_team(row_team team, std::int64_t turns, bool stages_stores) noexcept {
        plan_.extras.push_back(constant_parameter("team_kind", static_cast<int>(team)));
        plan_.extras.push_back(constant_parameter("turns", turns));
        plan_.extras.push_back(constant_parameter("stages_stores", stages_stores ? 1 : 0));
    }

    kernel_plan& plan_;
    std::uint32_t axes_;
    const shape& space_;
    shape kept_;
};

}  // namespace kiln::detail
