#pragma once

#include <kiln/driver/enqueue.hpp>

#include <atomic>
#include <exception>
#include <memory>
#include <utility>

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuLaunchHostFunc, 10000);  // NOLINT(readability-identifier-naming)
}  // namespace api

/// A function that the driver calls in stream order. As a resource it outlives its calls, and is destroyed on a thread
/// of the program's: its destructor may need the driver, which the driver's own thread must not call.
class host_call : public tracked_resource {
public:
    template <class Function>
    host_call(const context_ptr& in, Function function)
        : tracked_resource{in}, target_{new target_for<Function>{in->failed_callbacks, std::move(function)}} {}
    ~host_call() {
        release_when_idle(*this, [](void* done) { delete static_cast<target*>(done); }, target_);
    }

    /// Names the stream that is told of an exception.
    void report_to(const stream_state& stream) noexcept { target_->stream = stream.handle; }

    void queue(const stream_ptr& stream) {
        report_to(*stream);
        if (recorder* const capture = active_recorder()) capture->expect_host_call(*this);
        enqueue(stream, access{this, true}, [&](CUstream on) { api::cuLaunchHostFunc(on, enter, target_); });
    }

private:
    struct target : immovable {
        explicit target(callback_failures& of_context) noexcept : failures{of_context} {}
        virtual ~target() = default;
        virtual void call() = 0;

        callback_failures& failures;
        std::atomic<CUstream> stream = nullptr;
    };

    template <class Function>
    struct target_for final : target {
        target_for(callback_failures& of_context, Function given) : target{of_context}, function{std::move(given)} {}
        void call() override { function(); }

        Function function;
    };

    static void CUDA_CB enter(void* data) noexcept {
        static constexpr diversion refusal{nullptr, "in a host callback, which the device is waiting for"};
        const diversion_scope no_work{&refusal};
        target& called = *static_cast<target*>(data);
        try {
            called.call();
        } catch (...) {
            called.failures.add(called.stream, std::current_exception());
        }
    }

    target* target_;
};

}  // namespace kiln::detail
