#pragma once

#include <kiln/core/span.hpp>
#include <kiln/driver/argument_check.hpp>
#include <kiln/driver/kernel_argument.hpp>
#include <kiln/driver/kernel_state.hpp>
#include <kiln/driver/launch_check.hpp>

#include <array>
#include <cstddef>

// A launch of a user's kernel, from its arguments as data.

namespace kiln::detail {

inline void check_arguments(const kernel_state& kernel, span<argument* const> arguments) {
    if (arguments.size() != kernel.parameters.size()) {
        fail<argument_error>("kernel {}({}) takes {} arguments, and was given {}", kernel.declared.name,
                             kernel.declared.parameters, kernel.parameters.size(), arguments.size());
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (const char* reason = check_argument(*arguments[i], kernel.parameters[i], kernel.context())) {
            fail<argument_error>("kernel {}: argument {} is {}, and the parameter is {}: {}", kernel.declared.name,
                                 i + 1, to_string(*arguments[i]), to_string(kernel.parameters[i]), reason);
        }
    }
}

/// `slots` has room for each argument, and `accesses` for two of each and one more.
[[gnu::noinline]] inline void launch_checked(const kernel_state& kernel, const launch_config& config,
                                             span<argument* const> arguments, void** slots, access* accesses) {
    check_config(kernel, config);
    check_arguments(kernel, arguments);
    if (volume_of(config.grid) == 0) return;

    const context_ptr& context = kernel.owner->context;
    const auto staged = [](const argument& each) { return device_span{each.memory.get(), each.word, each.host_bytes}; };
    std::size_t used = 0;
    accesses[used++] = {kernel.owner, false};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        argument& given = *arguments[i];
        const parameter& wanted = kernel.parameters[i];
        if (given.host_bytes != 0) {
            refuse_in_capture("passing host memory with in, out or inout");
            given.memory = allocate(context, given.host_bytes);
            given.word = given.memory->address;
            if (given.bytes != nullptr) upload(staged(given), given.bytes);
        } else if (given.is == argument::form::number) {
            given.word =
                (wanted.is == parameter::form::value ? given.value.converted(wanted.type) : given.value).encoded().low;
        }
        slots[i] = given.is_in_bytes() ? const_cast<void*>(given.bytes) : &given.word;
        if (given.memory != nullptr) accesses[used++] = {given.memory.get(), !given.is_const && !wanted.to_const};
        if (given.object != nullptr) accesses[used++] = {given.object.get(), false};
    }
    launch(stream_for(context), kernel.function, config, slots, {accesses, used},
           config.starts_early && context->capability.major >= 9);
    for (const argument* given : arguments) {
        if (given->results != nullptr) download(given->results, staged(*given));
    }
}

template <std::same_as<argument>... Arguments>
void launch_with(const kernel_state& kernel, const launch_config& config, Arguments&&... arguments) {
    const std::array<argument*, sizeof...(Arguments)> all{&arguments...};
    void* slots[sizeof...(Arguments) + 1];
    access accesses[2 * sizeof...(Arguments) + 1];
    launch_checked(kernel, config, all, slots, accesses);
}

}  // namespace kiln::detail
