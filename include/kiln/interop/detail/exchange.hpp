#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/driver/detail/context/thread_end.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>
#include <kiln/driver/detail/storage/allocation.hpp>
#include <kiln/driver/detail/storage/exposed_memory.hpp>
#include <kiln/driver/detail/storage/memory_kinds.hpp>

#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

// Memory that kiln and another library both work on: how the work of the two is ordered.

namespace kiln::detail {
namespace api {
// NOLINTNEXTLINE(readability-identifier-naming): spelled out, since the headers of CUDA 12.4 lack it
inline constinit entry_point<CUresult(CUDAAPI*)(CUcontext, CUevent)> cuCtxRecordEvent{"cuCtxRecordEvent", 12050};
}  // namespace api

/// Orders both ways: what follows on a stream waits for kiln's work on `block`, and what the stream holds so far counts
/// as a use. No expression goes stale by it, since nothing is known to have changed.
inline void meet(allocation& block, const stream_ptr& on, bool writes) {
    const context_guard guard{on->context->handle};
    const std::lock_guard lock{block.uses.mutex};
    block.uses.order(on, writes);
    const event_ptr done = on->lifetime != stream_lifetime::held ? make_event(*on->context) : nullptr;
    if (done != nullptr) api::cuEventRecord(done->handle, on->handle);
    block.uses.note(on, done, writes);
    thread_end::waits_for(*on);
}

[[nodiscard]] inline stream_ptr reclaim_stream_of(const context_ptr& context) noexcept {
    return {context, &context->reclaim_stream};
}

/// A stream of kiln's own that comes behind all that the context holds now, on whichever streams.
[[nodiscard]] inline stream_ptr behind_everything(const context_ptr& context) {
    if (driver().version() < 12050) {
        context->synchronize();
    } else {
        const event_ptr all = make_event(*context);
        const context_guard guard{context->handle};
        context->capture.while_closed([&] { api::cuCtxRecordEvent(context->handle, all->handle); });
        api::cuStreamWaitEvent(context->reclaim_stream.handle, all->handle, 0);
    }
    return reclaim_stream_of(context);
}

/// Every block that is lent, by kiln or to it, under the address of its loan.
///
/// The same bytes may arrive twice, or go out and come back, and are then several blocks. The other library's work has
/// to meet that on all of them, also on one that is gone.
class exchange_table {
public:
    [[nodiscard]] static exchange_table& instance() { return *process_wide<exchange_table, "exchange_table">{}; }

    /// `block` stays valid until `retire` or `remove`.
    void add(const void* loan, allocation& block) {
        const std::lock_guard lock{mutex_};
        entries_.push_back({loan, block.address, block.address + block.bytes, &block, nullptr});
    }

    /// `meet`, for all that stands or lately stood for the bytes of `block`.
    void meet_all(allocation& block, const stream_ptr& on, bool writes) {
        const std::lock_guard lock{mutex_};
        const stream_state* awaited = nullptr;
        for (const entry& each : entries_) {
            if (!each.is_alias_of(block)) continue;
            if (each.block != nullptr) meet(*each.block, on, writes);
            if (each.last == nullptr || each.last.get() == awaited) continue;
            meet(block, each.last, true);
            awaited = each.last.get();
        }
        meet(block, on, writes);
    }

    /// For a block that is being destroyed while its work goes on. Whatever arrives in its place comes behind that.
    void retire(const void* loan) noexcept {
        const std::lock_guard lock{mutex_};
        entry* const found = find(loan);
        if (found == nullptr) return;
        allocation& block = *std::exchange(found->block, nullptr);
        found->last = block.uses.only_stream();
        clean_up([&] {
            if (found->last != nullptr || block.uses.is_idle()) return;
            found->last = reclaim_stream_of(block.context);
            meet(block, found->last, true);
        });
    }

    void remove(const void* loan) noexcept {
        entry removed{};  // it may own a context, whose end may end other loans
        const std::lock_guard lock{mutex_};
        entry* const found = find(loan);
        if (found == nullptr) return;
        std::swap(*found, entries_.back());
        removed = std::move(entries_.back());
        entries_.pop_back();
    }

private:
    struct entry {
        const void* loan;
        CUdeviceptr first;
        CUdeviceptr end;
        allocation* block;  ///< null once retired
        stream_ptr last;    ///< then comes behind its work, if there is any

        [[nodiscard]] bool is_alias_of(const allocation& other) const noexcept {
            return block != &other && first < other.address + other.bytes && other.address < end;
        }
    };

    [[nodiscard]] entry* find(const void* loan) noexcept {
        for (entry& each : entries_) {
            if (each.loan == loan) return &each;
        }
        return nullptr;
    }

    std::mutex mutex_;
    std::vector<entry> entries_;
};

/// A block of kiln's, for as long as another library may use it. That may let go anywhere, so use `make_owned`.
class outgoing_loan : immovable {
public:
    /// `used_on` is the consumer's stream, or null if that is unknown. `block` may be null.
    outgoing_loan(allocation_ptr block, bool is_writable, stream_ptr used_on)
        : block_{block != nullptr && block->bytes != 0 ? std::move(block) : nullptr}, used_on_{std::move(used_on)},
          is_writable_{is_writable} {
        if (block_ != nullptr) exchange_table::instance().add(this, *block_);
    }

    /// A consumer lets go as soon as it has queued its last work, so kiln's next use of the memory must follow that. A
    /// stream that kiln does not hold may be gone by now.
    ~outgoing_loan() {
        if (block_ == nullptr) return;
        exchange_table& table = exchange_table::instance();
        clean_up([&] {
            const bool is_held = used_on_ != nullptr && used_on_->lifetime == stream_lifetime::held;
            table.meet_all(*block_, is_held ? used_on_ : behind_everything(block_->context), is_writable_);
        });
        table.remove(this);
    }

    /// Has what follows on a stream, if one is given, wait for kiln's work. Throws what that work finds wrong with
    /// `part`, since no host read of kiln's will.
    void make_ready(const stream_ptr& on, const footprint& part = everything) const {
        refuse_in_capture("handing an array to another library");
        if (block_ == nullptr) return;
        verify(*block_, part);
        if (on != nullptr) exchange_table::instance().meet_all(*block_, on, is_writable_);
    }

private:
    allocation_ptr block_;
    stream_ptr used_on_;
    bool is_writable_;
};

/// Another library's memory, for as long as kiln may use it.
class incoming_loan : immovable {
public:
    explicit incoming_loan(shared_ptr<void> owner) noexcept : owner_{std::move(owner)} {}
    virtual ~incoming_loan() { exchange_table::instance().remove(this); }

    /// Ties a loan to the new block that stands for its memory, whose producer's work is on `ready_on`.
    static void begin(std::unique_ptr<incoming_loan> loan, allocation& block, const stream_ptr& ready_on) {
        if (block.bytes != 0) {
            exchange_table::instance().add(loan.get(), block);
            exchange_table::instance().meet_all(block, ready_on, true);
        }
        block.owner = {shared_ptr<void>{}, loan.release()};
        block.release = [](allocation& last) noexcept { static_cast<incoming_loan*>(last.owner.get())->end(last); };
    }

protected:
    /// The last view has gone. Destroys this, now or once the work on `block` has finished.
    virtual void end(allocation& block) noexcept {
        report_faults(block);
        finish_borrowing(block);
        exchange_table::instance().retire(this);
        release_when_idle(block, [](void* loan) { delete static_cast<incoming_loan*>(loan); }, this);
    }

private:
    shared_ptr<void> owner_;
};

}  // namespace kiln::detail
