#pragma once

#include <kiln/core/detail/text.hpp>
#include <kiln/core/detail/tokens.hpp>
#include <kiln/jit/detail/compile_job.hpp>
#include <kiln/jit/detail/device/c_headers_source.hpp>
#include <kiln/jit/detail/device/cpp_headers_source.hpp>
#include <kiln/jit/detail/source_text.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// Lets source that was written for nvcc compile. nvcc gives every source much of the host's C library unasked, and
// passes over host code. NVRTC does neither. Here a source is given just what the compiler says that it lacks. So one
// that lacks nothing pays nothing, and one that defines such a name itself keeps its own.

namespace kiln::detail {

struct allowance {
    const char* complaint;  ///< in the compiler's log, up to a word
    const char* words;      ///< those that it may be, between spaces, with `*` for any rest. If null, all in `source`.
    const char* source;     ///< comes ahead of the user's
    bool is_predefined = false;  ///< nvcc has these macros with no include, so `#ifdef` finds them
};

inline constexpr const char* is_undefined = "identifier \"";
inline constexpr const char* is_not_in_std = R"(namespace "std" has no member ")";
inline constexpr const char* is_ambiguous = "instance of overloaded function \"";

inline constexpr const char* maths = "#include <kiln_maths>\n";
inline constexpr const char* maths_functions =
    " abs acos* asin* atan* cbrt* ceil* copysign* cos* erf* exp* fabs* fdim* floor* fma* fmin* fmod* fpclassify frexp* "
    "hypot* ilogb* isfinite isgreater* isinf isless* isnan isnormal isunordered ldexp* lgamma* llr* log* lrint* "
    "lround* modf* nan nanf nearbyint* nextafter* pow* remainder* remquo* rint* round* scalb* signbit sin* sqrt* tan* "
    "tgamma* trunc* float_t double_t ";

// A number's type is given alone, not with its header, since a source may well define its neighbours as other types.
#define KILN_TYPE(name, type) {is_undefined, " " #name " ", "typedef " #type " " #name ";\n"}

inline constexpr allowance known_allowances[] = {
    KILN_TYPE(ushort, unsigned short),
    KILN_TYPE(uint, unsigned),
    KILN_TYPE(ulong, unsigned long),
    KILN_TYPE(u_char, unsigned char),
    KILN_TYPE(u_short, unsigned short),
    KILN_TYPE(u_int, unsigned),
    KILN_TYPE(u_long, unsigned long),
    KILN_TYPE(u_int8_t, unsigned char),
    KILN_TYPE(u_int16_t, unsigned short),
    KILN_TYPE(u_int32_t, unsigned),
    KILN_TYPE(u_int64_t, unsigned long long),
    KILN_TYPE(ssize_t, ptrdiff_t),
    KILN_TYPE(int8_t, signed char),
    KILN_TYPE(int16_t, short),
    KILN_TYPE(int32_t, int),
    KILN_TYPE(int64_t, long long),
    KILN_TYPE(uint8_t, unsigned char),
    KILN_TYPE(uint16_t, unsigned short),
    KILN_TYPE(uint32_t, unsigned),
    KILN_TYPE(uint64_t, unsigned long long),
    {is_undefined,
     " INFINITY NAN HUGE_VAL* MAXFLOAT M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI "
     "M_SQRT2 M_SQRT1_2 FP_NAN FP_INFINITE FP_ZERO FP_SUBNORMAL FP_NORMAL float_t double_t fpclassify isnormal "
     "isgreater* isless* isunordered ",
     maths, true},
    {is_not_in_std, maths_functions, maths},
    {is_ambiguous, maths_functions, maths},
    {is_undefined,
     " CHAR_BIT CHAR_M* SCHAR_M* UCHAR_MAX SHRT_M* USHRT_MAX INT_MIN INT_MAX UINT_MAX LONG_MIN LONG_MAX ULONG_MAX "
     "LLONG_M* ULLONG_MAX ",
     device_source::climits, true},
    {is_undefined,
     " intptr_t uintptr_t intmax_t uintmax_t int_fast* uint_fast* int_least* uint_least* INT8_* INT16_* INT32_* "
     "INT64_* "
     "UINT8_* UINT16_* UINT32_* UINT64_* SIZE_MAX ",
     device_source::cstdint},
    {is_not_in_std, " int8_t int16_t int32_t int64_t uint* intptr_t ", device_source::cstdint},
    {is_undefined, " FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON ", device_source::cfloat},
    {is_undefined, " RAND_MAX EXIT_SUCCESS EXIT_FAILURE ", device_source::cstdlib, true},
    {is_undefined, " CLOCKS_PER_SEC ", "#define CLOCKS_PER_SEC 1000000L\n", true},
    {is_not_in_std, " free labs llabs malloc size_t ", device_source::cstdlib},
    {is_undefined, " offsetof ", device_source::cstddef},
    {is_not_in_std, " ptrdiff_t nullptr_t ", device_source::cstddef},
    {is_not_in_std, nullptr, device_source::whole_algorithm},
    {is_undefined, nullptr, device_source::whole_algorithm},
    {"no instance of function template \"", " min max clamp ", device_source::whole_algorithm},
    {is_not_in_std, " min max ", device_source::algorithm},
    {is_not_in_std,
     " common_type* conditional* decay* enable_if* false_type integral_constant is_* make_signed* make_unsigned* "
     "remove_* true_type ",
     "#include <type_traits>\n"},
    {is_not_in_std, " numeric_limits ", "#include <limits>\n"},
    {"use of the \"", " register ", "#define register\n"},  // which C++17 dropped, and nvcc still takes
    {"/thrust/system/", " cuda ", device_source::sequential_thrust},
    {"\"", " CUtensorMap_st ", "#include <cuda.h>\n"},  // which cannot come after <kiln/tensor_map.cuh>
    // With nvcc these come before any macro of the user's.
    {"invocation of macro \"", " min max ", "#include <array>\n#include <limits>\n"},
    {"#undefing ", " min max ", "#include <array>\n#include <limits>\n"},
};

