#include "support/support.hpp"

#include <kiln/interop/npy.hpp>

#include <fstream>
#include <sstream>

// Operations on more than 2^32 elements. Each check also runs at a small size, so that it stays right without a GPU.

using bytes = std::vector<std::uint8_t>;
using kiln::axis, kiln::slice, kiln::index_range;

namespace {

/// A little over 2^bits.
struct sizes {
    explicit sizes(int bits) : size{(std::int64_t{1} << bits) + 8}, side{(std::int64_t{1} << bits / 2) + 1} {}

    /// Zeros, but for a 1 at the front and a 2 at the back.
    [[nodiscard]] kiln::gpu_array<std::uint8_t> marked() const {
        auto line = kiln::zeros<std::uint8_t>(size);
        line(0) = 1;
        line(-1) = 2;
        return line;
    }

    std::int64_t size;
    std::int64_t side;  ///< of a square
};

void makers(const sizes& of) {
    const auto [size, side] = of;
    CHECK(count_nonzero(kiln::full<std::uint8_t>(size, 3) == 3).item() == size);
    const auto identity = kiln::eye<std::uint8_t>(side);
    CHECK(count_nonzero(identity).item() == side);
    CHECK(count_nonzero(diagonal(identity)).item() == side);
    CHECK(kiln::linspace<std::uint8_t>(0, 255, size)(slice{-2}).to_host() == bytes{254, 255});
    CHECK(kiln::arange<kiln::bfloat16>(size)(-8).item() == static_cast<double>(size - 8));
}

void grids(const sizes& of) {
    const std::int64_t side = of.side;
    auto line = kiln::ones<std::uint8_t>(side);
    line(-1) = 3;
    auto square = eval(outer(line, line + 1));
    CHECK(square(slice{-2}, slice{-2}).to_host() == bytes{2, 4, 6, 12});
    CHECK(sum(square).item() == static_cast<std::uint64_t>((side + 2) * (2 * side + 2)));
    square = square.transpose();
    CHECK(square(slice{-2}, slice{-2}).to_host() == bytes{2, 6, 4, 12});
    const auto [x, y] = meshgrid(line, line);
    square = x * 10 + y;
    CHECK(square(slice{-2}, slice{-2}).to_host() == bytes{11, 31, 13, 33});
    square = broadcast_to(flip(line), {side, side});
    CHECK(square(-1, slice{0, 2}).to_host() == bytes{3, 1});
}

void rearrangements(const sizes& of) {
    const std::int64_t size = of.size;
    const auto line = of.marked();
    const auto halves = line.reshape({2, -1});
    CHECK(stack(line, flip(line))(slice{}, slice{.step = size - 1}).to_host() == bytes{1, 2, 2, 1});
    CHECK(argmax(stack(halves(1), halves(0), axis(1))).item() == size - 2);
    CHECK(argmax(eval(ravel(flip(halves, axis(0)).transpose()))).item() == size - 2);
    CHECK(eval(pad(line, {0, 2}, kiln::pad_mode::symmetric))(slice{-3}).to_host() == bytes{2, 2, 0});
    CHECK(argmax(eval(take(line, (index_range(size) + 3) % size))).item() == size - 4);
}

void scatters(const sizes& of) {
    const auto [size, side] = of;
    auto line = of.marked();
    scatter_add(line, {size - 1, size - 2, -1}, 100);
    CHECK(line(slice{-3}).to_host() == bytes{0, 100, 202});

    // As many indices as that. Each bin is named once for each row of a square.
    const auto columns = index_range({side, side}, axis(1));
    auto bins = kiln::zeros<int>(side);
    scatter_add(bins, columns, 1);
    CHECK(count_nonzero(bins == side).item() == side);
    put(bins, columns, -index_range({side, side}, axis(0)));
    CHECK(count_nonzero(bins == 1 - side).item() == side);
}

void reductions(const sizes& of) {
    const std::int64_t size = of.size;
    const auto line = of.marked();
    CHECK(prod(line + 1).item() == 6);
    CHECK(any(line == 2).item());
    CHECK_FALSE(all(line < 2).item());
    CHECK(argmin(2 - line).item() == size - 1);
    CHECK(norm(line).item() == std::sqrt(5.0));
    CHECK(vdot(line.reshape({2, -1}), line).item() == 5);
    CHECK_FALSE(allclose(line, 0, {.atol = 1.5}).item());
    CHECK(argmax(eval(max(line(kiln::newaxis), axis(0)))).item() == size - 1);  // as many results as that
    const auto count = static_cast<double>(size);
    CHECK(std::abs(stddev(line).item() / std::sqrt(5 / count - 9 / count / count) - 1) < 1e-9);
}

void copies(const sizes& of) {
    const auto line = of.marked();
    bytes host(line.size(), 9);
    flip(line).copy_to(host);
    CHECK((host.front() == 2 && host[host.size() - 2] == 0 && host.back() == 1));
    auto back = kiln::to_gpu(host);
    CHECK(count_nonzero(back != flip(line)).item() == 0);
    const auto [doubled, is_set] = eval(back * 2, back != 0);
    CHECK((doubled(-1).item() == 2 && is_set(-1).item()));
}

void printing(const sizes& of) {
    const auto line = of.marked();
    std::ostringstream out;
    out << line << line.reshape({2, -1}) + 1;
    CHECK(out.str() == "[1 0 0 ... 0 0 2][[2 1 1 ... 1 1 1]\n [1 1 1 ... 1 1 3]]");
}

/// In Fortran order, which takes all that the other order takes and a transposition.
void files(const sizes& of) {
    const test::scratch_folder folder;
    const std::string path = folder.path("huge.npy");
    auto line = of.marked();
    line(-2) = 7;
    const auto columns = line.reshape({2, -1}).transpose();
    kiln::save_npy(path, columns);
    CHECK(std::filesystem::file_size(path) == 128 + line.size());
    CHECK(std::ifstream{path, std::ios::binary}.seekg(-2, std::ios::end).get() == 7);
    const auto loaded = kiln::load_npy<std::uint8_t>(path);
    REQUIRE(loaded.shape() == columns.shape());
    CHECK(count_nonzero(loaded != columns).item() == 0);
}

void at_full_size(void (&check)(const sizes&)) {
    test::require_hardware();
    check(sizes{32});
}

}  // namespace

TEST_CASE("the checks for huge arrays hold for small ones", "[array]") {
    for (const auto check : {makers, grids, rearrangements, scatters, reductions, copies, printing, files})
        check(sizes{12});
}

TEST_CASE("makers reach past 2^32 elements", "[array][huge]") { at_full_size(makers); }
TEST_CASE("outer products, grids and transposes reach past 2^32 elements", "[array][huge]") { at_full_size(grids); }
TEST_CASE("stack, ravel, pad and take reach past 2^32 elements", "[array][huge]") { at_full_size(rearrangements); }
TEST_CASE("scatters reach past 2^32 elements and indices", "[array][huge]") { at_full_size(scatters); }
TEST_CASE("every reduction reaches past 2^32 elements", "[array][huge]") { at_full_size(reductions); }
TEST_CASE("copies and several results reach past 2^32 elements", "[array][huge]") { at_full_size(copies); }
TEST_CASE("an array of over 2^32 elements prints", "[array][huge]") { at_full_size(printing); }
TEST_CASE("a .npy file of over 2^32 elements saves and loads", "[npy][huge]") { at_full_size(files); }
