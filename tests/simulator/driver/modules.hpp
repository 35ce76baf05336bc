#pragma once

#include "driver/state.hpp"
#include "machine/launch.hpp"

namespace kiln::simulator {

// The limits of compute capability 9.0.
inline constexpr int most_threads_per_block = 1024;
inline constexpr int most_threads_per_multiprocessor = 2048;
inline constexpr int most_blocks_per_multiprocessor = 32;
inline constexpr int default_shared_bytes = 48 * 1024;
inline constexpr int most_shared_bytes = 227 * 1024;
inline constexpr extent largest_block{1024, 1024, 64};
inline constexpr extent largest_grid{0x7fff'ffff, 0xffff, 0xffff};

struct loaded_module {
    std::shared_ptr<context> owner;
    program code;
    std::multimap<std::string, allocation_ptr, std::less<>> variables;  ///< those inside functions may share a name
    std::vector<CUfunction> kernels;
    bool is_unloaded = false;
};

struct loaded_kernel {
    std::shared_ptr<loaded_module> module;
    const function* code = nullptr;
    int most_dynamic_shared_bytes = 0;
    int preferred_carveout = -1;

    [[nodiscard]] int most_threads() const noexcept {
        const extent bound = code->required_block.value_or(code->largest_block.value_or(largest_block));
        return static_cast<int>(std::min<word>(bound.volume(), most_threads_per_block));
    }

    /// How many blocks fit on one multiprocessor.
    [[nodiscard]] word occupancy(word threads, word dynamic_shared_bytes) const noexcept {
        if (threads > static_cast<word>(most_threads()) ||
            dynamic_shared_bytes > static_cast<word>(most_dynamic_shared_bytes))
            return 0;
        const word shared_bytes = code->shared_bytes + dynamic_shared_bytes + reserved_shared_bytes;
        return std::min({word{most_blocks_per_multiprocessor}, most_threads_per_multiprocessor / round_up(threads, 32),
                         (most_shared_bytes + reserved_shared_bytes) / shared_bytes});
    }
};

}  // namespace kiln::simulator
