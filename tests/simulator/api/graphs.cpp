#include "api/entry_point.hpp"

// Executable graphs.

namespace kiln::simulator {
namespace {

void require_legal_bodies(const graph& source) {
    source.for_each_node([](const graph_node& outer) {
        if (outer.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
        for (const auto& body : outer.bodies) {
            body->for_each_node([](const graph_node& inner) {
                if (inner.type == CU_GRAPH_NODE_TYPE_HOST || inner.point != nullptr)
                    fail(CUDA_ERROR_INVALID_VALUE, "the body of a conditional holds a host function or an event");
            });
        }
    });
}

executable_graph executable_from(const graph& source) {
    require_legal_bodies(source);
    return {source.clone(), std::make_shared<const action>(source.program())};
}

void instantiate(CUgraphExec* result, CUgraph handle, unsigned long long flags) {
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) lacks("launching graphs from the device");
    std::ignore = current_context();
    required(result) = driver().executable_graphs.add(
        std::make_shared<executable_graph>(executable_from(*driver().graphs.at(handle))));
}

CUgraphExecUpdateResult difference_between(const graph& a, const graph& b) {
    const auto agree_in = [&](auto member) { return std::ranges::equal(a.nodes, b.nodes, {}, member, member); };
    if (!agree_in(&graph_node::dependencies)) return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (!agree_in(&graph_node::type)) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    if (!agree_in(&graph_node::steering) || !agree_in([](const graph_node& node) { return node.bodies.size(); }))
        return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    for (std::size_t i = 0; i < a.nodes.size(); ++i) {
        for (std::size_t k = 0; k < a.nodes[i].bodies.size(); ++k) {
            const auto inside = difference_between(*a.nodes[i].bodies[k], *b.nodes[i].bodies[k]);
            if (inside != CU_GRAPH_EXEC_UPDATE_SUCCESS) return inside;
        }
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

void update(CUgraphExec handle, CUgraph source_handle, CUgraphExecUpdateResultInfo* outcome) {
    executable_graph& updated = *driver().executable_graphs.at(handle);
    const graph& source = *driver().graphs.at(source_handle);
    required(outcome) = {difference_between(updated.source, source), nullptr, nullptr};
    if (outcome->result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graphs differ in their nodes or edges");
    executable_graph fresh = executable_from(source);
    fresh.last_launch = updated.last_launch;
    updated = std::move(fresh);
}

void upload(CUgraphExec handle, CUstream stream_handle) {
    std::ignore = driver().executable_graphs.at(handle);
    std::ignore = stream_for_work(stream_handle);
}

/// Launches of one executable graph never overlap, whichever streams they are on. A launch is one operation, so it
/// waits for its events at its start, and they are reached at its end.
void launch_graph(CUgraphExec handle, CUstream stream_handle) {
    executable_graph& launched = *driver().executable_graphs.at(handle);
    stream& on = stream_for_work(stream_handle);
    forbid_capture(on, "launching a graph into a stream");
    prerequisites after = launched.last_launch;
    launched.source.for_each_node([&](const graph_node& node) {
        if (node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) after.add(node.point->work);
    });
    driver().queues.enqueue(on, [program = launched.program](const operation& running) { (*program)(running); }, after);
    launched.last_launch = on.tail();
    launched.source.for_each_node([&](const graph_node& node) {
        if (node.type != CU_GRAPH_NODE_TYPE_EVENT_RECORD) return;
        *node.point = node.point->unrecorded();
        node.point->work = on.tail();
        node.point->milliseconds = node.milliseconds;
    });
}

void destroy_executable(CUgraphExec handle) { driver().executable_graphs.remove(handle); }

}  // namespace

KILN_ENTRY_POINT(cuGraphInstantiateWithFlags, 11040, "", instantiate);
KILN_ENTRY_POINT(cuGraphExecUpdate, 12000, "_v2", update);
KILN_STREAM_ENTRY_POINT(cuGraphUpload, 11010, "", "_ptsz", upload);
KILN_STREAM_ENTRY_POINT(cuGraphLaunch, 10000, "", "_ptsz", launch_graph);
KILN_ENTRY_POINT(cuGraphExecDestroy, 10000, "", destroy_executable);

}  // namespace kiln::simulator
