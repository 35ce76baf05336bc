#pragma once

#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/graph/detail/recording.hpp>

#include <cstddef>

// Adds the driver's conditional nodes to a capture.

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuGraphAddDependencies, 12030);
KILN_ENTRY_POINT(cuGraphAddNode, 12030);
KILN_ENTRY_POINT(cuGraphConditionalHandleCreate, 12030);
}  // namespace api

/// Records a loop or a branch. Seen from outside it is one operation, which makes all the accesses of its bodies on all
/// their streams. So its edges are added last.
template <class Deferred>
class conditional_node : immovable {
public:
    [[KILN_COLD]] conditional_node(recording<Deferred>& capture, const context_ptr& context,
                                   CUgraphConditionalNodeType type, std::size_t bodies)
        : capture_{capture}, stream_{stream_for(context)}, repeats_{type == CU_GRAPH_COND_TYPE_WHILE} {
        // The driver wants it in the very context of its kernels, which may be a green one.
        CUcontext runs_in = stream_->part != nullptr ? stream_->part->handle : context->handle;
        capture.writer(context).edit(
            [&] { api::cuGraphConditionalHandleCreate(&condition_, capture.current_graph(), runs_in, 0, 0); });
        parameters_.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
        parameters_.conditional = {condition_, type, static_cast<unsigned>(bodies), nullptr, runs_in};
    }

    [[nodiscard]] context_ptr context() const { return capture_.context(); }

    /// What a kernel sets to steer it.
    [[nodiscard]] CUgraphConditionalHandle condition() const noexcept { return condition_; }

    /// Records `body(i)` as each body. `decision` was written by the kernel that first sets the condition.
    ///
    /// A body with no work hangs drivers before 12.8, so it gets the kernel that `idle()` queues.
    template <class Body>
    void add(tracked_resource& decision, const Body& body, void (*idle)(const context_ptr&)) {
        begin(decision);
        for (std::size_t i = 0; i < parameters_.conditional.size; ++i) {
            if (!record_in(i, [&] { body(i); })) record_in(i, [&] { idle(context()); });
        }
        end();
    }

private:
    /// Adds `work()` to a body. Returns whether that touched anything.
    template <class Work>
    bool record_in(std::size_t body, const Work& work) {
        const std::size_t before = accesses_.size();
        capture_.enter_body(parameters_.conditional.phGraph_out[body], repeats_);
        work();
        capture_.leave_body(accesses_, streams_);
        return accesses_.size() != before;
    }

    [[KILN_COLD]] void begin(tracked_resource& decision) {
        accesses_.emplace_back(&decision, false);
        writer().edit(
            [&] { api::cuGraphAddNode(&node_, capture_.current_graph(), nullptr, nullptr, 0, &parameters_); });
    }

    [[KILN_COLD]] void end() {
        for (const stream_ptr& other : streams_) capture_.wait_for_stream(stream_, other);
        capture_.add(stream_, merged(accesses_), [&](CUgraph graph, const graph_nodes& after) {
            graph_nodes to(after.size());
            for (CUgraphNode& each : to) each = node_;
            writer().edit([&] { api::cuGraphAddDependencies(graph, after.data(), to.data(), nullptr, after.size()); });
            return node_;
        });
        for (const stream_ptr& other : streams_) capture_.wait_for_stream(other, stream_);
    }

    [[nodiscard]] graph_writer<Deferred>& writer() { return capture_.writer(context()); }

    recording<Deferred>& capture_;
    stream_ptr stream_;
    bool repeats_;
    CUgraphConditionalHandle condition_ = 0;
    CUgraphNodeParams parameters_{};
    CUgraphNode node_ = nullptr;
    vector<access> accesses_;
    vector<stream_ptr> streams_;
};

}  // namespace kiln::detail
