#pragma once

#include <cuda.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

namespace kiln::detail {

/// What the host callbacks of a context have thrown: the first exception on each stream, until the host waits for it.
class callback_failures {
public:
    [[gnu::cold]] void add(CUstream stream, std::exception_ptr error) {
        const std::lock_guard lock{mutex_};
        for (const failure& each : failures_) {
            if (each.stream == stream) return;
        }
        failures_.push_back({stream, std::move(error)});
        has_any_ = true;
    }

    /// Throws, once, the exception of `stream`, or with null the oldest of all.
    void rethrow(CUstream stream = nullptr) {
        if (has_any_.load(std::memory_order_acquire)) rethrow_first(stream);
    }

private:
    struct failure {
        CUstream stream;
        std::exception_ptr error;
    };

    [[gnu::cold, gnu::noinline]] void rethrow_first(CUstream stream) {
        const std::lock_guard lock{mutex_};
        for (auto each = failures_.begin(); each != failures_.end(); ++each) {
            if (stream != nullptr && each->stream != stream) continue;
            const std::exception_ptr error = each->error;
            failures_.erase(each);
            has_any_ = !failures_.empty();
            std::rethrow_exception(error);
        }
    }

    std::mutex mutex_;
    std::vector<failure> failures_;
    std::atomic<bool> has_any_ = false;
};

}  // namespace kiln::detail
