#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/driver/graph/detail/graph_contents.hpp>
#include <kiln/driver/graph/detail/recording.hpp>

#include <atomic>
#include <mutex>
#include <utility>

// The state behind a `graph`: its executable, and how that is made and updated.

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuGraphExecDestroy, 10000);
KILN_ENTRY_POINT(cuGraphExecUpdate, 12000);
KILN_ENTRY_POINT(cuGraphInstantiateWithFlags, 11040);
}  // namespace api

using executable_graph = context_resource<CUgraphExec>;

/// An instantiated graph. The driver lets its executable be destroyed while launches are queued, and all else that they
/// need has been told of them.
struct graph_state {
    /// Held throughout a launch, an update or a question.
    std::mutex mutex;
    shared_ptr<recorded_work> contents;  ///< null for a foreign graph
    shared_ptr<executable_graph> executable;
    std::atomic<bool> is_displaced = false;  ///< a handle to these contents has been assigned another graph

    /// Replaces the contents. Returns whether the old executable could be kept.
    [[KILN_COLD]] bool take(shared_ptr<recorded_work> work) {
        const recorded_work& fresh = *work;
        const std::lock_guard lock{mutex};
        const context_guard guard{fresh.definition->context->handle};
        const bool is_updated = update_to(fresh);
        if (!is_updated) {
            auto made = make_counted<executable_graph>(fresh.definition->context, &api::cuGraphExecDestroy);
            const unsigned flags = fresh.mixes_priorities ? unsigned{CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY} : 0;
            api::cuGraphInstantiateWithFlags(&made->handle, fresh.definition->handle, flags);
            executable = std::move(made);
        }
        is_displaced = false;
        contents.swap(work);  // so that the old work ends after the lock
        return is_updated;
    }

    /// `take`, of what `work()` queues.
    template <class Work, class Deferred = deferred>
    bool capture(Work& work) {
        const auto call = [&] { work(); };
        return capture_call<Deferred>([](const void* erased) { (*static_cast<decltype(&call)>(erased))(); }, &call);
    }

    /// `take`, of what `run(work)` queues.
    template <class Deferred>
    bool capture_call(void (*run)(const void*), const void* work);

    /// Under the lock.
    void launch(const stream_ptr& stream) const {
        if (is_displaced && contents != nullptr) contents->allow_swaps();
        if (recorder* const parent = active_recorder())
            return parent->add_child(stream, contents_for("capturing this graph"));
        if (contents != nullptr) return contents->launch(executable->handle, stream);
        enqueue(stream, span<access>{}, [&](CUstream on) { api::cuGraphLaunch(executable->handle, on); });
    }

    /// For a purpose that needs the nodes, which `what` names. Throws `argument_error` for a foreign graph.
    [[nodiscard]] const recorded_work& contents_for(const char* what) const {
        if (contents == nullptr)
            fail<argument_error>("{} is not possible: it was adopted or borrowed, and has no nodes to show", what);
        return *contents;
    }

private:
    [[nodiscard, KILN_COLD]] bool update_to(const recorded_work& fresh) const {
        if (contents == nullptr || !same_context(*executable->context, *fresh.definition->context)) return false;
        if (contents->mixes_priorities != fresh.mixes_priorities) return false;
        if (contents->uses_partitions || fresh.uses_partitions) return false;
        CUgraphExecUpdateResultInfo outcome{};
        return api::cuGraphExecUpdate.attempt(executable->handle, fresh.definition->handle, &outcome) == CUDA_SUCCESS;
    }
};

template <class Deferred>
bool graph_state::capture_call(void (*run)(const void*), const void* work) {
    recording<Deferred> recorded;
    const auto call = [&] { run(work); };
    recorded.run({}, call);
    const bool is_patched = take(recorded.finish());
    recorded.commit();
    return is_patched;
}
KILN_BOUNDARY_INSTANCE(bool graph_state::capture_call<deferred>(void (*)(const void*), const void*));

}  // namespace kiln::detail
