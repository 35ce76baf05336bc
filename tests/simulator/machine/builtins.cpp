#include "machine/access.hpp"

#include <cstring>

// The functions that the driver provides to device code: printf, assert, malloc, free and steering a graph.

namespace kiln::simulator {
namespace {

std::string read_string(warp& caller, unsigned lane, word address) {
    if (address == 0) return "(null)";
    accessor locate{caller, state_space::generic, 1, false};
    std::string characters;
    for (; *locate(lane, address) != std::byte{0}; ++address) characters += static_cast<char>(*locate(lane, address));
    return characters;
}

/// Formats one call of `printf`, whose arguments lie in device memory at their natural alignment.
class formatter {
public:
    formatter(warp& caller, unsigned lane, word arguments) noexcept : warp_{caller}, lane_{lane}, next_{arguments} {}

    std::string format(std::string_view pattern) {
        while (!pattern.empty()) {
            const std::size_t end = pattern.find_first_not_of("-+ #0123456789.*hlzjt", 1);
            if (pattern[0] != '%' || end == std::string_view::npos) {
                output_ += pattern[0];
                pattern.remove_prefix(1);
            } else {
                convert(pattern.substr(0, end), pattern[end]);
                pattern.remove_prefix(end + 1);
            }
        }
        return output_;
    }

    [[nodiscard]] word arguments_used() const noexcept { return used_; }

private:
    template <class T>
    T take() {
        next_ = round_up(next_, sizeof(T));
        T value{};
        std::memcpy(static_cast<void*>(&value), accessor{warp_, state_space::generic, sizeof(T), false}(lane_, next_),
                    sizeof(T));
        next_ += sizeof(T);
        ++used_;
        return value;
    }

    template <class T>
    void print(const std::string& specification, T value) {
        const int length = std::snprintf(nullptr, 0, specification.c_str(), value);
        if (length <= 0) return;
        std::string piece(static_cast<std::size_t>(length), '\0');
        std::snprintf(piece.data(), piece.size() + 1, specification.c_str(), value);
        output_ += piece;
    }

    void convert(std::string_view prefix, char conversion) {
        const auto is_among = [](char c, std::string_view set) { return set.find(c) != std::string_view::npos; };
        std::string specification;
        bool is_long = false;
        for (const char c : prefix) {
            if (c == '*') {
                append(specification, take<int>());
            } else if (is_among(c, "lzjt")) {
                is_long = true;
            } else {
                specification += c;
            }
        }
        if (is_among(conversion, "diouxX") && is_long) {
            print(specification + "ll" + conversion, take<long long>());
        } else if (is_among(conversion, "diouxXc")) {
            print(specification + conversion, take<int>());
        } else if (is_among(conversion, "fFeEgGaA")) {
            print(specification + conversion, take<double>());
        } else if (conversion == 's') {
            print(specification + conversion, read_string(warp_, lane_, take<word>()).c_str());
        } else if (conversion == 'p') {
            print(specification + conversion, take<void*>());
        } else {
            if (conversion != '%') output_ += prefix;
            output_ += conversion;
        }
    }

    warp& warp_;
    unsigned lane_;
    word next_;
    word used_ = 0;
    std::string output_;
};

word device_printf(warp& caller, unsigned lane, std::span<const word> arguments) {
    if (arguments[0] == 0) return ~word{0};
    formatter printer{caller, lane, arguments[1]};
    const std::string output = printer.format(read_string(caller, lane, arguments[0]));
    std::fwrite(output.data(), 1, output.size(), stdout);
    std::fflush(stdout);
    return printer.arguments_used();
}

word device_assert(warp& caller, unsigned lane, std::span<const word> arguments) {
    caller.fault(lane, CUDA_ERROR_ASSERT,
                 text(read_string(caller, lane, arguments[1]), ":", arguments[2], ": ",
                      read_string(caller, lane, arguments[3]), ": Assertion `", read_string(caller, lane, arguments[0]),
                      "` failed"));
}

word device_malloc(warp& caller, unsigned /*lane*/, std::span<const word> arguments) {
    return caller.owner().owner().memory.allocate(arguments[0]);
}

word device_free(warp& caller, unsigned lane, std::span<const word> arguments) {
    if (arguments[0] == 0) return 0;
    grid& whole = caller.owner().owner();
    whole.known_regions.clear();
    try {
        whole.memory.release(arguments[0]);
    } catch (const failure& refusal) {
        caller.fault(lane, refusal.code, refusal.what());
    }
    return 0;
}

word device_set_condition(warp& caller, unsigned /*lane*/, std::span<const word> arguments) {
    caller.owner().owner().memory.set_condition(arguments[0], static_cast<unsigned>(arguments[1]));
    return 0;
}

}  // namespace

builtin builtin_named(std::string_view name) noexcept {
    if (name == "vprintf") return device_printf;
    if (name == "__assertfail") return device_assert;
    if (name == "malloc") return device_malloc;
    if (name == "free") return device_free;
    if (name == "cudaGraphSetConditional") return device_set_condition;
    return nullptr;
}

}  // namespace kiln::simulator
