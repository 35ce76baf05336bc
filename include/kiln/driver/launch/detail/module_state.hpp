#pragma once

#include <kiln/core/detail/containers/hash_map.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/enqueue.hpp>
#include <kiln/driver/detail/storage/transfer.hpp>
#include <kiln/driver/launch/detail/cubin_symbols.hpp>
#include <kiln/driver/launch/detail/declared_types.hpp>
#include <kiln/driver/launch/detail/image.hpp>
#include <kiln/driver/launch/detail/kernel_state.hpp>
#include <kiln/driver/launch/detail/signature.hpp>
#include <kiln/driver/launch/detail/variable_writers.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

// The state behind a `module`.

namespace kiln::detail {

/// What is left of a module until its launches have finished. The context releases it before its own end.
struct owned_module : immovable {
    explicit owned_module(context_state& in) noexcept : context{in} {}
    ~owned_module() {
        if (handle != nullptr) context.unload(handle);
    }

    context_state& context;
    CUmodule handle = nullptr;
};

enum class module_loan : std::uint8_t { adopted, borrowed };

/// A loaded image, and the lookup of its kernels and globals by their C++ names.
///
/// As a resource it stands for the code and the globals together. A launch reads it, so that launches on different
/// streams overlap, unless its kernel may write a global. The host's access to a global writes it.
class module_state : public tracked_resource {
public:
    /// If this throws, the handle is still the caller's.
    module_state(const context_ptr& in, CUmodule loaded, module_loan terms)
        : tracked_resource{in}, handle{loaded},
          owned_{terms == module_loan::adopted ? new owned_module{*in} : nullptr} {}
    module_state(const context_ptr& in, const std::string& image) : module_state{in} { load(image); }
    virtual ~module_state() {
        clean_up([&] {
            if (owned_ == nullptr || handle == nullptr) return;
            owned_->handle = handle;
            release_when_idle(*this, delete_as<owned_module>, std::exchange(owned_, nullptr));
        });
        delete owned_;
    }

    [[nodiscard, KILN_COLD]] const kernel_state& find_kernel(std::string_view name) {
        const context_guard guard{context->handle};
        const std::lock_guard lock{mutex_};
        if (kernels_.empty()) kernels_ = list_kernels();
        kernel_state& found = match(name);
        if (found.most_threads == 0) prepare(found, name);
        return found;
    }

    [[nodiscard, KILN_COLD]] device_span find_global(std::string_view name) {
        const context_guard guard{context->handle};
        device_span found{this, 0, 0};
        const CUresult code =
            api::cuModuleGetGlobal.attempt(&found.address, &found.bytes, handle, global_symbol(name).c_str());
        if (code == CUDA_ERROR_NOT_FOUND || name.empty()) {
            fail<argument_error>("this module has no __device__ or __constant__ variable named '{}'", name);
        }
        api::cuModuleGetGlobal.check(code);
        return found;
    }

    /// What is known of the type of a variable that `find_global` has found.
    [[nodiscard, KILN_COLD]] const parameter& type_of_global(std::string_view name) {
        const std::string symbol = global_symbol(name);
        const std::lock_guard lock{mutex_};
        if (const parameter* const known = globals_.find(symbol)) return *known;
        parameter found = declared_global(name);
        told_.complete({&found, 1}, symbol);
        return globals_[symbol] = std::move(found);
    }

    CUmodule handle;
    std::string log;  ///< the compiler's, if kiln compiled it

protected:
    /// `load` comes next.
    explicit module_state(const context_ptr& in) : module_state{in, nullptr, module_loan::adopted} {}

    void load(const std::string& image) {
        const context_guard guard{context->handle};
        context->retired.collect();
        handle = load_image(image);
        if (!is_fatbin(image)) return read_code(image);
        for (const std::string_view each : plain_images_in(image)) read_code(each);
    }

    /// Fills in what the symbol of `kernel` does not tell, where the source is at hand. `function_type` names its type
    /// in C++.
    virtual void complete_signature(kernel_state& /*kernel*/, const std::string& /*function_type*/) {}

    /// The type of a variable, as a parameter that points to it, where the source is at hand.
    [[nodiscard]] virtual parameter declared_global(std::string_view /*name*/) { return {}; }

    vector<lowered_name> instantiations_;
    declared_types told_;
    std::string writers_ = every_kernel;  // as for code that kiln cannot read

private:
    /// Of the images in a fatbin, PTX tells more than a cubin.
    [[KILN_COLD]] void read_code(std::string_view image) {
        if (is_ptx(image)) {
            const ptx_outline ptx{image};
            told_.read(ptx);
            writers_ = writers_in(ptx);
        } else if (is_cubin(image) && writers_ == every_kernel) {
            writers_ = writers_in_cubin(image);
        }
    }

