#pragma once

#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/timed_read.hpp>
#include <kiln/driver/graph/detail/captured_resources.hpp>
#include <kiln/driver/graph/detail/captured_writes.hpp>
#include <kiln/driver/graph/detail/node_order.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

// Follows the nesting of loops and branches during a capture.

namespace kiln::detail {

/// Where a recording stands: in the graph itself, which is level 0, or in the bodies of conditionals within it.
template <class Deferred>
class capture_levels {
public:
    struct level {
        CUgraph body = nullptr;  ///< null at level 0
        capture_time start = 0;
        std::uint64_t epoch = 0;
        bool repeats = true;
        node_order<Deferred> order = {};
        vector<access> accesses = {};         ///< of a body
        vector<timed_read> older_reads = {};  ///< which it repeats, by expressions that were made before it
    };

    [[KILN_COLD]] capture_levels() : levels_(1) {}

    [[nodiscard]] std::size_t depth() const noexcept { return levels_.size() - 1; }
    [[nodiscard]] const level& operator[](std::size_t depth) const noexcept { return levels_[depth]; }
    [[nodiscard]] const level& innermost() const noexcept { return levels_.back(); }
    [[nodiscard]] node_order<Deferred>& order() noexcept { return levels_.back().order; }

    /// When each enclosing loop began.
    [[nodiscard]] const vector<capture_time>& loops() const noexcept { return loops_; }

    /// Begins more work at level 0, behind `after`.
    [[KILN_COLD]] void restart(capture_time now, graph_nodes after) noexcept {
        levels_.front().start = now;
        levels_.front().epoch = ++*capture_epoch;
        levels_.front().order.restart(std::move(after));
    }

    /// Keeps, or takes back, the reads since the last call of either.
    void commit() noexcept { committed_reads_ = levels_.front().older_reads.size(); }
    void undo() noexcept { levels_.front().older_reads.resize(committed_reads_); }

    [[KILN_COLD]] void enter(capture_time now, CUgraph body, bool repeats) {
        levels_.push_back({.body = body, .start = now, .epoch = ++*capture_epoch, .repeats = repeats});
        if (repeats) loops_.push_back(now);
    }

    /// Adds to the lists what the body used. Since it may not run, it replaces nothing.
    [[KILN_COLD]] void leave(vector<access>& accesses, vector<stream_ptr>& streams) {
        const level& body = levels_.back();
        for (const access& each : body.accesses) accesses.emplace_back(each.resource, each.writes);
        for (const auto& each : body.order.lanes()) streams.push_back(each.stream);
        if (body.repeats) loops_.pop_back();
        levels_.pop_back();
    }

    /// Makes `node` the latest operation of `stream` at the innermost level.
    [[KILN_COLD]] void note(const stream_ptr& stream, CUgraphNode node, span<const access> accesses) {
        order().note(order().lane_of(stream), node, accesses);
        if (depth() > 0) levels_.back().accesses.append(accesses.begin(), accesses.end());
    }

    /// Leaves `read` to the outermost level that repeats it but not the making of the expression.
    [[KILN_COLD]] void expect_unchanged(const timed_read& read) {
        for (level& each : levels_) {
            if (!each.repeats || each.epoch <= read.watch->epoch) continue;
            for (const timed_read& known : each.older_reads) {
                if (known.watch == read.watch) return;
            }
            each.older_reads.push_back(read);
            return;
        }
    }

    /// Throws `argument_error` if the innermost level has written to what one of its older expressions reads.
    [[KILN_COLD]] void check_older_reads(const captured_writes<Deferred>& writes) const {
        for (const timed_read& read : innermost().older_reads) {
            if (depth() > 0) {
                writes.refuse_overwritten(read, read.watch->epoch,
                                          "a captured loop writes a{}, and the {} was made before that loop");
            } else {
                writes.refuse_overwritten(read, 0,
                                          "the graph writes a{}, and the {} was made outside the captured work");
            }
        }
    }

    void refuse_in_body(const char* what) const {
        if (depth() > 0) fail<argument_error>("CUDA does not allow {} in a captured loop or branch", what);
    }

private:
    vector<level> levels_;
    vector<capture_time> loops_;
    std::size_t committed_reads_ = 0;
};

}  // namespace kiln::detail
