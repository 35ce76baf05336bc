#include "support/support.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <stdexcept>

// Replays what numpy/make_expected.py recorded of NumPy, in the format that it describes. It works on the untyped
// layer, so that it instantiates nothing for each operation or type.

namespace entries {

namespace op = kiln::detail::operations;

// None can be missing: the script records every entry of the table, and each that it records must be here.
// clang-format off
constexpr const kiln::detail::operation* every_entry[] = {
    &op::add, &op::subtract, &op::multiply, &op::divide, &op::negative, &op::positive, &op::square, &op::reciprocal,
    &op::fma, &op::floor_divide, &op::remainder, &op::fmod, &op::pow, &op::abs, &op::fabs, &op::sign, &op::signbit,
    &op::copysign, &op::conj, &op::nextafter, &op::real_part, &op::imaginary_part, &op::from_parts,
    &op::integral_part, &op::fractional_part, &op::significand, &op::binary_exponent, &op::scale, &op::maximum,
    &op::minimum, &op::fmax, &op::fmin, &op::clip, &op::where, &op::equal, &op::not_equal, &op::less, &op::less_equal,
    &op::greater, &op::greater_equal, &op::isnan, &op::isinf, &op::isfinite, &op::logical_and, &op::logical_or,
    &op::logical_xor, &op::logical_not, &op::bitwise_and, &op::bitwise_or, &op::bitwise_xor, &op::bitwise_invert,
    &op::bitwise_left_shift, &op::bitwise_right_shift, &op::floor, &op::ceil, &op::trunc, &op::round, &op::sqrt,
    &op::exp, &op::exp2, &op::expm1, &op::log, &op::log2, &op::log10, &op::log1p, &op::sin, &op::cos, &op::sinh,
    &op::cosh, &op::tan, &op::tanh, &op::asin, &op::acos, &op::asinh, &op::acosh, &op::atan, &op::atanh, &op::cbrt,
    &op::erf, &op::erfc, &op::lgamma, &op::tgamma, &op::atan2, &op::hypot, &op::rsqrt, &op::logaddexp};
// clang-format on

}  // namespace entries

namespace {

using namespace kiln::detail;

const operation& operation_named(const std::string& name) {
    for (const operation* each : entries::every_entry) {
        if (name == each->name) return *each;
    }
    throw std::out_of_range{"add " + name + " to every_entry"};
}

/// What the test needs to know of an element type.
struct element_type {
    dtype type;
    number (*read)(const char* from);
    long double (*read_part)(const char* from, std::size_t part);