#undef KILN_TYPE

/// What is of use to the host alone. To include one does no harm.
inline constexpr const char* host_headers[] = {
    "cctype",    "cerrno",   "ctime",       "ctype.h",    "deque",         "errno.h",
    "exception", "fcntl.h",  "filesystem",  "fstream",    "getopt.h",      "initializer_list",
    "iomanip",   "iosfwd",   "iostream",    "istream",    "list",          "malloc.h",
    "map",       "memory.h", "mutex",       "new",        "omp.h",         "ostream",
    "pthread.h", "queue",    "random",      "set",        "sstream",       "stack",
    "stdexcept", "string",   "string_view", "sys/stat.h", "sys/time.h",    "sys/types.h",
    "thread",    "time.h",   "typeinfo",    "unistd.h",   "unordered_map", "unordered_set",
    "vector"};

/// Those that one source has turned out to need.
class allowances {
public:
    /// The first header of a job, which is empty until there are some.
    static constexpr const char* header_name = "kiln/allowances";

    /// For the keys of the cache. It changes with any allowance whose source is not a standard header's.
    static constexpr const char* edition = "allowances 3";

    /// `#if` takes a macro that it does not know for 0, and `#ifdef` takes the other branch, without a complaint.
    [[KILN_COLD]] void for_conditions_in(std::string_view source) {
        while (!source.empty()) {
            const std::string_view directive = directive_of(take_line(source));
            std::string_view previous = identifier_at(directive, 0);
            if (!previous.starts_with("if") && !previous.starts_with("elif")) continue;
            for (std::size_t at = 0; at < directive.size(); at += identifier_at(directive, at).size() + 1) {
                const std::string_view word = identifier_at(directive, at);
                if (word.empty()) continue;
                const bool is_tested = previous == "defined" || previous.ends_with("def");
                if (word[0] <= 'Z') allow(is_undefined, word, is_tested);
                previous = word;
            }
        }
    }

    /// Returns whether another attempt may fare better.
    [[nodiscard, KILN_COLD]] bool for_errors_in(std::string_view log) {
        const std::size_t before = source_.size() + headers_.size();
        if (!has_host_code_ && log.find("not allowed in JIT mode") != std::string_view::npos) {
            has_host_code_ = true;
            source_.insert(0, device_source::host_code);
        }
        for (const allowance& each : known_allowances) {
            const std::string_view complaint = each.complaint;
            for (std::size_t at = log.find(complaint); at != std::string_view::npos; at = log.find(complaint, at)) {
                at += complaint.size();
                if (log.substr(at).starts_with("std::")) at += 5;
                allow(complaint, identifier_at(log, at));
            }
        }
        for (const char* name : host_headers) {
            bool is_missing = log.find(text("cannot open source file \"{}\"", name)) != std::string_view::npos;
            for (const char* given : headers_) is_missing = is_missing && given != name;
            if (is_missing) headers_.push_back(name);
        }
        return source_.size() + headers_.size() != before;
    }

    /// The result points into this object.
    [[nodiscard, KILN_COLD]] compile_job applied_to(compile_job job) const {
        job.header_sources[0] = source_.c_str();
        for (const char* name : headers_) job.add_header(name, device_source::streams);
        if (has_host_code_) job.flags.push_back("-default-device");
        return job;
    }

    /// Whether the errors that are left may be those of host code.
    [[nodiscard, KILN_COLD]] bool blames_host_code(std::string_view log) const noexcept {
        return has_host_code_ || (!headers_.empty() && log.find(is_not_in_std) != std::string_view::npos);
    }

private:
    [[KILN_COLD]] void allow(std::string_view complaint, std::string_view word, bool only_predefined = false) {
        for (const allowance& each : known_allowances) {
            if (complaint != each.complaint || source_.find(each.source) != std::string::npos) continue;
            if ((each.is_predefined || !only_predefined) && is_allowed_by(each, word)) source_ += each.source;
        }
    }

    [[nodiscard, KILN_COLD]] static bool is_allowed_by(const allowance& rule, std::string_view word) {
        if (rule.words == nullptr) {
            for (const std::string_view token : tokens_of(rule.source)) {
                if (token == word) return true;
            }
            return false;
        }
        const std::string_view words = rule.words;
        bool is_found = words.find(text(" {} ", word)) != std::string_view::npos;
        for (; !is_found && !word.empty(); word.remove_suffix(1))
            is_found = words.find(text(" {}*", word)) != std::string_view::npos;
        return is_found;
    }

    std::string source_;
    compile_job::strings headers_;
    bool has_host_code_ = false;
};

}  // namespace kiln::detail
