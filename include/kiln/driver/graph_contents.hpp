#pragma once

#include <kiln/core/statistics.hpp>
#include <kiln/driver/enqueue.hpp>
#include <kiln/driver/host_call.hpp>
#include <kiln/driver/replay_checks.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuGraphLaunch, 10000);  // NOLINT(readability-identifier-naming)
}  // namespace api

class recording;

using graph_definition = context_resource<CUgraph>;

/// State on the host that captured work depends on or changes, such as a generator's position.
class capture_part {
public:
    virtual ~capture_part() = default;

    /// The innermost level is ending: a conditional's body, or else all the work. It may record more, or throw.
    virtual void end_level(recording& capture) = 0;

    /// Keeps, or takes back, what has happened since the last call of either.
    virtual void commit() noexcept = 0;
    virtual void undo() noexcept = 0;

    /// In these two, the stream of the launch is the current one.
    virtual void before_launch() {}
    virtual void after_launch() {}

    /// Records what comes before a launch, when that launch is itself being captured.
    virtual void before_embedding(recording& /*parent*/) {}
};

/// Recorded work, and all that it needs.
struct graph_contents {
    std::vector<std::shared_ptr<const void>> owned;
    std::shared_ptr<graph_definition> definition;  ///< null for a foreign graph
    std::vector<access> accesses;                  ///< in the order of their locks
    replay_checks checks;
    std::vector<std::shared_ptr<capture_part>> parts;
    std::vector<host_call*> host_calls;
    std::size_t nodes = 0;    ///< outside conditionals and children
    std::size_t kernels = 0;  ///< outside conditionals
    bool has_conditionals = false;
    bool has_events = false;
    bool mixes_priorities = false;
    bool uses_partitions = false;

    /// Takes on what a child graph needs.
    [[gnu::cold]] void include(const graph_contents& child, bool always_runs) {
        owned.insert(owned.end(), child.owned.begin(), child.owned.end());
        kernels += always_runs ? child.kernels : 0;
        has_events = has_events || child.has_events;
        mixes_priorities = mixes_priorities || child.mixes_priorities;
        uses_partitions = uses_partitions || child.uses_partitions;
    }

    /// Queues `executable`, which was made from these contents, as one operation with all their accesses.
    void launch(CUgraphExec executable, const stream_ptr& stream) {
        for (host_call* call : host_calls) call->report_to(*stream);
        for (const auto& part : parts) part->before_launch();
        if (checks.pages().empty()) {
            submit(executable, stream, accesses, nullptr);
        } else {
            submit_with_reports(executable, stream);
        }
        for (const auto& part : parts) part->after_launch();
        tallies::kernel_launches.add(kernels);
    }

private:
    [[gnu::cold]] void submit_with_reports(CUgraphExec executable, const stream_ptr& stream) {
        const pinned_memory& reports = checks.spare_copy(definition->context);
        state_of(reports)->uses.expect_waits();
        std::vector<access> all = accesses;
        all.emplace_back(state_of(reports).get(), true);
        for (const allocation_ptr& page : checks.pages()) all.emplace_back(page.get(), true);
        submit(executable, stream, all, &reports);
    }

    void submit(CUgraphExec executable, const stream_ptr& stream, std::span<access> all,
                const pinned_memory* reports) const {
        const context_guard guard{stream->context->handle};
        const access_locks locks{all};
        submit_in_order(stream, locks, [&](CUstream on) {
            checks.clear_reports(on);
            api::cuGraphLaunch(executable, on);
            if (reports != nullptr) checks.copy_reports(*reports, on);
        });
        checks.mark_results(reports);
    }
};

}  // namespace kiln::detail
