#pragma once

#include <kiln/algorithm/radix_source.hpp>
#include <kiln/algorithm/scan.hpp>
#include <kiln/codegen/prelude_source.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <utility>

namespace kiln::detail {

/// A stable sort of a 1-D graph of real numbers, from the lowest byte up.
class radix_sort {
public:
    /// Only the low `bytes` of each key are looked at.
    radix_sort(const node_ptr& values, std::size_t bytes, bool descending, bool with_positions)
        : keys{evaluated(values)}, context_{keys.memory->context} {
        const std::int64_t size = keys.layout.size();
        position_type_ =
            size <= std::numeric_limits<std::uint32_t>::max() ? dtype_of<std::uint32_t> : dtype_of<std::uint64_t>;
        positions = new_window(context_, position_type_, with_positions ? size : 0);
        window spare_keys = new_window(context_, keys.type, size);
        window spare_positions = new_window(context_, position_type_, positions.layout.shape);
        for (std::size_t byte = 0; byte < bytes && size != 0; ++byte) {
            pass(byte, descending, spare_keys, spare_positions);
            std::swap(keys, spare_keys);
            std::swap(positions, spare_positions);
        }
    }

    window keys;
    window positions;  ///< that the keys came from

private:
    static constexpr std::int64_t turns = 16;

    /// The device's `radix_parameters`.
    struct parameters {
        std::uint64_t keys, positions, sorted_keys, sorted_positions, counts, size, sign, infinity, inversion, shift;
    };

    void pass(std::size_t byte, bool descending, const window& sorted_keys, const window& sorted_positions) {
        const dtype type = keys.type;
        const std::int64_t tiles = divide_up(keys.layout.size(), block_threads * turns);
        window counts = new_window(context_, position_type_, 256 * tiles);
        parameters given{.keys = keys.address(),
                         .positions = byte == 0 ? 0 : positions.address(),
                         .sorted_keys = sorted_keys.address(),
                         .sorted_positions = sorted_positions.address(),
                         .counts = counts.address(),
                         .size = static_cast<std::uint64_t>(keys.layout.size()),
                         .sign = type.kind >= kind::signed_integer ? std::uint64_t{1} << (8 * type.size - 1) : 0,
                         .infinity = type.is_floating()
                                         ? number{std::numeric_limits<double>::infinity()}.converted(type).encoded().low
                                         : 0,
                         .inversion = descending ? ~std::uint64_t{0} : 0,
                         .shift = 8 * byte};
        access counting[] = {{keys.memory.get(), false}, {counts.memory.get(), true}};
        run("kiln_radix_count", tiles, given, counting);

        counts = position_type_.size == 4 ? starts_of<std::uint32_t>(counts) : starts_of<std::uint64_t>(counts);
        given.counts = counts.address();
        access moving[] = {{keys.memory.get(), false},
                           {positions.memory.get(), false},
                           {counts.memory.get(), false},
                           {sorted_keys.memory.get(), true},
                           {sorted_positions.memory.get(), true}};
        run("kiln_radix_move", tiles, given, moving);
    }

    template <class Count>
    [[nodiscard]] static window starts_of(const window& counts) {
        return window_of(
            kiln::exclusive_scan(gpu_view<const Count>{counts}, 0, [](const auto& a, const auto& b) { return a + b; }));
    }

    void run(const char* name, std::int64_t tiles, parameters given, std::span<access> accesses) const {
        const std::uint64_t description[] = {reinterpret_cast<std::uintptr_t>(name), keys.type.size,
                                             position_type_.size};
        const kernel_table::loaded kernel = context_->kernels.find(description, [&] {
            const toolchain tools = toolchain_for(context_->capability);
            const std::string source =
                device_source::prelude +
                substitute(device_source::radix_pass,
                           {{"key", name_of(number_type(kind::unsigned_integer, keys.type.size))},
                            {"position", name_of(position_type_)},
                            {"threads", block_threads},
                            {"turns", turns}});
            return load_kernel(*context_, *compile_own("kiln_radix", source, tools), name, tools);
        });
        void* arguments[] = {&given};
        launch(stream_for(context_), kernel.function, {.grid = tiles, .block = block_threads}, arguments, accesses,
               kernel.starts_early);
    }

    context_ptr context_;
    dtype position_type_{};
};

}  // namespace kiln::detail
