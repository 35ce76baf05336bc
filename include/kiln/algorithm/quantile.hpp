#pragma once

#include <kiln/algorithm/sort.hpp>
#include <kiln/array/functions/reductions.hpp>
#include <kiln/core/detail/arithmetic.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>

// Order statistics, over everything or over `axis(...)`, with `keepdims` if asked. Each sorts, and returns an array
// that is double for integers. A NaN among the elements, or no element, gives NaN.

namespace kiln {
namespace detail {

/// An input sorted over the axes that a call folds.
template <class T>
class order_statistics {
public:
    static_assert(real_number<T>, "medians and quantiles are of real numbers");
    using real = accumulated<T>;

    order_statistics(const expression<T>& source, const folding& over)
        : kept_{reduced_shape(over.space, over.axes, over.keeps_axes)}, length_{folded_count(over.space, over.axes)} {
        axis_list order;
        for (const bool is_folded : {false, true}) {
            for (std::size_t i = 0; i < over.space.size(); ++i) {
                if (((over.axes >> i & 1) != 0) == is_folded) order.push_back(i);
            }
        }
        lines_ = kiln::sort(kiln::reshape(source.transpose(order), {size_of(kept_), length_}));
    }

    [[nodiscard]] expression<real> median() const {
        if (length_ == 0) return undefined();
        const expression<real> high = at(length_ / 2);
        if (length_ % 2 != 0) return unless_nan(high);
        const expression<real> low = at(length_ / 2 - 1);
        return unless_nan(where(isfinite(low + high), (low + high) / 2, low / 2 + high / 2));
    }

    /// NumPy's default method, which interpolates from the nearer element.
    template <class Real = real>
    [[nodiscard]] expression<Real> quantile(double fraction) const {
        if (length_ == 0) return astype<Real>(undefined());
        const double place = fraction * static_cast<double>(length_ - 1);
        const auto below = static_cast<std::int64_t>(place);
        const double beyond = place - static_cast<double>(below);
        const expression<real> low = at(below);
        const expression<real> high = at(least_of(below + 1, length_ - 1));
        const expression<Real> nearer = astype<Real>(beyond < 0.5 ? low : high);
        const double share = beyond < 0.5 ? beyond : beyond - 1;
        return unless_nan<Real>(nearer + where(isfinite(high - low), astype<Real>(high - low) * share,
                                               astype<Real>(high / 2 - low / 2) * (2 * share)));
    }

    [[nodiscard]] const shape& kept() const noexcept { return kept_; }
    [[nodiscard]] const context_ptr& context() const noexcept { return any_view_of(lines_).memory->context; }

private:
    [[nodiscard]] expression<real> at(std::int64_t rank) const {
        return astype<real>(lines_(slice{}, rank).reshape(kept_));
    }

    /// NaN sorts last.
    template <class Real = real>
    [[nodiscard]] expression<Real> unless_nan(const std::type_identity_t<expression<Real>>& value) const {
        const expression<Real> last = astype<Real>(at(length_ - 1));
        return where(isnan(last), last, value);
    }

    [[nodiscard]] expression<real> undefined() const {
        return expression<real>{
            load_node(filled_storage(context(), assignable_as<real>(std::numeric_limits<real>::quiet_NaN()), kept_))};
    }

    shape kept_;
    std::int64_t length_;
    gpu_array<T> lines_;
};

inline void require_fraction(double fraction) {
    if (!(fraction >= 0 && fraction <= 1))
        fail<argument_error>("a quantile lies from 0 to 1, and {} does not", fraction);
}

}  // namespace detail

/// The middle element, or the mean of the middle two.
template <detail::array_like A, detail::reduction_option... Options>
[[nodiscard]] gpu_array<detail::averaged<detail::value_of<A>>> median(const A& source, const Options&... options) {
    return detail::order_statistics<detail::value_of<A>>{source, detail::folding{source.shape(), options...}}.median();
}

/// The value a `fraction` of the way through the sorted elements, interpolated linearly. Throws `argument_error` unless
/// that is from 0 to 1.
template <detail::array_like A, detail::reduction_option... Options>
[[nodiscard]] gpu_array<detail::averaged<detail::value_of<A>>> quantile(const A& source, double fraction,
                                                                        const Options&... options) {
    detail::require_fraction(fraction);
    return detail::order_statistics<detail::value_of<A>>{source, detail::folding{source.shape(), options...}}.quantile(
        fraction);
}

/// Several quantiles from one sort, along a new first axis. As in NumPy, they are double.
template <detail::array_like A, detail::reduction_option... Options>
[[nodiscard]] gpu_array<double> quantile(const A& source, std::span<const double> fractions,
                                         const Options&... options) {
    for (const double fraction : fractions) detail::require_fraction(fraction);
    const detail::order_statistics<detail::value_of<A>> sorted{source, detail::folding{source.shape(), options...}};
    shape extents{fractions.size()};
    for (const std::int64_t extent : sorted.kept()) extents.push_back(extent);
    gpu_array<double> results{detail::new_storage(sorted.context(), detail::dtype_of<double>, extents)};
    for (std::size_t i = 0; i < fractions.size(); ++i) results(i) = sorted.template quantile<double>(fractions[i]);
    return results;
}

template <detail::array_like A, detail::reduction_option... Options>
[[nodiscard]] gpu_array<double> quantile(const A& source, std::initializer_list<double> fractions,
                                         const Options&... options) {
    return kiln::quantile(source, std::span<const double>{fractions.begin(), fractions.size()}, options...);
}

}  // namespace kiln