    [[nodiscard]] std::size_t parts() const { return type.is_complex() ? 2 : 1; }
};

template <class T>
T element_at(const char* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
long double part_at(const char* from, std::size_t part) {
    if constexpr (complex_type<T>) {
        return element_at<typename T::value_type>(from + part * sizeof(T) / 2);
    } else {
        return element_at<T>(from);
    }
}

template <class... Types>
std::map<std::string, element_type> by_name(const std::tuple<Types...>& /*list*/) {
    return {{name_of(dtype_of<Types>),
             {dtype_of<Types>, [](const char* from) { return number{element_at<Types>(from)}; }, part_at<Types>}}...};
}

/// Elements on the host.
struct column {
    const element_type* of = nullptr;
    std::vector<char> data;

    [[nodiscard]] long double part(std::size_t element, std::size_t which) const {
        return of->read_part(&data[element * of->type.size], which);
    }

    [[nodiscard]] std::string show(std::size_t element) const {
        std::ostringstream out;
        out << std::setprecision(20) << part(element, 0);
        if (of->type.is_complex()) out << std::showpos << part(element, 1) << 'i';
        return out.str();
    }
};

struct recorded_operand {
    bool is_scalar = false;
    column values;
    term given;
};

/// How one part of one expected value is compared.
struct allowance {
    double error;            ///< absolute; infinite where any answer is right
    std::uint64_t any_sign;  ///< whether a zero or an infinity may have either sign

    [[nodiscard]] bool accepts(long double actual, long double expected) const {
        if (std::isinf(error)) return true;
        if (std::isnan(expected)) return std::isnan(actual);
        const bool signs_agree = any_sign != 0 || std::signbit(actual) == std::signbit(expected);
        if (std::isinf(expected)) return std::isinf(actual) && signs_agree;
        if (expected == 0 && actual == 0) return signs_agree;
        return std::abs(actual - expected) <= error;
    }
};

struct recorded_result {
    std::string name;
    node_ptr graph;
    column expected;
    std::vector<allowance> allowances;
};

/// One list of operands, and what each operation made of them.
class recorded_case {
public:
    explicit recorded_case(std::istream& in) : in_{in} {
        std::size_t operands = 0;
        std::size_t results = 0;
        in_ >> size_ >> operands >> results;
        for (std::size_t i = 0; i < operands; ++i) read_operand();
        for (std::size_t i = 0; i < results; ++i) read_result();
    }

    /// Computes as many results in each kernel as it can have.
    void check_values() const {
        for (std::size_t first = 0; first < results_.size() && size_ != 0; first += max_results) {
            const auto batch = std::span{results_}.subspan(first, std::min(max_results, results_.size() - first));
            std::vector<node_ptr> graphs;
            std::vector<any_view> places;
            for (const recorded_result& each : batch) {
                graphs.push_back(each.graph);
                places.push_back(new_storage(default_context(), each.graph->type(), {size_}));
            }
            assign(places, graphs, true);
            for (std::size_t i = 0; i < batch.size(); ++i)
                compare(batch[i], {batch[i].expected.of, downloaded<char>(bytes_of(places[i]))});
        }
    }

private:
    std::string read_word() {
        std::string word;
        in_ >> word;
        in_.ignore();
        return word;
    }

    template <class T>
    std::vector<T> read_items(std::size_t count) {
        std::vector<T> items(count);
        if (!in_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T))))
            FAIL("the recording ends early");
        return items;
    }

    column read_column(const std::string& type_name, std::size_t count) {
        static const auto types = by_name(number_types{});
        const element_type& of = types.at(type_name);
        return {&of, read_items<char>(count * of.type.size)};
    }

    void read_operand() {
        recorded_operand& added = operands_.emplace_back();
        added.is_scalar = read_word() == "scalar";
        added.values = read_column(read_word(), added.is_scalar ? 1 : size_);
        if (added.is_scalar) {
            added.given.value = added.values.of->read(added.values.data.data());
        } else {
            const any_view place = new_storage(default_context(), added.values.of->type, {size_});
            upload(bytes_of(place), added.values.data.data());
            added.given.graph = current_values(place);
        }
    }

    void read_result() {
        recorded_result added;
        added.name = read_word();
        const std::string expected = read_word();
        if (expected != "refused" && expected != "throws") {
            added.expected = read_column(expected, size_);
            added.allowances = read_items<allowance>(size_ * added.expected.of->parts());
        }
        const std::string actual = build_graph(added);
        if (actual != expected) {
            FAIL_CHECK(call(added.name) << ": " << actual << ", but NumPy: " << expected);
        } else if (added.graph != nullptr) {
            results_.push_back(std::move(added));
        }
    }

    /// Returns the outcome in the recording's words.
    std::string build_graph(recorded_result& result) const {
        if (result.name == cast_operation.name) {
            result.graph = cast_node(operands_[0].given.graph, result.expected.of->type);
            return name_of(result.graph->type());
        }
        std::vector<term> terms;
        std::vector<operand_type> given_types;
        for (const recorded_operand& each : operands_) {
            terms.push_back(each.given);
            given_types.push_back({each.given.type(), each.is_scalar});
        }
        const operation& op = operation_named(result.name);
        const operation_types types = types_of(op.rule, given_types);
        if (!op.takes(types.computing)) return "refused";
        try {
            result.graph = build(op, types, terms);
        } catch (const kiln::argument_error&) {
            return "throws";
        }
        return name_of(result.graph->type());
    }

    void compare(const recorded_result& result, const column& actual) const {
        constexpr int most_reports = 4;
        const std::size_t parts = actual.of->parts();
        int reports = 0;
        for (std::size_t i = 0; i < size_ && reports < most_reports; ++i) {
            bool is_right = true;
            for (std::size_t k = 0; k < parts; ++k)
                is_right &= result.allowances[i * parts + k].accepts(actual.part(i, k), result.expected.part(i, k));
            if (is_right) continue;
            FAIL_CHECK(call(result.name, i) << ": " << actual.show(i) << ", but NumPy: " << result.expected.show(i));
            ++reports;
        }
    }

    [[nodiscard]] std::string call(const std::string& name, std::optional<std::size_t> element = {}) const {
        std::string list;
        for (const recorded_operand& each : operands_) {
            const std::string value = each.is_scalar ? "scalar " + each.values.show(0)
                                      : element      ? each.values.show(*element)
                                                     : "array";
            append_item(list, name_of(each.values.of->type) + " " + value);
        }
        return name + "(" + list + ")";
    }

    std::istream& in_;
    std::size_t size_ = 0;
    std::vector<recorded_operand> operands_;
    std::vector<recorded_result> results_;
};

void replay(const std::string& name) {
    std::ifstream in{test::program_folder() / "numpy" / name, std::ios::binary};
    std::size_t cases = 0;
    in >> cases;
    REQUIRE(cases > 0);
    for (std::size_t i = 0; i < cases; ++i) recorded_case{in}.check_values();
}

}  // namespace

TEST_CASE("result types and refusals are NumPy's for all operand types", "[array][numpy]") { replay("types"); }
TEST_CASE("every cast agrees with NumPy", "[array][numpy]") { replay("casts"); }
TEST_CASE("operations on bools and integers agree with NumPy", "[array][numpy]") { replay("integers"); }
TEST_CASE("operations on floating values agree with NumPy", "[array][numpy]") { replay("floats"); }
TEST_CASE("operations on complex values agree with NumPy", "[array][numpy]") { replay("complex"); }
TEST_CASE("operations on arrays of two types agree with NumPy", "[array][numpy]") { replay("mixed"); }
TEST_CASE("operations with host scalars agree with NumPy", "[array][numpy]") { replay("scalars"); }
