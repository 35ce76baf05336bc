#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/driver/detail/checks/callback_checks.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>

#include <cstddef>
#include <exception>
#include <mutex>
#include <utility>

// Host callbacks, and how long they live.

namespace kiln::detail {
namespace api {
KILN_ENTRY_POINT(cuLaunchHostFunc, 10000);
}  // namespace api

/// A function that the driver calls in stream order, once or at each launch of a graph.
///
/// The function may hold objects of the context, so it cannot wait for its end among the context's retired resources,
/// where each would keep the other alive. Whichever comes last, this object's end or a call's, lets it go.
class host_call : public tracked_resource {
public:
    template <class Function>
    host_call(const context_ptr& in, Function function)
        : tracked_resource{in}, target_{new target{in->failed_callbacks, make_owned<Function>(std::move(function)),
                                                   [](void* held) { (*static_cast<Function*>(held))(); }}} {}
    ~host_call() {
        target_->abandon();
        release_when_idle(*this, [](void* done) { delete static_cast<target*>(done); }, target_);
    }

    /// Comes before each call is queued, and names the stream that is told of an exception.
    void expect_call_on(const stream_state& stream) { target_->expect(id_of(stream)); }

    KILN_BOUNDARY void queue(const stream_ptr& stream) {
        recorder* const capture = active_recorder();
        capture != nullptr ? capture->expect_host_call(*this) : expect_call_on(*stream);
        enqueue(stream, access{this, true}, [&](CUstream on) { api::cuLaunchHostFunc(on, enter, target_); });
    }

    /// Comes after a user's callback has been queued. It may read what the stream has written to host memory, and so
    /// throws what the work behind that finds wrong.
    [[KILN_COLD]] static void report_checks(const stream_ptr& stream) {
        if (recorder::current() != nullptr) return;  // each launch does it
        auto checks = callback_checks::instance().take(*stream);
        if (checks.empty()) return;
        make_owned<host_call>(stream->context->shared_from_this(), [checks = std::move(checks)] {
            for (const auto& check : checks) {
                if (check->has_visibly_failed()) check->report();
            }
        })->queue(stream);
    }

private:
    /// What the driver points to. It has the function to the end only if an expected call never comes.
    class target : immovable {
    public:
        target(callback_failures& failures, shared_ptr<void> function, void (*invoke)(void*)) noexcept
            : failures_{failures}, invoke_{invoke}, function_{std::move(function)} {}

        void expect(const stream_id& stream) {
            const std::lock_guard lock{mutex_};
            stream_ = stream;
            ++expected_;
        }

        void abandon() noexcept {
            shared_ptr<void> function;  // ends after the lock
            const std::lock_guard lock{mutex_};
            is_abandoned_ = true;
            if (expected_ == 0) function.swap(function_);
        }

        void call() noexcept {
            std::unique_lock lock{mutex_};
            const shared_ptr<void> function = function_;
            const stream_id stream = stream_;
            if (expected_ > 0) --expected_;  // a launch through a graph's native handle is not expected
            if (expected_ == 0 && is_abandoned_) function_.reset();
            lock.unlock();
            try {
                if (function != nullptr) invoke_(function.get());
            } catch (...) {
                failures_.add(stream, std::current_exception());
            }
        }

    private:
        callback_failures& failures_;
        void (*invoke_)(void*);
        std::mutex mutex_;  // for the rest
        shared_ptr<void> function_;
        stream_id stream_ = {CU_STREAM_LEGACY};
        std::size_t expected_ = 0;
        bool is_abandoned_ = false;
    };

    static void CUDA_CB enter(void* data) noexcept {
        static constexpr diversion refusal{nullptr, "in a host callback, which the device is waiting for", true};
        const diversion_scope no_work{&refusal};
        static_cast<target*>(data)->call();
    }

    target* target_;
};

}  // namespace kiln::detail