    [[nodiscard]] static std::string compact(std::string_view name) { return without(without(name, " "), "&"); }

    [[nodiscard, KILN_COLD]] const lowered_name* instantiation(std::string_view name) const {
        for (const lowered_name& each : instantiations_) {
            if (each.symbol == name || compact(each.name) == compact(name)) return &each;
        }
        return nullptr;
    }

    [[nodiscard, KILN_COLD]] std::string global_symbol(std::string_view name) const {
        if (const lowered_name* listed = instantiation(name)) return listed->symbol;
        if (name.starts_with("::")) name.remove_prefix(2);
        if (name.find("::") == std::string_view::npos) return text("{}", name);
        std::string scopes;
        for (const std::string_view part : split_outside_brackets(name, ':')) {
            if (!part.empty()) append(scopes, "{}{}", part.size(), part);
        }
        return text("_ZN{}E", scopes);
    }

    [[nodiscard, KILN_COLD]] vector<kernel_state> list_kernels() {
        unsigned count = 0;
        api::cuModuleGetFunctionCount(&count, handle);
        vector<CUfunction> functions(count);
        if (count != 0) api::cuModuleEnumerateFunctions(functions.data(), count, handle);
        vector<kernel_state> kernels(count);
        for (std::size_t i = 0; i < count; ++i) kernels[i].identify(*this, functions[i]);
        return kernels;
    }

    [[nodiscard]] static std::string full_name(const kernel_state& kernel) {
        return text(kernel.declared.is_mangled ? "{}({})" : "{}", kernel.declared.name, kernel.declared.parameters);
    }

    /// Tries ever looser readings of `name` until one fits.
    [[nodiscard, KILN_COLD]] kernel_state& match(std::string_view name) {
        enum reading : std::uint8_t { symbol, plain_name, with_parameters, const_anywhere, scoped_c_name, end };
        const lowered_name* listed = instantiation(name);
        const std::string wanted = compact(name);
        const auto fits = [&](const kernel_state& kernel, int how) {
            switch (how) {
            case symbol: return kernel.symbol == (listed != nullptr ? std::string_view{listed->symbol} : name);
            case plain_name: return compact(kernel.declared.name) == wanted;
            case with_parameters: return compact(full_name(kernel)) == wanted;
            case const_anywhere:
                return wanted.ends_with(')') &&
                       without(compact(full_name(kernel)), "const") == without(wanted, "const");
            default: return !kernel.declared.is_mangled && wanted.ends_with(text("::{}", kernel.symbol));
            }
        };
        for (int how = symbol; how != end; ++how) {
            kernel_state* found = nullptr;
            for (kernel_state& kernel : kernels_) {
                if (!fits(kernel, how)) continue;
                if (found != nullptr) {
                    fail<argument_error>("kernel '{}' is overloaded: name one with its parameters. {}", name,
                                         known_kernels());
                }
                found = &kernel;
            }
            if (found != nullptr) return *found;
        }
        fail<argument_error>("there is no kernel '{}'. {}{}", name, known_kernels(),
                             wanted.ends_with('>') ? ". A template's instances must be listed in .instantiate" : "");
    }

    [[nodiscard, KILN_COLD]] std::string known_kernels() const {
        std::string list;
        for (const kernel_state& kernel : kernels_) append_item(list, full_name(kernel));
        return text("This module has: {}", list.empty() ? "no kernels" : list.c_str());
    }

    [[nodiscard, KILN_COLD]] std::string function_type(const kernel_state& kernel, std::string_view asked_for) const {
        if (!kernel.declared.is_mangled) return text("decltype(&{})", without(asked_for, "&"));
        if (const lowered_name* listed = instantiation(kernel.symbol))
            return text("decltype(&{})", without(listed->name, "&"));
        return text("void (*)({})", kernel.declared.parameters);  // which works for an overload too
    }

    [[KILN_COLD]] void prepare(kernel_state& kernel, std::string_view asked_for) {
        api::cuModuleGetFunction(&kernel.function, handle, kernel.symbol.c_str());
        kernel.read_signature();
        bool is_complete = true;
        for (const parameter& each : kernel.parameters) is_complete = is_complete && each.is_complete();
        if (!is_complete) complete_signature(kernel, function_type(kernel, asked_for));
        told_.complete(kernel.parameters, kernel.symbol);
        kernel.writes_variables = is_among_writers(writers_, kernel.symbol);
        kernel.read_limits();
    }

    owned_module* owned_;  // made beforehand, since the destructor cannot allocate
    std::mutex mutex_;
    vector<kernel_state> kernels_;              // filled once, since kernels point into it
    hash_map<std::string, parameter> globals_;  // by symbol
};

}  // namespace kiln::detail
