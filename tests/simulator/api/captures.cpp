#include "api/entry_point.hpp"

#include <numeric>

// Stream capture. A captured node holds the very action that a stream would have queued.

namespace kiln::simulator {
namespace {

void require_mode(CUstreamCaptureMode mode) {
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED) fail(CUDA_ERROR_INVALID_VALUE, "there is no such capture mode");
}

stream& stream_to_capture(CUstream handle, CUstreamCaptureMode mode) {
    require_mode(mode);
    stream& origin = stream_for_work(handle);
    if (origin.kind == stream_kind::legacy)
        fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (origin.capturing != nullptr) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
    return origin;
}

void begin_capture_to(CUstream handle, CUgraph into, const CUgraphNode* after, const CUgraphEdgeData* edges,
                      std::size_t count, CUstreamCaptureMode mode) {
    if (edges != nullptr) lacks("data on the edges of graphs");
    stream& origin = stream_to_capture(handle, mode);
    const std::shared_ptr<graph>& recorded = driver().graphs.at(into);
    origin.last_nodes = positions_in(*recorded, after, count);
    origin.capturing =
        std::make_shared<capture>(capture{mode, this_thread().id, {origin.shared_from_this()}, recorded, into});
    origin.capturing->excused.resize(recorded->nodes.size());
    std::iota(origin.capturing->excused.begin(), origin.capturing->excused.end(), 0);
    driver().captures.push_back(origin.capturing);
}

void begin_capture(CUstream handle, CUstreamCaptureMode mode) {
    std::ignore = stream_to_capture(handle, mode);
    begin_capture_to(handle, driver().graphs.add(std::make_shared<graph>()), nullptr, nullptr, 0, mode);
}

/// A capture that fails takes its graph with it, also one that the program made.
void finish_capture(CUstream handle, CUgraph* result) {
    stream& origin = stream_at(handle);
    const std::shared_ptr<capture> ended = origin.capturing;
    set_if_wanted(result, nullptr);
    if (ended == nullptr) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    if (ended->streams.front().get() != &origin)
        ended->invalidate(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
    if (ended->mode != CU_STREAM_CAPTURE_MODE_RELAXED && ended->thread != this_thread().id)
        ended->invalidate(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");

    ended->excused.insert(ended->excused.end(), origin.last_nodes.begin(), origin.last_nodes.end());
    const std::vector<bool> joined = ended->recorded->leading_to(ended->excused);
    const bool is_joined = std::find(joined.begin(), joined.end(), false) == joined.end();
    end_capture(ended);
    if (ended->is_invalidated || !is_joined) destroy_graph(ended->handle);
    ended->require_valid();
    if (!is_joined)
        fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that the capture forked to was not joined again");
    set_if_wanted(result, ended->handle);
}

void is_capturing(CUstream handle, CUstreamCaptureStatus* status) {
    const std::shared_ptr<capture>& under_way = stream_at(handle).capturing;
    required(status) = under_way == nullptr        ? CU_STREAM_CAPTURE_STATUS_NONE
                       : under_way->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void get_capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* recorded,
                      const CUgraphNode** last, const CUgraphEdgeData** edges, std::size_t* count) {
    if (edges != nullptr) lacks("data on the edges of graphs");
    is_capturing(handle, status);
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    const stream& asked = stream_at(handle);
    capture& under_way = *asked.capturing;
    under_way.reported.clear();
    for (const std::size_t node : asked.last_nodes) under_way.reported.push_back(handle_of(under_way.recorded, node));
    set_if_wanted(id, reinterpret_cast<word>(under_way.handle));
    set_if_wanted(recorded, under_way.handle);
    set_if_wanted(last, under_way.reported.data());
    set_if_wanted(count, under_way.reported.size());
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the driver's
void update_capture_dependencies(CUstream handle, CUgraphNode* nodes, const CUgraphEdgeData* edges, std::size_t count,
                                 unsigned flags) {
    if (edges != nullptr) lacks("data on the edges of graphs");
    require_flags(flags, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    stream& on = stream_at(handle);
    if (on.capturing == nullptr) fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
    on.capturing->require_valid();
    const std::vector<std::size_t> given = positions_in(*on.capturing->recorded, nodes, count);
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
        for (const std::size_t node : std::exchange(on.last_nodes, {})) on.capturing->excused.push_back(node);
    }
    for (const std::size_t node : given) {
        if (std::ranges::count(on.last_nodes, node) == 0) on.last_nodes.push_back(node);
    }
}

void exchange_capture_mode(CUstreamCaptureMode* mode) {
    require_mode(required(mode));
    std::swap(*mode, this_thread().capture_mode);
}

}  // namespace

KILN_STREAM_ENTRY_POINT(cuStreamBeginCapture, 10010, "_v2", "_ptsz", begin_capture);
KILN_STREAM_ENTRY_POINT(cuStreamBeginCaptureToGraph, 12030, "", "_ptsz", begin_capture_to);
KILN_STREAM_ENTRY_POINT(cuStreamEndCapture, 10000, "", "_ptsz", finish_capture);
KILN_STREAM_ENTRY_POINT(cuStreamIsCapturing, 10000, "", "_ptsz", is_capturing);
KILN_STREAM_ENTRY_POINT(cuStreamGetCaptureInfo, 12030, "_v3", "_ptsz", get_capture_info);
KILN_STREAM_ENTRY_POINT(cuStreamUpdateCaptureDependencies, 12030, "_v2", "_ptsz", update_capture_dependencies);
KILN_ENTRY_POINT(cuThreadExchangeStreamCaptureMode, 10010, "", exchange_capture_mode);

}  // namespace kiln::simulator
