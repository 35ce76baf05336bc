#pragma once

#include <kiln/driver/context_state.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace kiln::detail {

struct access;
struct allocation;
struct device_span;
class host_call;

/// Queues `work` on a stream.
using submitter = void (*)(const void* work, CUstream);

/// What stands in for the streams during a capture. It is abstract so that only a program that captures has to compile
/// the rest.
class recorder {
public:
    virtual void record(const stream_ptr& stream, std::span<access> accesses, submitter submit, const void* work) = 0;
    virtual void record_event(const stream_ptr& stream, const event_ptr& event) = 0;
    virtual void wait_for_event(const stream_ptr& stream, const event_ptr& event) = 0;
    virtual void wait_for_stream(const stream_ptr& stream, const stream_ptr& other) = 0;

    [[nodiscard]] virtual std::shared_ptr<allocation> allocate(const context_ptr& context, std::size_t bytes) = 0;
    virtual void upload_frozen(const device_span& to, const void* from) = 0;

    /// The address of an `index_report`, for the operation that is recorded next.
    [[nodiscard]] virtual std::uint64_t new_report(const context_ptr& context) = 0;

    /// Comes before the operation that makes the call.
    virtual void expect_host_call(host_call& call) = 0;

protected:
    ~recorder() = default;
};

}  // namespace kiln::detail
