#include "support/support.hpp"

using namespace kiln::detail;
using kiln::shape, kiln::slice;
using places = std::vector<std::int64_t>;

namespace {

places positions_of(const layout& arranged) {
    places found{arranged.offset};
    for (std::size_t axis = 0; axis < arranged.rank(); ++axis) {
        places next;
        for (const std::int64_t start : found) {
            for (std::int64_t i = 0; i < arranged.shape[axis]; ++i) next.push_back(start + i * arranged.strides[axis]);
        }
        found = next;
    }
    return found;
}

layout part(const layout& whole, const std::vector<subscript>& indices) { return indexed(whole, indices); }

}  // namespace

TEST_CASE("shapes take any integers, and print as tuples", "[core]") {
    CHECK(shape{std::size_t{2}, 3, std::int8_t{4}} == shape{std::vector<unsigned>{2, 3, 4}});
    CHECK(to_string(shape{}) == "()");
    CHECK(to_string(shape{4}) == "(4,)");
    CHECK(to_string(shape{2, 3}) == "(2, 3)");
    CHECK(shape{2, 3}[-1] == 3);
    CHECK_ERROR((shape{2, 3}[2]), kiln::shape_error, "axis 2", "(2, 3)");
    CHECK_ERROR(shape{std::vector<int>(17, 1)}, kiln::shape_error, "16");
    CHECK_ERROR(checked_size({2, -3}), kiln::shape_error, "negative");
    CHECK_ERROR(checked_size({1LL << 40, 0, 1LL << 40}), kiln::shape_error, "overflows");
    CHECK_ERROR(checked_size(UINT64_MAX, 4), kiln::shape_error, "overflows");
}

TEST_CASE("shapes broadcast as in NumPy", "[core]") {
    CHECK(broadcast_shapes({8, 1, 6, 1}, {7, 1, 5}) == shape{8, 7, 6, 5});
    CHECK(broadcast_shapes({}, {0}) == shape{0});
    CHECK(broadcast_shapes({1}, {3, 0}) == shape{3, 0});
    CHECK_ERROR(broadcast_shapes({2, 1}, {8, 4, 3}), kiln::shape_error, "(2, 1)", "(8, 4, 3)");
    CHECK_ERROR(broadcast_shapes({0}, {2}), kiln::shape_error, "(0,)", "(2,)");
}

TEST_CASE("slices select what Python's do", "[core]") {
    const auto of_five = [](const slice& range) { return positions_of(part(row_major(5), {range})); };
    CHECK(of_five({}) == places{0, 1, 2, 3, 4});
    CHECK(of_five({1, -1}) == places{1, 2, 3});
    CHECK(of_five({-100, 100, 2}) == places{0, 2, 4});
    CHECK(of_five({.step = -1}) == places{4, 3, 2, 1, 0});
    CHECK(of_five({3, 0, -2}) == places{3, 1});
    CHECK(of_five({.stop = -100, .step = -3}) == places{4, 1});
    CHECK(of_five({.start = -100, .step = -1}).empty());
    CHECK(of_five({3, 2}).empty());
    CHECK(of_five({.start = 5}).empty());
    CHECK(of_five({.stop = INT64_MAX, .step = INT64_MAX}) == places{0});
    CHECK(of_five({.step = INT64_MIN}) == places{4});
    CHECK_ERROR(of_five({.step = 0}), kiln::argument_error, "step");
}

TEST_CASE("indices, new axes and an ellipsis combine", "[core]") {
    const layout whole = row_major({2, 3, 4});
    CHECK(positions_of(part(whole, {1, -1})) == places{20, 21, 22, 23});
    CHECK(positions_of(part(whole, {kiln::ellipsis, 2})) == places{2, 6, 10, 14, 18, 22});
    CHECK(part(whole, {kiln::newaxis, 0, kiln::ellipsis, kiln::newaxis}).shape == shape{1, 3, 4, 1});
    CHECK(part(whole, {1, 2, 3, kiln::ellipsis}).rank() == 0);
    CHECK_ERROR(part(whole, {0, 3}), kiln::argument_error, "index 3", "axis 1", "(2, 3, 4)");
    CHECK_ERROR(part(whole, {-3}), kiln::argument_error, "index -3");
    CHECK_ERROR(part(whole, {0, 0, 0, 0}), kiln::shape_error, "4 indices");
    CHECK_ERROR(part(whole, {kiln::ellipsis, kiln::ellipsis}), kiln::argument_error, "ellipsis");
    CHECK_ERROR(permuted(whole, {0, 1}), kiln::shape_error, "every axis");
    CHECK_ERROR(permuted(whole, {0, 1, -2}), kiln::shape_error, "twice");
}

TEST_CASE("reshape gives a view exactly when strides can describe one", "[core]") {
    const layout sources[] = {part(row_major({4, 12}), {slice{}, slice{.step = 2}}),
                              part(row_major({4, 7}), {slice{}, slice{1}}),
                              transposed(row_major({6, 4})),
                              part(row_major({2, 1, 5, 4}), {slice{.step = -1}, slice{}, slice{2}}),
                              broadcast(row_major(6), {4, 6}),
                              part(row_major(24), {slice{.step = -1}})};
    const shape targets[] = {{24},      {2, 12},   {12, 2},      {4, 6},       {6, 4},
                             {2, 2, 6}, {4, 2, 3}, {1, 8, 1, 3}, {2, 2, 3, 2}, {3, 8}};
    for (const layout& from : sources) {
        for (const shape& to : targets) {
            // The only possible strides are the steps from the first element to its neighbours.
            const places expected = positions_of(from);
            layout guess = row_major(to);
            guess.offset = from.offset;
            for (std::size_t axis = 0; axis < to.size(); ++axis) {
                guess.strides[axis] =
                    to[axis] == 1 ? 0 : expected[static_cast<std::size_t>(guess.strides[axis])] - from.offset;
            }
            CAPTURE(from.shape, to);
            if (positions_of(guess) == expected) {
                CHECK(positions_of(reshaped(from, to)) == expected);
            } else {
                CHECK_ERROR(reshaped(from, to), kiln::shape_error, "eval");
            }
        }
    }
}

TEST_CASE("reshape infers one extent, and invents no elements", "[core]") {
    CHECK(reshaped(row_major(12), {3, -1}).shape == shape{3, 4});
    CHECK(reshaped(row_major(0), {-1, 5}).shape == shape{0, 5});
    CHECK_ERROR(reshaped(row_major(12), {5, -1}), kiln::shape_error, "12 elements");
    CHECK_ERROR(reshaped(row_major(12), {-1, -1}), kiln::shape_error, "negative");
    CHECK_ERROR(reshaped(row_major(0), {0, -1}), kiln::shape_error, "cannot reshape");
    CHECK_ERROR(reshaped(row_major(0), {}), kiln::shape_error, "cannot reshape");
}
