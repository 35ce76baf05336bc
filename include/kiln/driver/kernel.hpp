#pragma once

#include <kiln/driver/argument_check.hpp>
#include <kiln/driver/context.hpp>
#include <kiln/driver/kernel_argument.hpp>
#include <kiln/driver/launch.hpp>
#include <kiln/driver/signature.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace kiln {
namespace detail {

/// Lives in its module's state, which whatever points to it also owns.
struct kernel_state {
    tracked_resource* owner = nullptr;
    CUfunction function = nullptr;
    std::string symbol;
    declaration declared;
    signature parameters;
    int most_threads = 0;  ///< in a block; 0 until the kernel is first asked for
    int most_shared_bytes = 0;
};

inline void check_config(const kernel_state& kernel, const launch_config& config) {
    const auto& [grid, block, shared_bytes] = config;
    const auto within = [](std::int64_t value, std::int64_t low, std::int64_t high) {
        return low <= value && value <= high;
    };
    if (!within(grid.x, 0, most_blocks_x) || !within(grid.y, 0, most_blocks_yz) || !within(grid.z, 0, most_blocks_yz)) {
        fail<argument_error>("kernel {}: a grid of ({}, {}, {}) blocks is outside the limits of ({}, {}, {})",
                             kernel.declared.name, grid.x, grid.y, grid.z, most_blocks_x, most_blocks_yz,
                             most_blocks_yz);
    }
    if (!within(block.x, 1, 1024) || !within(block.y, 1, 1024) || !within(block.z, 1, 64) ||
        block.x * block.y * block.z > kernel.most_threads) {
        fail<argument_error>(
            "kernel {}: a block of ({}, {}, {}) threads is outside its limits: 1 to {} threads, and 64 along z",
            kernel.declared.name, block.x, block.y, block.z, kernel.most_threads);
    }
    if (!within(shared_bytes, 0, kernel.most_shared_bytes)) {
        fail<argument_error>("kernel {}: {} bytes of dynamic shared memory are outside its limit of {}",
                             kernel.declared.name, shared_bytes.value, kernel.most_shared_bytes);
    }
}

inline void check_arguments(const kernel_state& kernel, std::span<const argument> arguments) {
    if (arguments.size() != kernel.parameters.size()) {
        fail<argument_error>("kernel {}({}) takes {} arguments, and was given {}", kernel.declared.name,
                             kernel.declared.parameters, kernel.parameters.size(), arguments.size());
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (const char* reason = check_argument(arguments[i], kernel.parameters[i], *kernel.owner->context)) {
            fail<argument_error>("kernel {}: argument {} is {}, and the parameter is {}: {}", kernel.declared.name,
                                 i + 1, to_string(arguments[i]), to_string(kernel.parameters[i]), reason);
        }
    }
}

/// `slots` has room for each argument, and `accesses` for one more.
[[gnu::noinline]] inline void launch_checked(const kernel_state& kernel, const launch_config& config,
                                             std::span<argument> arguments, void** slots, access* accesses) {
    check_config(kernel, config);
    check_arguments(kernel, arguments);
    if (config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0) return;

    const context_ptr& context = kernel.owner->context;
    const auto staged = [](const argument& each) { return device_span{each.memory.get(), each.word, each.host_bytes}; };
    std::size_t used = 0;
    accesses[used++] = {kernel.owner, false};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        argument& given = arguments[i];
        const parameter& wanted = kernel.parameters[i];
        if (given.host_bytes != 0) {
            given.memory = allocate(context, given.host_bytes);
            given.word = given.memory->address;
            if (given.bytes != nullptr) upload(staged(given), given.bytes);
        } else if (given.is == argument::form::number) {
            given.word =
                (wanted.is == parameter::form::value ? given.value.converted(wanted.type) : given.value).encoded().low;
        }
        slots[i] = given.is == argument::form::record ? const_cast<void*>(given.bytes) : &given.word;
        if (given.memory != nullptr) accesses[used++] = {given.memory.get(), !given.is_const && !wanted.to_const};
    }
    launch(stream_for(context), kernel.function, config, slots, {accesses, used});
    for (const argument& given : arguments) {
        if (given.results != nullptr) download(given.results, staged(given));
    }
}

}  // namespace detail

/// A `__global__` function. It keeps its module loaded.
class kernel : public detail::shared_handle<const detail::kernel_state> {
public:
    using shared_handle::shared_handle;

    /// Queues a launch on the current stream, behind the earlier uses of the arrays and memory that it is given.
    /// Throws `argument_error`, before anything is queued, unless `config` and every argument suit the kernel.
    template <class... Arguments>
    void operator()(const launch_config& config, Arguments&&... arguments) const {
        launch_lowered(config, detail::lowered(std::forward<Arguments>(arguments))...);
    }

    /// The C++ name, with namespaces and template arguments.
    [[nodiscard]] std::string name() const { return state().declared.name; }

    [[nodiscard]] kiln::context context() const noexcept { return kiln::context{state().owner->context}; }
    [[nodiscard]] CUfunction native_handle() const noexcept { return state().function; }

private:
    template <class... Lowered>
    void launch_lowered(const launch_config& config, Lowered... lowered) const {
        std::array<detail::argument, sizeof...(Lowered)> arguments{detail::described(lowered)...};
        void* slots[sizeof...(Lowered) + 1];
        detail::access accesses[sizeof...(Lowered) + 1];
        detail::launch_checked(state(), config, arguments, slots, accesses);
    }
};

}  // namespace kiln
