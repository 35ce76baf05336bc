#pragma once

#include "../native/worker.hpp"
#include "cases.hpp"
#include "data.hpp"

#include <kiln/kiln.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

// The operations of the sweep, written with kiln.
namespace bench {

/// A case with its arrays on the device.
struct prepared_case {
    std::function<void(int calls)> run;
    std::function<digest()> digest_of_result;
    std::size_t size = 0;  ///< of the result
};

[[nodiscard]] inline extents result_shape(const sweep_case& of) {
    if (of.operation == "sum") return {};
    if (of.operation == "row_sums") return {of.shape[0]};
    if (of.operation == "column_sums") return {of.shape[1]};
    extents shape = of.shape;
    for (std::size_t i = 0; i < of.order.size(); ++i) shape[i] = of.shape[static_cast<std::size_t>(of.order[i])];
    return shape;
}

/// Reading each input once and writing the result. A sum of integers has 8 bytes.
[[nodiscard]] inline std::int64_t fewest_bytes(const sweep_case& of) {
    const std::int64_t each = of.type == "int8" ? 1 : of.type == "float32" ? 4 : 8;
    const bool widens = of.type == "int8" && of.operation.find("sum") != std::string::npos;
    std::int64_t read = product(of.shape);
    if (of.operation == "add") read *= 2;
    if (of.operation == "broadcast") read += of.shape[0] + of.shape[1];
    return read * each + product(result_shape(of)) * (widens ? 8 : each);
}

template <class T>
[[nodiscard]] kiln::gpu_view<T> allocated(const extents& shape, std::int64_t offset) {
    return kiln::empty<T>({offset + product(shape)})(kiln::slice{.start = offset}).reshape(shape);
}

/// Each call builds `formula()` anew, and assigns it to an existing array, which starts with other values.
template <class Formula>
[[nodiscard]] prepared_case assigned(const sweep_case& wanted, const Formula& formula) {
    using result = typename decltype(formula())::value_type;
    const auto out = allocated<result>(result_shape(wanted), wanted.offsets[2]);
    const sweep_data<result> data;
    data.fill(out, 9);
    return {repeated([=] { out.assign(formula()); }), [=] { return data.digest_of(out); }, out.size()};
}

/// The sum of a whole array is no expression, but a new array.
template <class T>
[[nodiscard]] prepared_case summed(const kiln::gpu_view<const T>& a) {
    using result = decltype(sum(a));
    const auto total = std::make_shared<result>();
    const sweep_data<typename result::value_type> data;
    return {repeated([=] { *total = sum(a); }), [=] { return data.digest_of(*total); }, 1};
}

template <class T>
[[nodiscard]] prepared_case prepare_as(const sweep_case& wanted) {
    using kiln::axis, kiln::keepdims;
    const auto input = [data = sweep_data<T>{}](int seed, const extents& shape, std::int64_t offset) {
        const auto values = allocated<T>(shape, offset);
        data.fill(values, seed);
        return kiln::gpu_view<const T>{values};
    };
    const std::string& operation = wanted.operation;
    const auto a = input(1, wanted.shape, wanted.offsets[0]);

    if (operation == "add")
        return assigned(wanted, [a, b = input(2, wanted.shape, wanted.offsets[1])] { return a + b; });
    if (operation == "broadcast") {
        const auto r = input(2, {wanted.shape[1]}, 0), c = input(3, {wanted.shape[0], 1}, 0);
        return assigned(wanted, [=] { return a * r + c; });
    }
    if (operation == "permute")
        return assigned(wanted, [a, order = kiln::shape{wanted.order}] { return a.transpose(order); });
    if (operation == "sum") return summed(a);
    if (operation == "row_sums" || operation == "column_sums")
        return assigned(wanted, [a, along = operation == "row_sums" ? 1 : 0] { return sum(a, axis(along)); });
    if constexpr (std::is_same_v<T, float>) {
        if (operation == "softmax") {
            return assigned(wanted, [=] {
                const auto e = exp(a - max(a, axis(1), keepdims));
                return e / sum(e, axis(1), keepdims);
            });
        }
        if (operation == "layer_norm") {
            return assigned(wanted,
                            [=] { return (a - mean(a, axis(1), keepdims)) / sqrt(var(a, axis(1), keepdims) + 1e-5f); });
        }
    }
    throw std::invalid_argument{"there is no " + operation + " of " + wanted.type};
}

[[nodiscard]] inline prepared_case prepare(const sweep_case& wanted) {
    if (wanted.type == "int8") return prepare_as<std::int8_t>(wanted);
    if (wanted.type == "float32") return prepare_as<float>(wanted);
    if (wanted.type == "float64") return prepare_as<double>(wanted);
    throw std::invalid_argument{"the sweep has no type " + wanted.type};
}

}  // namespace bench
