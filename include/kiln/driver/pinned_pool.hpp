#pragma once

#include <kiln/driver/context.hpp>
#include <kiln/driver/memory_kinds.hpp>
#include <kiln/driver/pinned_memory.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace kiln {
namespace detail {

/// Page-locked blocks that nothing uses. It does not own its context, whose retired resources may own it.
struct pinned_shelf : immovable {
    struct pages {
        void* host;
        std::size_t bytes;
    };

    explicit pinned_shelf(CUcontext in) noexcept : context{in} {}
    ~pinned_shelf() {
        clean_up([&] { free_all(); });
    }

    /// The smallest block that holds `bytes` and wastes at most as much again, or none.
    [[nodiscard]] pages take(std::size_t bytes) {
        const std::lock_guard lock{mutex};
        pages* best = nullptr;
        for (pages& each : idle) {
            if (each.bytes >= bytes && each.bytes / 2 <= bytes && (best == nullptr || each.bytes < best->bytes))
                best = &each;
        }
        if (best == nullptr) return {};
        const pages taken = std::exchange(*best, idle.back());
        idle.pop_back();
        return taken;
    }

    void free_all() {
        const context_guard guard{context};
        const std::lock_guard lock{mutex};
        for (const pages& each : std::exchange(idle, {})) api::cuMemFreeHost.attempt(each.host);
    }

    CUcontext context;
    std::mutex mutex;
    std::vector<pages> idle;
};

struct pinned_loan {
    std::shared_ptr<pinned_shelf> shelf;
    pinned_shelf::pages pages;

    static void end(allocation& block) noexcept {
        clean_up(
            [&] { release_when_idle(block, shelve, new pinned_loan{*static_cast<pinned_loan*>(block.owner.get())}); });
    }

    static void shelve(void* idle) {
        const std::unique_ptr<pinned_loan> loan{static_cast<pinned_loan*>(idle)};
        const std::lock_guard lock{loan->shelf->mutex};
        loan->shelf->idle.push_back(loan->pages);
    }
};

struct pinned_pool_state {
    context_ptr context;
    std::shared_ptr<pinned_shelf> shelf;
    pinned_options options;
};

}  // namespace detail

/// Keeps page-locked memory for reuse, since pinning is slow. A block comes back when its last handle is gone and its
/// work has finished. Copies of the pool share its blocks, which may outlive it.
class pinned_pool : public detail::shared_handle<const detail::pinned_pool_state> {
public:
    explicit pinned_pool(const kiln::context& in = kiln::context::current(), const pinned_options& options = {})
        : shared_handle{std::make_shared<detail::pinned_pool_state>(detail::pinned_pool_state{
              state_of(in), std::make_shared<detail::pinned_shelf>(in.native_handle()), options})} {}

    /// Uninitialised. Throws `out_of_memory`.
    [[nodiscard]] pinned_memory allocate(detail::any_integer bytes) const {
        const std::size_t size = detail::checked_bytes(bytes);
        const detail::allocation_ptr block = detail::new_host_block(state().context);
        if (size == 0) return pinned_memory{block};
        const detail::context_guard guard{state().context->handle};
        state().context->retired.collect();
        const auto loan =
            std::make_shared<detail::pinned_loan>(detail::pinned_loan{state().shelf, state().shelf->take(size)});
        if (loan->pages.host == nullptr)
            loan->pages = {detail::new_host_pages(size, detail::flags_of(state().options)), size};
        block->owner = loan;
        detail::map_host(*block, loan->pages.host, size, state().options.portable, detail::pinned_loan::end);
        return pinned_memory{block};
    }

    /// The bytes that wait to be used again.
    [[nodiscard]] std::size_t idle_bytes() const {
        const std::lock_guard lock{state().shelf->mutex};
        std::size_t total = 0;
        for (const detail::pinned_shelf::pages& each : state().shelf->idle) total += each.bytes;
        return total;
    }

    /// Gives those bytes back to the system.
    void trim() const { state().shelf->free_all(); }
};

}  // namespace kiln
