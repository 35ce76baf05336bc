#pragma once

#include <kiln/core/errors.hpp>
#include <kiln/driver/driver_function.hpp>
#include <kiln/platform/shared_library.hpp>
#include <kiln/platform/tool_files.hpp>

#include <optional>
#include <string>

// Opens NVML, and calls it by name: some toolkits come without nvml.h.

// NOLINTBEGIN(readability-identifier-naming): the names are NVML's
struct nvmlDevice_st;
struct nvmlEventSet_st;
struct nvmlSystemEventSet_st;
// NOLINTEND(readability-identifier-naming)

namespace kiln::nvml {

/// A call into NVML failed, for another reason than that it is not supported.
class call_error : public error {
public:
    call_error(int code, const std::string& message) : error{message}, code_{code} {}

    /// An `nvmlReturn_t`.
    [[nodiscard]] int code() const noexcept { return code_; }

private:
    int code_;
};

}  // namespace kiln::nvml

namespace kiln::detail {

/// The values of `nvmlReturn_t` that kiln tells apart.
enum class nvml_status : int {
    success = 0,
    invalid_argument = 2,
    not_supported = 3,
    not_found = 6,
    insufficient_size = 7,
    timeout = 10,
    function_not_found = 13,
};

[[nodiscard, KILN_COLD]] inline std::string nvml_reason(shared_library nvml, nvml_status status) {
    const auto meaning = nvml.function<const char* (*)(nvml_status)>("nvmlErrorString");
    return text("NVML error {}: {}", static_cast<int>(status), meaning != nullptr ? meaning(status) : "");
}

/// NVML must be the driver's own, so only the OS loader is asked.
[[nodiscard, KILN_COLD]] inline shared_library open_nvml() {
    const shared_library nvml = shared_library::open(nvml_file);
    if (!nvml) {
        fail<unavailable_error>("NVML ({}) was not found on the loader's path ({}). It comes with the NVIDIA driver, "
                                "and a container gets it with the driver capability 'utility'",
                                nvml_file, shared_library::last_failure());
    }
    const auto start = nvml.function<nvml_status (*)()>("nvmlInit_v2");
    if (start == nullptr) fail<unavailable_error>("{} is not NVML. Reinstall the NVIDIA driver", nvml.file());
    if (const nvml_status status = start(); status != nvml_status::success) {
        fail<unavailable_error>("{} did not start ({}). Check that nvidia-smi works", nvml.file(),
                                nvml_reason(nvml, status));
    }
    return nvml;
}

/// Started at the first call that can, and never shut down. Throws `unavailable_error`.
[[nodiscard]] inline shared_library nvml_library() {
    static const shared_library nvml = open_nvml();
    return nvml;
}

[[nodiscard]] inline void* nvml_symbol(const char* name) {
    if (void* const address = nvml_library().function<void*>(name)) return address;
    fail<unavailable_error>("this driver's NVML has no {}. Install a newer driver", name);
}

inline void nvml_check(nvml_status status, const char* name) {
    if (status == nvml_status::success) return;
    const std::string reason = nvml_reason(nvml_library(), status);
    if (status == nvml_status::not_supported || status == nvml_status::function_not_found)
        fail<unavailable_error>("this GPU or system does not support {} ({})", name, reason);
    throw nvml::call_error{static_cast<int>(status), text("{} failed with {}", name, reason)};
}

/// The arguments have the very types of the function's parameters, with `unsigned` for an enumeration.
template <class... Arguments>
[[nodiscard]] nvml_status nvml_attempt(const char* name, Arguments... arguments) {
    return reinterpret_cast<nvml_status (*)(Arguments...)>(nvml_symbol(name))(arguments...);
}

template <class... Arguments>
void nvml_call(const char* name, Arguments... arguments) {
    nvml_check(nvml_attempt(name, arguments...), name);
}

/// What a function writes through its last parameter.
template <class Answer = unsigned, class... Arguments>
[[nodiscard]] Answer nvml_ask(const char* name, Arguments... arguments) {
    Answer answer{};
    nvml_call(name, arguments..., &answer);
    return answer;
}

/// `nvml_ask`, with no answer in place of the error `absent`.
template <class Answer = unsigned, class... Arguments>
[[nodiscard]] std::optional<Answer> nvml_ask_unless(nvml_status absent, const char* name, Arguments... arguments) {
    Answer answer{};
    const nvml_status status = nvml_attempt(name, arguments..., &answer);
    if (status == absent) return std::nullopt;
    nvml_check(status, name);
    return answer;
}

/// What a function writes to a buffer and its length. 96 bytes hold every name and version.
template <class... Arguments>
[[nodiscard]] std::string nvml_text(const char* name, Arguments... arguments) {
    char buffer[96 + 1] = "";
    nvml_call(name, arguments..., +buffer, unsigned{sizeof buffer - 1});
    return buffer;
}

/// The first member of a struct that has had several forms.
template <class Struct>
[[nodiscard]] constexpr unsigned nvml_struct_version(unsigned number) noexcept {
    return unsigned{sizeof(Struct)} | number << 24U;
}

}  // namespace kiln::detail

namespace kiln::nvml {

template <class Pointer>
class function;

/// A function of NVML, as `KILN_NVML` gives it.
template <class Code, class... Parameters>
class function<Code (*)(Parameters...)> {
public:
    explicit function(const char* symbol) noexcept : symbol_{symbol} {}

    /// Throws `unavailable_error` if the call is not supported, and `call_error` if it fails otherwise.
    void operator()(Parameters... arguments) const {
        detail::nvml_check(static_cast<detail::nvml_status>(attempt(arguments...)), symbol_);
    }

    /// Returns NVML's code. Throws `unavailable_error` if there is no NVML, or it lacks the function.
    [[nodiscard]] Code attempt(Parameters... arguments) const {
        return reinterpret_cast<Code (*)(Parameters...)>(detail::nvml_symbol(symbol_))(arguments...);
    }

private:
    const char* symbol_;
};

}  // namespace kiln::nvml

/// Any function of <nvml.h>, which you include, with NVML started and no link flag:
/// `KILN_NVML(nvmlDeviceGetFanSpeed)(gpu.native_handle(), &percent)`.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define KILN_NVML(name) (::kiln::nvml::function<decltype(&::name)>{KILN_DETAIL_QUOTE(name)})
