#pragma once

#include <kiln/core/errors.hpp>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace fuzz {

/// One parser: what must hold for any input, and some inputs to start from.
struct target {
    std::string_view name;
    void (*check)(std::string_view input);
    std::vector<std::string> (*seeds)();
};

inline void expect(bool holds, std::source_location at = std::source_location::current()) {
    if (holds) return;
    std::fprintf(stderr, "%s:%u: this input breaks the expectation here\n", at.file_name(), at.line());
    std::abort();
}

/// What `parse()` gives, or nothing if it throws a `Refusal`. Any other exception ends the run.
template <class Refusal, class Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const Refusal& refusal) {
        expect(*refusal.what() != '\0');
        return std::nullopt;
    }
}

/// Takes the part before the next `separator` off the front of `input`.
inline std::string_view take_field(std::string_view& input, char separator = '\1') {
    const std::string_view field = input.substr(0, input.find(separator));
    input.remove_prefix(field.size() < input.size() ? field.size() + 1 : field.size());
    return field;
}

inline bool contains(std::string_view whole, std::string_view part) { return whole.find(part) != std::string::npos; }

/// A folder of this process's own, for the parsers that read files.
inline const std::string& scratch_folder() {
    static const struct folder {
        folder() { expect(mkdtemp(path.data()) != nullptr); }
        ~folder() {
            std::error_code ignored;
            std::filesystem::remove_all(path, ignored);
        }
        std::string path = std::filesystem::temp_directory_path() / "kiln-fuzz-XXXXXX";
    } own;
    return own.path;
}

}  // namespace fuzz
