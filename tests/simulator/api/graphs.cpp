#include "api/entry_point.hpp"

// Capture and replay. A captured node holds the very action that a stream would have queued.

namespace kiln::simulator {
namespace {

void require_mode(CUstreamCaptureMode mode) {
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED) fail(CUDA_ERROR_INVALID_VALUE, "there is no such capture mode");
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode) {
    require_mode(mode);
    stream& origin = stream_for_work(handle);
    if (origin.kind == stream_kind::legacy)
        fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (origin.capturing != nullptr) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    origin.capturing = std::make_shared<capture>(capture{mode, this_thread().id, {origin.shared_from_this()}});
    driver().captures.push_back(origin.capturing);
}

void finish_capture(CUstream handle, CUgraph* result) {
    stream& origin = stream_at(handle);
    const std::shared_ptr<capture> ended = origin.capturing;
    set_if_wanted(result, nullptr);
    if (ended == nullptr) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    if (ended->streams.front().get() != &origin)
        ended->invalidate(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    if (ended->mode != CU_STREAM_CAPTURE_MODE_RELAXED && ended->thread != this_thread().id)
        ended->invalidate(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");

    const std::vector<bool> joined = ended->recorded.leading_to(origin.last_nodes);
    end_capture(ended);
    ended->require_valid();
    if (std::find(joined.begin(), joined.end(), false) != joined.end())
        fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that the capture forked to was not joined again");
    if (result != nullptr) *result = driver().graphs.add(std::make_shared<graph>(std::move(ended->recorded)));
}

void is_capturing(CUstream handle, CUstreamCaptureStatus* status) {
    const std::shared_ptr<capture>& under_way = stream_at(handle).capturing;
    required(status) = under_way == nullptr        ? CU_STREAM_CAPTURE_STATUS_NONE
                       : under_way->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void exchange_capture_mode(CUstreamCaptureMode* mode) {
    require_mode(required(mode));
    std::swap(*mode, this_thread().capture_mode);
}

void count_nodes(CUgraph handle, CUgraphNode* nodes, std::size_t* count) {
    if (nodes != nullptr) lacks("handles of graph nodes");
    required(count) = driver().graphs.at(handle)->nodes.size();
}

void destroy_graph(CUgraph handle) { driver().graphs.remove(handle); }

executable_graph executable_from(const graph& source) {
    return {source, std::make_shared<const std::vector<action>>(source.schedule())};
}

void instantiate(CUgraphExec* result, CUgraph handle, unsigned long long flags) {
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) lacks("launching graphs from the device");
    std::ignore = current_context();
    required(result) = driver().executable_graphs.add(
        std::make_shared<executable_graph>(executable_from(*driver().graphs.at(handle))));
}

void update(CUgraphExec handle, CUgraph source_handle, CUgraphExecUpdateResultInfo* outcome) {
    executable_graph& updated = *driver().executable_graphs.at(handle);
    const graph& source = *driver().graphs.at(source_handle);
    const auto agree_in = [&](auto member) {
        return std::ranges::equal(source.nodes, updated.source.nodes, {}, member, member);
    };
    required(outcome) = {};
    if (!agree_in(&graph_node::dependencies) || !agree_in(&graph_node::type)) {
        outcome->result = agree_in(&graph_node::dependencies) ? CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED
                                                              : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        fail(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graphs differ in their nodes or edges");
    }
    updated.order = executable_from(source).order;
}

void upload(CUgraphExec handle, CUstream stream_handle) {
    std::ignore = driver().executable_graphs.at(handle);
    std::ignore = stream_for_work(stream_handle);
}

/// Launches of one executable graph never overlap, whichever streams they are on.
void launch_graph(CUgraphExec handle, CUstream stream_handle) {
    executable_graph& launched = *driver().executable_graphs.at(handle);
    stream& on = stream_for_work(stream_handle);
    forbid_capture(on, "launching a graph into a stream");
    const auto replay = [order = launched.order](const operation& running) {
        for (const action& node : *order) node(running);
    };
    driver().queues.enqueue(on, replay, launched.last_launch);
    launched.last_launch = on.tail();
}

void destroy_executable(CUgraphExec handle) { driver().executable_graphs.remove(handle); }

}  // namespace

KILN_STREAM_ENTRY_POINT(cuStreamBeginCapture, 10010, "_v2", "_ptsz", begin_capture);
KILN_STREAM_ENTRY_POINT(cuStreamEndCapture, 10000, "", "_ptsz", finish_capture);
KILN_STREAM_ENTRY_POINT(cuStreamIsCapturing, 10000, "", "_ptsz", is_capturing);
KILN_ENTRY_POINT(cuThreadExchangeStreamCaptureMode, 10010, "", exchange_capture_mode);
KILN_ENTRY_POINT(cuGraphGetNodes, 10000, "", count_nodes);
KILN_ENTRY_POINT(cuGraphDestroy, 10000, "", destroy_graph);
KILN_ENTRY_POINT(cuGraphInstantiateWithFlags, 11040, "", instantiate);
KILN_ENTRY_POINT(cuGraphExecUpdate, 12000, "_v2", update);
KILN_STREAM_ENTRY_POINT(cuGraphUpload, 11010, "", "_ptsz", upload);
KILN_STREAM_ENTRY_POINT(cuGraphLaunch, 10000, "", "_ptsz", launch_graph);
KILN_ENTRY_POINT(cuGraphExecDestroy, 10000, "", destroy_executable);

}  // namespace kiln::simulator
