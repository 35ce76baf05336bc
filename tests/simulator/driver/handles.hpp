#pragma once

#include "support.hpp"

#include <map>
#include <memory>

namespace kiln::simulator {

/// Handles are serial numbers that are never used twice, so that a dead one stays dead.
template <class Handle>
[[nodiscard]] Handle new_handle(word& serial) noexcept {
    return reinterpret_cast<Handle>((word{0xc} << 52) + 16 * ++serial);
}

template <class Handle, class Object>
class handle_table {
public:
    handle_table(word& serial, const char* noun, CUresult if_dead = CUDA_ERROR_INVALID_HANDLE) noexcept
        : serial_{serial}, noun_{noun}, if_dead_{if_dead} {}

    [[nodiscard]] Handle add(std::shared_ptr<Object> object) {
        auto* const handle = new_handle<Handle>(serial_);
        entries[handle] = std::move(object);
        return handle;
    }

    [[nodiscard]] const std::shared_ptr<Object>& at(Handle handle) const {
        const auto found = entries.find(handle);
        if (found == entries.end())
            fail(if_dead_, "the ", noun_, " ", hex{reinterpret_cast<word>(handle)}, " was destroyed, or never existed");
        return found->second;
    }

    std::shared_ptr<Object> remove(Handle handle) {
        std::shared_ptr<Object> removed = at(handle);
        entries.erase(handle);
        return removed;
    }

    template <class Test>
    void remove_if(const Test& test) {
        std::erase_if(entries, [&](const auto& entry) { return test(*entry.second); });
    }

    std::map<Handle, std::shared_ptr<Object>> entries;

private:
    word& serial_;
    const char* noun_;
    CUresult if_dead_;
};

}  // namespace kiln::simulator
