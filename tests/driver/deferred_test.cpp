#include "support/support.hpp"

#include <kiln/array/texture/texture.hpp>
#include <kiln/driver/green_context.hpp>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <stdexcept>

// The user's code that kiln calls, and the releases and errors that have to wait for a later moment.

using ints = std::vector<int>;

namespace {

int first_of(const kiln::device_memory& memory) {
    ints host(1);
    memory.subrange(0, sizeof(int)).copy_to(host);
    return host[0];
}

CUcontext context_of_driver_calls() {
    CUcontext current = nullptr;
    KILN_DRIVER(cuCtxGetCurrent)(&current);
    return current;
}

/// Holds up a stream until it is opened, or for two seconds.
struct barrier {
    void block(const kiln::stream& stream) {
        stream.call_on_host([this] {
            for (int i = 0; i < 2000 && !is_open; ++i) std::this_thread::sleep_for(std::chrono::milliseconds{1});
            has_timed_out = !is_open;
        });
    }

    std::atomic<bool> is_open = false;
    std::atomic<bool> has_timed_out = false;
};

/// Notes the context of each of its calls.
struct watching_resource : kiln::memory_resource {
    void* allocate(std::size_t bytes, CUstream /*stream*/) override {
        seen.push_back(context_of_driver_calls());
        seen.push_back(kiln::context::current().native_handle());
        CUdeviceptr address = 0;
        KILN_DRIVER(cuMemAlloc)(&address, bytes);
        return reinterpret_cast<void*>(address);
    }

    // NOLINTNEXTLINE(bugprone-exception-escape): only a driver without cuMemFree would throw
    void deallocate(void* address, std::size_t /*bytes*/, CUstream /*stream*/) noexcept override {
        seen.push_back(context_of_driver_calls());
        (void)KILN_DRIVER(cuMemFree).attempt(reinterpret_cast<CUdeviceptr>(address));
    }

    std::vector<CUcontext> seen;
};

kiln::green_context small_part() {
    return kiln::green_context{split_multiprocessors(kiln::device{}, {.size = 1}).groups[0]};
}

void fail_on(const kiln::stream& stream) {
    stream.call_on_host([] { throw std::range_error{"in the callback"}; });
}

}  // namespace

TEST_CASE("driver calls in enqueue_native and in a memory_resource run in the memory's context", "[driver]") {
    const auto resource = std::make_shared<watching_resource>();
    CUcontext handle = nullptr;
    {
        const kiln::context own = kiln::context::create();
        handle = own.native_handle();
        set_memory_resource(resource, own);
        const kiln::device_memory memory{own, 4};
        memory.fill(2);
        const auto queue = [&](CUstream on) {
            CHECK(context_of_driver_calls() == handle);
            KILN_DRIVER(cuMemsetD32Async)(memory.native_handle(), 3, 1, on);
        };
        kiln::enqueue_native(queue, memory);
        CHECK(first_of(memory) == 3);
        CHECK(kiln::context::current() != own);
        memory.fill(4);  // so that the block comes back as the context ends
    }
    CHECK(resource->seen == std::vector<CUcontext>(3, handle));
}

TEST_CASE("what enqueue_native's function queued before it threw stays in order", "[driver]") {
    const test::delay delay;
    const kiln::device_memory memory{4};
    const kiln::stream side = GENERATE(false, true) ? kiln::stream::per_thread() : kiln::stream{};
    kiln::context::current().synchronize();
    const kiln::stream_scope outer{kiln::stream{}};
    {
        const kiln::stream_scope on{side};
        delay();
        const auto queue = [&](CUstream stream) {
            KILN_DRIVER(cuMemsetD32Async)(memory.native_handle(), 3, 1, stream);
            throw std::range_error{"the second call"};
        };
        CHECK_ERROR(kiln::enqueue_native(queue, memory), std::range_error, "the second call");
    }
    CHECK(first_of(memory) == 3);
}

TEST_CASE("enqueue_native owns each kind of operand, and refuses what its work cannot use", "[driver]") {
    const auto nothing = [](CUstream) {};
    std::vector<kiln::detail::weak_ptr<const void>> operands;
    std::optional<kiln::graph> holder;
    {
        const kiln::cuda_array<float> sampled{kiln::shape{4, 4}};
        const kiln::cuda_array<float> plain{kiln::shape{4, 4}};
        const kiln::texture texture{sampled};
        const kiln::surface surface{sampled};
        const kiln::pinned_memory pinned{4};
        operands = {state_of(texture), state_of(surface), state_of(plain)->storage, state_of(pinned)};
        holder = kiln::capture([&] { kiln::enqueue_native(nothing, texture, surface, plain, pinned); });
    }
    for (const auto& each : operands) CHECK_FALSE(each.expired());
    holder.reset();
    for (const auto& each : operands) CHECK(each.expired());

    ints host(1);
    const kiln::device_memory here{4};
    const kiln::device_memory there{kiln::context::create(), 4};
    CHECK_ERROR(kiln::enqueue_native(nothing, here, kiln::out(host)), kiln::argument_error, "operand 2 is host data");
    CHECK_ERROR(kiln::enqueue_native(nothing, here, there), kiln::argument_error, "operand 2 is in another context");
}

