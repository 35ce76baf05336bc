#include "fixture.hpp"

#include <thread>

// When queued work runs: streams, events and graphs.

namespace simulator_test {
namespace {

struct two_streams : gpu {
    /// Queues `source = 1` on one stream and `result = source` on another, optionally ordered.
    void produce_and_consume(CUstream first, CUstream second, bool with_event) const {
        ok(cuMemsetD32Async(source, 1, 1, first));
        if (with_event) ok(cuStreamWaitEvent(second, record(first), 0));
        ok(cuMemcpyDtoDAsync(result, source, 4, second));
    }

    CUstream producer = make_stream();
    CUstream consumer = make_stream();
    CUdeviceptr source = upload<unsigned>({0});
    CUdeviceptr result = allocate(4);
};

CUgraphExec end_and_instantiate(CUstream origin) {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    ok(cuStreamEndCapture(origin, &graph));
    ok(cuGraphInstantiate(&executable, graph, 0));
    ok(cuGraphDestroy(graph));
    return executable;
}

}  // namespace

TEST_CASE_METHOD(two_streams, "a missing dependency gives the wrong result, however the host waits") {
    produce_and_consume(producer, consumer, false);
    SECTION("for the stream") { ok(cuStreamSynchronize(consumer)); }
    SECTION("for the context") { ok(cuCtxSynchronize()); }
    SECTION("for a third stream that follows both") {
        ok(cuStreamWaitEvent(nullptr, record(consumer), 0));
        ok(cuStreamWaitEvent(nullptr, record(producer), 0));
    }
    SECTION("after a look at the producer") {
        CHECK(cuStreamQuery(producer) == CUDA_ERROR_NOT_READY);
        CHECK(cuEventQuery(record(producer)) == CUDA_ERROR_NOT_READY);
        ok(cuStreamSynchronize(consumer));
    }
    CHECK(peek(result) == 0);
}

TEST_CASE_METHOD(two_streams, "an event orders streams, and no more runs than it covers") {
    produce_and_consume(producer, consumer, true);
    ok(cuMemsetD32Async(source, 2, 1, producer));
    ok(cuStreamSynchronize(consumer));
    CHECK(peek(result) == 1);
    CHECK(peek(source) == 1);
}

TEST_CASE_METHOD(two_streams, "the legacy stream is ordered against blocking streams only") {
    unsigned expected = 1;
    SECTION("after a blocking stream") { produce_and_consume(make_stream(CU_STREAM_DEFAULT), nullptr, false); }
    SECTION("before the per-thread stream") { produce_and_consume(nullptr, CU_STREAM_PER_THREAD, false); }
    SECTION("not after a non-blocking stream") {
        produce_and_consume(producer, nullptr, false);
        expected = 0;
    }
    CHECK(peek(result) == expected);
}

TEST_CASE_METHOD(two_streams, "each thread has its own context stack and per-thread stream") {
    CUresult without_context = CUDA_SUCCESS;
    std::thread{[&] {
        without_context = cuCtxSynchronize();
        cuCtxPushCurrent(context);
        cuMemsetD32Async(source, 1, 1, CU_STREAM_PER_THREAD);
    }}.join();
    CHECK(without_context == CUDA_ERROR_INVALID_CONTEXT);
    CHECK(cuStreamQuery(CU_STREAM_PER_THREAD) == CUDA_SUCCESS);
    CHECK(peek(source) == 1);
}

TEST_CASE_METHOD(two_streams, "a polling loop ends, even one that queues other work") {
    ok(cuMemsetD32Async(source, 1, 1, producer));
    SECTION("on a stream") {
        while (cuStreamQuery(producer) == CUDA_ERROR_NOT_READY) {
        }
    }
    SECTION("on an event") {
        CUevent done = record(producer);
        while (cuEventQuery(done) == CUDA_ERROR_NOT_READY) ok(cuMemsetD32Async(result, 0, 1, consumer));
    }
    CHECK(peek(source) == 1);
}

TEST_CASE_METHOD(two_streams, "work outlives its stream and its event, and crosses contexts") {
    ok(cuMemsetD32Async(source, 1, 1, producer));
    CUevent done = record(producer);
    ok(cuStreamDestroy(producer));
    const gpu other{1};
    const CUdeviceptr there = allocate(4);
    ok(cuStreamWaitEvent(nullptr, done, 0));
    ok(cuEventDestroy(done));
    ok(cuMemcpyPeerAsync(there, other.context, source, context, 4, nullptr));
    CHECK(peek(there) == 1);
}

TEST_CASE_METHOD(two_streams, "a pinned copy is deferred, and a pageable one takes the bytes at once") {
    void* memory = nullptr;
    ok(cuMemHostAlloc(&memory, 4, 0));
    unsigned& pinned = *static_cast<unsigned*>(memory);
    unsigned pageable = pinned = 1;
    ok(cuMemcpyHtoDAsync(source, &pinned, 4, producer));
    ok(cuMemcpyHtoDAsync(result, &pageable, 4, producer));
    pinned = pageable = 2;
    ok(cuMemcpyDtoHAsync(&pageable, result, 4, producer));
    CHECK(pageable == 1);
    CHECK(peek(source) == 2);
    ok(cuMemcpyDtoHAsync(&pinned, result, 4, producer));
    CHECK(pinned == 2);
    ok(cuStreamSynchronize(producer));
    CHECK(pinned == 1);
}

TEST_CASE_METHOD(two_streams, "a host function runs in stream order, and may not call the driver") {
    CUresult inside = CUDA_SUCCESS;
    ok(cuLaunchHostFunc(producer, [](void* code) { *static_cast<CUresult*>(code) = cuCtxSynchronize(); }, &inside));
    CHECK(inside == CUDA_SUCCESS);
    ok(cuStreamSynchronize(producer));
    CHECK(inside == CUDA_ERROR_NOT_PERMITTED);
}

TEST_CASE_METHOD(two_streams, "elapsed time needs two timed events that have happened") {
    CUevent start = record(producer), end = record(producer), unrecorded = nullptr;
    ok(cuEventCreate(&unrecorded, 0));
    float milliseconds = -1;
    CHECK(cuEventElapsedTime(&milliseconds, start, end) == CUDA_ERROR_NOT_READY);
    CHECK(cuEventElapsedTime(&milliseconds, start, unrecorded) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuEventElapsedTime(&milliseconds, start, record(producer, CU_EVENT_DISABLE_TIMING)) ==
          CUDA_ERROR_INVALID_HANDLE);
    ok(cuEventSynchronize(end));
    ok(cuEventElapsedTime(&milliseconds, start, end));
    CHECK(milliseconds >= 0);
}

TEST_CASE_METHOD(two_streams, "a capture runs nothing, and each replay runs all of it", "[conformance]") {
    load(R"(extern "C" __global__ void add(unsigned* to, unsigned amount) { *to += amount; })");
    ok(cuStreamBeginCapture(producer, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch("add", {.stream = producer}, source, 5);
    ok(cuStreamWaitEvent(consumer, record(producer), 0));
    ok(cuMemcpyDtoDAsync(result, source, 4, consumer));
    ok(cuStreamWaitEvent(producer, record(consumer), 0));
    CUgraphExec replay = end_and_instantiate(producer);
    ok(cuCtxSynchronize());
    CHECK(peek(source) == 0);
    for (CUstream on : {producer, consumer, producer}) ok(cuGraphLaunch(replay, on));
    ok(cuGraphExecDestroy(replay));
    ok(cuStreamSynchronize(producer));
    CHECK(peek(result) == 15);
}

TEST_CASE_METHOD(two_streams, "a missing edge in a graph gives the wrong result") {
    ok(cuStreamBeginCapture(producer, CU_STREAM_CAPTURE_MODE_RELAXED));
    ok(cuStreamWaitEvent(consumer, record(producer), 0));
    produce_and_consume(producer, consumer, false);
    ok(cuStreamWaitEvent(producer, record(consumer), 0));
    ok(cuGraphLaunch(end_and_instantiate(producer), nullptr));
    CHECK(peek(result) == 0);
}

TEST_CASE_METHOD(two_streams, "an illegal call spoils a capture and leaves the stream usable", "[conformance]") {
    CUevent outside = record(consumer);
    CHECK(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    ok(cuStreamBeginCapture(producer, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUresult at_end = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    SECTION("waiting") { CHECK(cuStreamSynchronize(producer) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }
    SECTION("allocating") { CHECK(cuMemAlloc(&result, 4) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED); }
    SECTION("depending on the outside") {
        CHECK(cuStreamWaitEvent(producer, outside, 0) == CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    SECTION("not joining a fork") {
        produce_and_consume(producer, consumer, true);
        at_end = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    }
    CUgraph graph = nullptr;
    CHECK(cuStreamEndCapture(producer, &graph) == at_end);
    CHECK(cuStreamSynchronize(producer) == CUDA_SUCCESS);
}

}  // namespace simulator_test
