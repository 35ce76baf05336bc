#pragma once

#include <kiln/driver/calls.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace kiln::detail {

/// The kernels that kiln has generated and loaded into one context, each under the exact description that it was
/// made from. Threads that want different kernels rarely share a lock, and none is held while compiling.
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
        const std::lock_guard lock{found.mutex};
        if (found.kernel.function == nullptr) found.kernel = load();
        return found.kernel;
    }

    /// The context must be current and idle.
    void unload_all() {
        for (const bucket& each : buckets_) {
            for (const entry* at = each.first.get(); at != nullptr; at = at->next.get()) {
                if (at->kernel.owner != nullptr) api::cuModuleUnload.attempt(at->kernel.owner);
            }
        }
    }

private:
    struct entry {
        std::vector<std::uint64_t> description;
        std::unique_ptr<entry> next;
        std::mutex mutex;
        loaded kernel;
    };

    struct bucket {
        std::mutex mutex;
        std::unique_ptr<entry> first;
    };

    entry& entry_for(key description) {
        std::uint64_t hash = 0;
        for (const std::uint64_t word : description) hash = (hash ^ word) * 0x9e37'79b9'7f4a'7c15U + (hash >> 29);
        bucket& home = buckets_[hash >> 56];
        const std::lock_guard lock{home.mutex};
        std::unique_ptr<entry>* link = &home.first;
        for (; *link != nullptr; link = &(*link)->next) {
            const std::vector<std::uint64_t>& known = (*link)->description;
            if (known.size() == description.size() &&
                std::memcmp(known.data(), description.data(), description.size_bytes()) == 0) {
                return **link;
            }
        }
        auto added = std::make_unique<entry>();
        added->description = std::vector<std::uint64_t>(description.begin(), description.end());
        return *(*link = std::move(added));
    }

    bucket buckets_[256];
};

}  // namespace kiln::detail
