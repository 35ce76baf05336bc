#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/api/handle.hpp>
#include <kiln/platform/process_wide.hpp>

#include <cuda.h>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

// What a user has chosen about a context's memory: how much, from where, and who else may touch it.

namespace kiln::detail {

struct allocation;
struct context_state;

/// Counts the bytes that live objects hold of a pool, and keeps them within a limit.
class memory_budget {
public:
    static constexpr std::size_t unlimited = largest_of<std::size_t>;

    /// False, with nothing taken, if that would pass the limit.
    [[nodiscard]] bool take(std::size_t bytes) noexcept {
        const std::size_t most = limit.load(std::memory_order_relaxed);
        std::size_t before = used.load(std::memory_order_relaxed);
        do {
            if (bytes > most || before > most - bytes) return false;
        } while (!used.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
        return true;
    }

    void give_back(std::size_t bytes) noexcept { used.fetch_sub(bytes, std::memory_order_relaxed); }

    std::atomic<std::size_t> used = 0;
    std::atomic<std::size_t> limit = unlimited;
};

/// Stands in for the pool. Behind this interface, only a program that has one compiles it.
class memory_source {
public:
    /// Gives `block` its memory, for use on `stream`, or throws. The block's context is current.
    virtual void provide(allocation& block, std::size_t bytes, CUstream stream) const = 0;

protected:
    ~memory_source() = default;
};

using source_ptr = shared_ptr<const memory_source>;

/// One `memory_scope`. A null source is the pool.
struct source_choice {
    const context_state* context;
    source_ptr source;
    const source_choice* outer;
};

/// This thread's innermost `memory_scope`.
inline constexpr thread_pointer<const source_choice, "scoped_source"> scoped_source;

/// Makes a `source_choice` the thread's innermost.
class source_scope : immovable {
public:
    source_scope(shared_ptr<context_state> in, source_ptr source) noexcept
        : context_{std::move(in)}, choice_{context_.get(), std::move(source), scoped_source} {
        scoped_source.exchange(&choice_);
    }
    ~source_scope() { scoped_source.exchange(choice_.outer); }

private:
    shared_ptr<context_state> context_;
    source_choice choice_;
};

struct memory_policy {
    memory_budget budget;
    std::atomic<bool> has_source = false;  ///< so that an allocation from the pool takes no lock

    std::mutex mutex;  ///< for the rest
    source_ptr source;
    std::size_t release_threshold = memory_budget::unlimited;
    vector<weak_ptr<context_state>> peers;  ///< the contexts whose kernels may use this memory
};

}  // namespace kiln::detail
