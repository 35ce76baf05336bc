// Clusters the rows of a table: kmeans POINTS.npy CLUSTERS LABELS.npy
// The table is a 2-D array of doubles, as numpy.save writes it. Its columns are standardised first.

#include <kiln/interop/npy.hpp>
#include <kiln/kiln.hpp>

#include <cstdlib>
#include <iostream>
#include <string>

namespace {

using kiln::axis, kiln::gpu_array, kiln::newaxis, kiln::slice;
using table = kiln::gpu_view<const double>;

gpu_array<double> standardised(const table& points) {
    const auto spread = stddev(points, axis(0));
    return (points - mean(points, axis(0))) / where(spread > 0, spread, 1);
}

/// An expression for the squared distance from each point to each centre.
auto distances(const table& points, const table& centres) {
    return sum(square(points(slice{}, newaxis) - centres), axis(2));
}

/// Starts from the first point, and keeps adding the one that is furthest from the centres so far.
gpu_array<double> spread_out_centres(const table& points, long count) {
    auto centres = kiln::empty({count, points.shape()[1]});
    centres(0) = points(0);
    for (long chosen = 1; chosen < count; ++chosen) {
        centres(chosen) = take(points, argmax(min(distances(points, centres(slice{0, chosen})), axis(1))), axis(0));
    }
    return centres;
}

/// Lloyd's algorithm.
gpu_array<std::int64_t> cluster(const table& points, long count) {
    gpu_array centres = spread_out_centres(points, count);
    auto labels = kiln::full<std::int64_t>(points.shape()[0], -1);
    for (int round = 1; round <= 300; ++round) {
        gpu_array nearest = argmin(distances(points, centres), axis(1));
        if (all(nearest == labels)) break;
        labels = std::move(nearest);

        auto totals = zeros_like(centres);
        auto members = kiln::zeros({count, 1});
        scatter_add(totals, labels, points);
        scatter_add(members, labels, 1);
        copyto(centres, totals / members, members > 0);
    }
    std::cout << "Centres, in standard deviations from the mean:\n" << centres << '\n';
    return labels;
}

}  // namespace

int main(int count, char** arguments) {
    if (count != 4) {
        std::cerr << "usage: kmeans POINTS.npy CLUSTERS LABELS.npy\n";
        return 2;
    }
    try {
        const auto points = kiln::load_npy<double>(arguments[1]);
        char* end = nullptr;
        const long clusters = std::strtol(arguments[2], &end, 10);
        if (points.ndim() != 2)
            throw std::runtime_error{"the table must have two axes, not shape " + to_string(points.shape())};
        if (*end != '\0' || clusters < 1 || clusters > points.shape()[0])
            throw std::runtime_error{"CLUSTERS must be a whole number from 1 to the number of rows"};
        if (!all(isfinite(points))) throw std::runtime_error{"the table holds NaN or an infinity"};
        kiln::save_npy(arguments[3], cluster(standardised(points), clusters));
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
