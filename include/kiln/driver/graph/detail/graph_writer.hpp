#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/context/capture_gate.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>
#include <kiln/driver/graph/detail/graph_contents.hpp>
#include <kiln/driver/make_stream.hpp>

#include <cstddef>
#include <mutex>

// The driver calls that build a graph's nodes during a capture.

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuGraphAddEmptyNode, 10000);
KILN_ENTRY_POINT(cuGraphCreate, 10000);
KILN_ENTRY_POINT(cuGraphDestroy, 10000);
KILN_ENTRY_POINT(cuGraphGetNodes, 10000);
KILN_ENTRY_POINT(cuGraphNodeGetType, 10000);
}  // namespace api

/// Adds nodes to a new graph of the driver's, and to the bodies in it. `close` must come before its end.
template <class Deferred>
class graph_writer : immovable {
public:
    [[KILN_COLD]] explicit graph_writer(const context_ptr& in)
        : context{in}, definition{make_owned<graph_definition>(in, &api::cuGraphDestroy)} {
        const context_guard guard{context->handle};
        api::cuGraphCreate(&definition->handle, 0);
        root_ = definition->handle;
    }

    /// Turns what `submit` would queue on a stream like `stream` into nodes of `graph`. Returns the last.
    [[nodiscard, KILN_COLD]] CUgraphNode capture(CUgraph graph, const stream_ptr& stream, const graph_nodes& after,
                                                 submitter submit, const void* work) {
        const context_guard guard{context->handle};
        CUstream stand_in = stand_in_for(stream);
        const std::lock_guard lock{context->capture.mutex};
        context->capture.open(stand_in, graph, after, definition->handle);
        submit(work, stand_in);
        const graph_nodes last = context->capture.tail();
        if (last.size() == 1) return last.front();
        context->capture.close_for(definition->handle);
        CUgraphNode joint = nullptr;
        api::cuGraphAddEmptyNode(&joint, graph, last.data(), last.size());
        return joint;
    }

    /// Runs driver calls that use the graph directly.
    template <class Calls>
    void edit(const Calls& calls) {
        const context_guard guard{context->handle};
        const std::lock_guard lock{context->capture.mutex};
        context->capture.close_for(definition->handle);
        calls();
    }

    /// Makes one of the driver's calls that add a node.
    template <class Call, class... Arguments>
    [[nodiscard]] CUgraphNode add_node(Call& call, CUgraph graph, const graph_nodes& after, Arguments... arguments) {
        CUgraphNode node = nullptr;
        edit([&] { call(&node, graph, after.data(), after.size(), arguments...); });
        return node;
    }

    /// Leaves the driver with no capture under way.
    void close() noexcept {
        clean_up([&] {
            const context_guard guard{context->handle};
            context->capture.while_closed([] {});
        });
    }

    [[nodiscard]] CUgraph root() const noexcept { return root_; }

    /// Gives `contents` the graph, and what its nodes and streams mean for it.
    [[KILN_COLD]] void hand_over(graph_contents<Deferred>& contents) {
        edit([&] {
            api::cuGraphGetNodes(root_, nullptr, &contents.nodes);
            graph_nodes nodes(contents.nodes);
            if (!nodes.empty()) api::cuGraphGetNodes(root_, nodes.data(), &contents.nodes);
            for (CUgraphNode node : nodes) {
                CUgraphNodeType type{};
                api::cuGraphNodeGetType(node, &type);
                contents.operations.add(type);
            }
        });
        contents.definition = definition;
        for (const private_stream& each : streams_) {
            if (each.priority != streams_.front().priority) contents.mixes_priorities = true;
            if (each.like->part == nullptr) continue;
            contents.owned.push_back(each.like);
            contents.uses_partitions = true;
        }
    }

    const context_ptr context;
    const shared_ptr<graph_definition> definition;  ///< its handle is null once the driver has discarded it

private:
    struct private_stream {
        stream_ptr like;  ///< which owns the partition, if they have one
        stream_ptr stream;
        int priority;
    };

    /// The user's streams are never captured: the legacy one cannot be, and other threads may be using any of them. A
    /// kernel node takes its priority and its multiprocessors from the stream that stands in.
    [[nodiscard, KILN_COLD]] CUstream stand_in_for(const stream_ptr& stream) {
        const int priority = priority_of(*stream);
        for (const private_stream& each : streams_) {
            if (each.priority == priority && each.stream->part == stream->part) return each.stream->handle;
        }
        return streams_.emplace_back(private_stream{stream, make_stream(context, priority, stream->part), priority})
            .stream->handle;
    }

    CUgraph root_ = nullptr;
    vector<private_stream> streams_;
};

}  // namespace kiln::detail