TEST_CASE("an operation that drops a green context's last stream does not wait for it",
          "[driver][green][unsanitized]") {
    const kiln::device_memory memory{4};
    memory.fill(0);
    barrier held;
    CUgreenCtx handle = nullptr;
    {
        const kiln::green_context part = small_part();
        handle = part.native_handle();
        const kiln::stream_scope on{part.create_stream()};
        memory.fill(1);
        held.block(kiln::stream::current());
    }
    memory.fill(2);
    held.is_open = true;
    const auto exists = [&] {
        CUdevResource all{};
        return KILN_DRIVER(cuGreenCtxGetDevResource).attempt(handle, &all, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS;
    };
    CHECK(exists());
    kiln::context::current().synchronize();
    CHECK_FALSE(held.has_timed_out);
    CHECK(first_of(memory) == 2);
    if (test::is_simulated()) CHECK_FALSE(exists());  // a real driver may not be given a dead handle
}

TEST_CASE("an operation that drops the last owner of another context does not wait for it", "[driver]") {
    const kiln::device_memory memory{4};
    memory.fill(0);
    barrier held;
    kiln::detail::weak_ptr<const void> state;
    {
        const kiln::context other = kiln::context::create();
        state = state_of(other);
        const kiln::device_memory copy{other, 4};
        copy.copy_from(memory);
        held.block(kiln::stream::current(other));
    }
    CHECK_FALSE(state.expired());
    memory.fill(2);
    held.is_open = true;
    CHECK(first_of(memory) == 2);
    CHECK_FALSE(held.has_timed_out);
    CHECK(state.expired());
}

TEST_CASE("a callback that holds memory does not keep its context alive", "[driver]") {
    const bool is_captured = GENERATE(false, true);
    kiln::detail::weak_ptr<const void> state;
    {
        const kiln::context own = kiln::context::create();
        state = state_of(own);
        const kiln::stream stream{own};
        const kiln::stream_scope on{stream};
        const auto queue = [&] { stream.call_on_host([memory = kiln::device_memory{4}] {}); };
        is_captured ? kiln::capture(queue).launch() : queue();
        KILN_DRIVER(cuStreamSynchronize)(stream.native_handle());  // kiln makes no wait in this context
    }
    kiln::context::current().synchronize();
    CHECK(state.expired());
}

TEST_CASE("a host read destroys the callbacks before it", "[driver]") {
    const kiln::stream stream = GENERATE(false, true) ? kiln::stream::per_thread() : kiln::stream{};
    const kiln::stream_scope on{stream};
    const kiln::device_memory small{4};
    small.fill(1);
    const std::uint64_t before = kiln::statistics().bytes_in_use;
    stream.call_on_host([memory = kiln::device_memory{1 << 20}] {});
    CHECK(first_of(small) == 1);
    CHECK(kiln::statistics().bytes_in_use <= before);
}

TEST_CASE("an operation that drops a range check runs no destructor of the user's under its lock", "[driver]") {
    const auto source = kiln::arange<int>(4);
    auto x = kiln::zeros<int>(4);
    const auto gather = [&] { x = take(source, source); };
    GENERATE(false, true) ? kiln::capture(gather).launch() : gather();
    std::optional<bool> was_free;
    const auto probe = [&](void* /*nothing*/) {
        std::thread{[&] {
            was_free = std::unique_lock{any_view_of(x).memory->uses.mutex, std::try_to_lock}.owns_lock();
        }}.join();
    };
    kiln::stream::current().call_on_host([witness = std::shared_ptr<void>{nullptr, probe}] {});
    KILN_DRIVER(cuCtxSynchronize)();
    x = 0;
    kiln::context::current().synchronize();
    CHECK(was_free == true);
}

TEST_CASE("what a callback drops is released by the next wait", "[driver]") {
    const kiln::stream stream;
    const kiln::stream_scope on{stream};
    stream.context().synchronize();
    const std::size_t used = kiln::memory_pool{}.statistics().used;
    ints host(1024);
    std::optional pinned = kiln::pinned_memory::pin(host);
    std::optional array = kiln::empty<int>(1 << 18);
    stream.call_on_host([&] {
        pinned.reset();
        array.reset();
    });
    stream.synchronize();
    unsigned flags = 0;
    CHECK(KILN_DRIVER(cuMemHostGetFlags).attempt(&flags, host.data()) != CUDA_SUCCESS);
    CHECK_NOTHROW(kiln::pinned_memory::pin(host));
    stream.context().synchronize();
    CHECK(kiln::memory_pool{}.statistics().used <= used);
}

TEST_CASE("a callback's exception reaches the waits for its own stream, and no others", "[driver][green]") {
    const kiln::context context = kiln::context::current();
    SECTION("each thread has its own default stream") {
        std::thread{[] {
            fail_on(kiln::stream::per_thread());
            kiln::stream::per_thread().record().synchronize();
        }}.join();
        CHECK_NOTHROW(kiln::stream::per_thread().synchronize());
        fail_on(kiln::stream::per_thread());
        CHECK_THROWS_AS(kiln::stream::per_thread().synchronize(), std::range_error);
        CHECK_THROWS_AS(context.synchronize(), std::range_error);
    }
    SECTION("a new stream may get a dead one's handle") {
        {
            const kiln::stream dead;
            fail_on(dead);
            dead.record().synchronize();
        }
        for (int i = 0; i < 4; ++i) CHECK_NOTHROW(kiln::stream{}.synchronize());
        CHECK_THROWS_AS(context.synchronize(), std::range_error);
    }
    SECTION("a green context, and memory that the host reads in place") {
        const kiln::green_context part = small_part();
        const kiln::stream stream = part.create_stream();
        const kiln::stream_scope on{stream};
        fail_on(stream);
        stream.record().synchronize();
        CHECK_NOTHROW(small_part().synchronize());
        CHECK_THROWS_AS(part.synchronize(), std::range_error);

        const kiln::pinned_memory pinned{4};
        const kiln::device_memory memory{4};
        memory.fill(5);
        fail_on(stream);
        memory.copy_to(pinned);
        CHECK_THROWS_AS(pinned.span<int>(), std::range_error);
        CHECK(pinned.span<int>()[0] == 5);
    }
    CHECK_NOTHROW(context.synchronize());
}
