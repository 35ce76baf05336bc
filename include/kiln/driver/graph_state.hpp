#pragma once

#include <kiln/driver/graph_contents.hpp>
#include <kiln/driver/recording.hpp>

#include <memory>
#include <mutex>
#include <utility>

namespace kiln::detail {
namespace api {
// NOLINTBEGIN(readability-identifier-naming): the names are the driver's
KILN_ENTRY_POINT(cuGraphExecDestroy, 10000);
KILN_ENTRY_POINT(cuGraphExecUpdate, 12000);
KILN_ENTRY_POINT(cuGraphInstantiateWithFlags, 11040);
// NOLINTEND(readability-identifier-naming)
}  // namespace api

using executable_graph = context_resource<CUgraphExec>;

/// An instantiated graph. The driver lets its executable be destroyed while launches are queued, and all else that they
/// need has been told of them.
struct graph_state {
    /// Held throughout a launch, an update or a question.
    std::mutex mutex;
    graph_contents contents;
    std::unique_ptr<executable_graph> executable;

    /// Makes this the graph that `capture` has recorded. Returns whether the old executable could be kept.
    [[gnu::cold]] bool take(recording& capture) {
        graph_contents fresh = capture.finish();
        const std::lock_guard lock{mutex};
        const context_guard guard{fresh.definition->context->handle};
        const bool is_updated = update_to(fresh);
        if (!is_updated) {
            auto made = std::make_unique<executable_graph>(fresh.definition->context, &api::cuGraphExecDestroy);
            const unsigned flags = fresh.mixes_priorities ? unsigned{CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY} : 0;
            api::cuGraphInstantiateWithFlags(&made->handle, fresh.definition->handle, flags);
            executable = std::move(made);
        }
        std::swap(contents, fresh);
        capture.commit();
        return is_updated;
    }

    /// For a purpose that needs the nodes, which `what` names. Throws `argument_error` for a foreign graph.
    [[nodiscard]] const graph_contents& contents_for(const char* what) const {
        if (contents.definition == nullptr)
            fail<argument_error>("{} is not possible: it was adopted or borrowed, and has no nodes to show", what);
        return contents;
    }

private:
    [[nodiscard, gnu::cold]] bool update_to(const graph_contents& fresh) const {
        if (executable == nullptr || !same_context(*executable->context, *fresh.definition->context) ||
            contents.mixes_priorities != fresh.mixes_priorities || contents.uses_partitions || fresh.uses_partitions) {
            return false;
        }
        CUgraphExecUpdateResultInfo outcome{};
        return api::cuGraphExecUpdate.attempt(executable->handle, fresh.definition->handle, &outcome) == CUDA_SUCCESS;
    }
};

}  // namespace kiln::detail
