#pragma once

#include <kiln/driver/calls.hpp>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>

#include <vector>

namespace kiln::detail {

/// The kernels that kiln has generated and loaded into one context, each under the exact description that it was
/// made from. Finding one takes no lock, and threads that want different ones compile at the same time.
class kernel_table {
public:
    using key = std::span<const std::uint64_t>;

    struct loaded {
        CUmodule owner = nullptr;
        CUfunction function = nullptr;
        bool starts_early = false;  ///< it waits for the kernel before it by itself
    };

    /// Calls `load` the first time that `description` is seen.
    template <class Load>
    [[nodiscard]] loaded find(key description, const Load& load) {
        entry& found = entry_for(description);
        if (!found.is_loaded.load(std::memory_order_acquire)) {
            const std::lock_guard lock{found.mutex};
            if (!found.is_loaded) found.kernel = load();
            found.is_loaded = true;
        }
        return found.kernel;
    }

    /// The context must be current and idle.
    void unload_all() {
        for (const std::unique_ptr<entry>& each : entries_) {
            if (each->is_loaded) api::cuModuleUnload.attempt(each->kernel.owner);
        }
    }

private:
    struct entry {
        std::vector<std::uint64_t> description;
        entry* next = nullptr;  // in its bucket
        std::atomic<bool> is_loaded = false;
        loaded kernel;
        std::mutex mutex;
    };

    [[nodiscard]] static entry* search(entry* first, key description) noexcept {
        while (first != nullptr &&
               (first->description.size() != description.size() ||
                std::memcmp(first->description.data(), description.data(), description.size_bytes()) != 0)) {
            first = first->next;
        }
        return first;
    }

    [[nodiscard]] entry& entry_for(key description) {
        std::uint64_t hash = 0;
        for (const std::uint64_t word : description) hash = std::rotl(hash, 7) + word;
        std::atomic<entry*>& bucket = buckets_[hash * 0x9e37'79b9'7f4a'7c15U >> 56];
        entry* const found = search(bucket.load(std::memory_order_acquire), description);
        return found != nullptr ? *found : add(bucket, description);
    }

    [[nodiscard, gnu::cold, gnu::noinline]] entry& add(std::atomic<entry*>& bucket, key description) {
        const std::lock_guard lock{adding_};
        if (entry* const found = search(bucket, description)) return *found;
        entry& added = *entries_.emplace_back(std::make_unique<entry>());
        added.description = std::vector<std::uint64_t>(description.begin(), description.end());
        added.next = bucket;
        bucket = &added;
        return added;
    }

    std::atomic<entry*> buckets_[256] = {};
    std::mutex adding_;
    std::vector<std::unique_ptr<entry>> entries_;
};

}  // namespace kiln::detail
