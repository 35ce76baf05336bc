#include "api/entry_point.hpp"

// Streams and events.

namespace kiln::simulator {
namespace {

constexpr int greatest_priority = -5;

void get_priority_range(int* least, int* greatest) {
    std::ignore = current_context();
    set_if_wanted(least, 0);
    set_if_wanted(greatest, greatest_priority);
}

void create_with_priority(CUstream* handle, unsigned flags, int priority) {
    require_flags(flags, CU_STREAM_NON_BLOCKING);
    auto created =
        std::make_shared<stream>(current_context(), flags != 0 ? stream_kind::non_blocking : stream_kind::blocking);
    created->priority = std::clamp(priority, greatest_priority, 0);
    required(handle) = driver().streams.add(std::move(created));
}

void create_stream(CUstream* handle, unsigned flags) { create_with_priority(handle, flags, 0); }

void destroy_stream(CUstream handle) {
    const std::shared_ptr<stream> destroyed = driver().streams.remove(handle);
    const std::shared_ptr<capture> under_way = destroyed->capturing;
    if (under_way != nullptr && under_way->streams.front() == destroyed) end_capture(under_way);
}

void get_context(CUstream handle, CUcontext* owner) { required(owner) = stream_at(handle).owner->handle; }
void get_priority(CUstream handle, int* priority) { required(priority) = stream_at(handle).priority; }

void get_stream_flags(CUstream handle, unsigned* flags) {
    required(flags) = stream_at(handle).kind == stream_kind::non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
}

CUresult answer_query(const prerequisites& work, poll_counter& polls, const context& owner) {
    const bool has_finished = driver().queues.poll(work, polls);
    owner.require_healthy();
    return has_finished ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult query_stream(CUstream handle) {
    stream& queried = stream_at(handle);
    forbid_capture(queried, "querying a stream");
    return answer_query(work_awaited_with(queried), queried.polls, *queried.owner);
}

void synchronize_stream(CUstream handle) { synchronize(stream_at(handle)); }

void launch_host_function(CUstream handle, CUhostFn callback, void* data) {
    if (callback == nullptr) fail(CUDA_ERROR_INVALID_VALUE, "the host function is null");
    submit(stream_for_work(handle), CU_GRAPH_NODE_TYPE_HOST,
           [=](const operation&) { run_host_function([=] { callback(data); }); });
}

void create_event(CUevent* handle, unsigned flags) {
    require_flags(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS);
    const event created{.owner = current_context(),
                        .is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0,
                        .is_shared = (flags & CU_EVENT_INTERPROCESS) != 0};
    if (created.is_shared && created.is_timed) fail(CUDA_ERROR_INVALID_VALUE, "an interprocess event cannot be timed");
    required(handle) = driver().events.add(std::make_shared<event>(created));
}

void destroy_event(CUevent handle) { driver().events.remove(handle); }

void record(CUevent handle, CUstream stream_handle) {
    event& recorded = *driver().events.at(handle);
    stream& on = stream_for_work(stream_handle);
    if (recorded.owner != on.owner)
        fail(CUDA_ERROR_INVALID_HANDLE, "the event and the stream are of different contexts");
    event fresh = recorded.unrecorded();
    if (on.capturing != nullptr) {
        on.capturing->require_valid();
        fresh.captured_in = on.capturing;
        fresh.nodes = on.last_nodes;
    } else {
        fresh.milliseconds = std::make_shared<double>();
        submit(on, CU_GRAPH_NODE_TYPE_EVENT_RECORD, reading_clock(fresh.milliseconds));
        fresh.work = on.tail();
        if (fresh.is_shared) driver().queues.finish(fresh.work);
    }
    recorded = std::move(fresh);
}

void record_with_flags(CUevent handle, CUstream stream_handle, unsigned flags) {
    if (flags != CU_EVENT_RECORD_DEFAULT) lacks("external event nodes");
    record(handle, stream_handle);
}

[[maybe_unused]] void record_context(CUcontext context_handle, CUevent handle) {
    event& recorded = *driver().events.at(handle);
    if (recorded.owner != driver().contexts.at(context_handle))
        fail(CUDA_ERROR_INVALID_HANDLE, "the event is of another context");
    forbid_capture(*recorded.owner);
    recorded = recorded.unrecorded();
    recorded.milliseconds = std::make_shared<double>();
    recorded.work = driver().queues.work_of(*recorded.owner);
}

/// Waiting for a captured event draws the stream into that capture.
void join_capture(stream& joining, const event& awaited) {
    capture& joined = *awaited.captured_in;
    if (joined.streams.empty()) fail(CUDA_ERROR_INVALID_VALUE, "the event was recorded in a capture that has ended");
    joined.require_valid();
    if (joining.kind == stream_kind::legacy)
        joined.invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
    if (joining.capturing == nullptr) {
        joining.capturing = awaited.captured_in;
        joined.streams.push_back(joining.shared_from_this());
    } else if (joining.capturing != awaited.captured_in) {
        joining.capturing->invalidate(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
    }
    for (const std::size_t node : awaited.nodes) {
        if (std::ranges::count(joining.last_nodes, node) == 0) joining.last_nodes.push_back(node);
    }
}

void wait_for_event(CUstream stream_handle, CUevent handle, unsigned flags) {
    if (flags != CU_EVENT_WAIT_DEFAULT) lacks("external event nodes");
    stream& waiting = stream_for_work(stream_handle);
    const event& awaited = *driver().events.at(handle);
    if (awaited.captured_in != nullptr) {
        join_capture(waiting, awaited);
        return;
    }
    if (awaited.milliseconds == nullptr) return;
    if (waiting.capturing != nullptr)
        waiting.capturing->invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                                      "the event was recorded outside the capture");
    forbid_capture(waiting, "waiting for an event");
    driver().queues.enqueue(waiting, {}, awaited.work);
}

event& event_for_host(CUevent handle) {
    event& found = *driver().events.at(handle);
    if (found.captured_in != nullptr)
        found.captured_in->invalidate(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
    return found;
}

CUresult query_event(CUevent handle) {
    event& queried = event_for_host(handle);
    forbid_unsafe_call_during_capture();
    return answer_query(queried.work, queried.polls, *queried.owner);
}

void synchronize_event(CUevent handle) {
    const event& awaited = event_for_host(handle);
    forbid_unsafe_call_during_capture();
    wait_for(awaited.work, *awaited.owner);
}

CUresult get_elapsed_time(float* milliseconds, CUevent start_handle, CUevent end_handle) {
    event& start = event_for_host(start_handle);
    event& end = event_for_host(end_handle);
    for (const event* each : {&start, &end}) {
        if (!each->is_timed) fail(CUDA_ERROR_INVALID_HANDLE, "an event was created with timing disabled");
        if (each->milliseconds == nullptr) fail(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded");
    }
    if (start.owner != end.owner) fail(CUDA_ERROR_INVALID_HANDLE, "the events are of different contexts");
    prerequisites both = start.work;
    both.add(end.work);
    const CUresult answer = answer_query(both, end.polls, *end.owner);
    if (answer == CUDA_SUCCESS) required(milliseconds) = static_cast<float>(*end.milliseconds - *start.milliseconds);
    return answer;
}

}  // namespace

KILN_ENTRY_POINT(cuCtxGetStreamPriorityRange, 5050, "", get_priority_range);
KILN_ENTRY_POINT(cuStreamCreate, 2000, "", create_stream);
KILN_ENTRY_POINT(cuStreamCreateWithPriority, 5050, "", create_with_priority);
KILN_ENTRY_POINT(cuStreamDestroy, 4000, "_v2", destroy_stream);
KILN_STREAM_ENTRY_POINT(cuStreamGetCtx, 9020, "", "_ptsz", get_context);
KILN_STREAM_ENTRY_POINT(cuStreamGetPriority, 5050, "", "_ptsz", get_priority);
KILN_STREAM_ENTRY_POINT(cuStreamGetFlags, 5050, "", "_ptsz", get_stream_flags);
KILN_STREAM_ENTRY_POINT(cuStreamQuery, 2000, "", "_ptsz", query_stream);
KILN_STREAM_ENTRY_POINT(cuStreamSynchronize, 2000, "", "_ptsz", synchronize_stream);
KILN_STREAM_ENTRY_POINT(cuStreamWaitEvent, 3020, "", "_ptsz", wait_for_event);
KILN_STREAM_ENTRY_POINT(cuLaunchHostFunc, 10000, "", "_ptsz", launch_host_function);

KILN_ENTRY_POINT(cuEventCreate, 2000, "", create_event);
KILN_ENTRY_POINT(cuEventDestroy, 4000, "_v2", destroy_event);
KILN_STREAM_ENTRY_POINT(cuEventRecord, 2000, "", "_ptsz", record);
KILN_STREAM_ENTRY_POINT(cuEventRecordWithFlags, 11010, "", "_ptsz", record_with_flags);
KILN_ENTRY_POINT(cuEventQuery, 2000, "", query_event);
KILN_ENTRY_POINT(cuEventSynchronize, 2000, "", synchronize_event);
KILN_ENTRY_POINT(cuEventElapsedTime, 2000, "", get_elapsed_time);
#if CUDA_VERSION >= 12050
KILN_ENTRY_POINT(cuCtxRecordEvent, 12050, "", record_context);
#endif
#if CUDA_VERSION >= 12080
KILN_ENTRY_POINT(cuEventElapsedTime, 12080, "_v2", get_elapsed_time);
#endif

}  // namespace kiln::simulator
