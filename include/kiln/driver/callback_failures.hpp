#pragma once

#include <kiln/core/vector.hpp>

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <utility>

namespace kiln::detail {

/// A number that no other stream or partition has had.
[[nodiscard]] inline std::int64_t next_serial() noexcept {
    static constinit std::atomic<std::int64_t> last = 0;
    return ++last;
}

/// Names a stream, which its handle does not: the driver uses a destroyed stream's again, and one stands for every
/// thread's default stream. As a pattern, it leaves open what is zero.
struct stream_id {
    CUstream handle = nullptr;
    std::int64_t serial = 0;  ///< or the thread's number. Zero for a stream that kiln does not own
    std::int64_t part = 0;    ///< the serial of its partition

    [[nodiscard]] bool covers(const stream_id& other) const noexcept {
        if (handle == nullptr) return part == 0 || part == other.part;
        return handle == other.handle && (serial == other.serial || serial == 0 || other.serial == 0);
    }
};

/// What the host callbacks of a context have thrown: the first exception on each stream, until the host waits for it.
class callback_failures {
public:
    [[KILN_COLD]] void add(const stream_id& stream, std::exception_ptr error) {
        const std::lock_guard lock{mutex_};
        for (const failure& each : failures_) {
            if (stream.covers(each.stream)) return;
        }
        failures_.push_back({stream, std::move(error)});
        has_any_ = true;
    }

    /// Throws, once, the oldest exception of the streams that `stream` covers: by default all.
    void rethrow(const stream_id& stream = {}) {
        if (has_any_.load(std::memory_order_acquire)) rethrow_first(stream);
    }

private:
    struct failure {
        stream_id stream;
        std::exception_ptr error;
    };

    [[KILN_COLD, gnu::noinline]] void rethrow_first(const stream_id& stream) {
        const std::lock_guard lock{mutex_};
        for (auto* each = failures_.begin(); each != failures_.end(); ++each) {
            if (!stream.covers(each->stream)) continue;
            const std::exception_ptr error = each->error;
            failures_.erase(each);
            has_any_ = !failures_.empty();
            std::rethrow_exception(error);
        }
    }

    std::mutex mutex_;
    vector<failure> failures_;
    std::atomic<bool> has_any_ = false;
};

}  // namespace kiln::detail
