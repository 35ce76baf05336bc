#include "support/support.hpp"

#include <kiln/array/memory/storage.hpp>
#include <kiln/driver/driver_function.hpp>
#include <kiln/driver/green_context.hpp>
#include <kiln/driver/memory/memory_resource.hpp>

using ints = std::vector<int>;
using kiln::pitched_memory;

namespace {

ints counting(std::size_t count) {
    return test::table(count, [](int i) { return i; });
}

ints elements_of(const pitched_memory& rows) {
    ints host(rows.width_bytes() / sizeof(int) * rows.height() * rows.depth());
    rows.copy_to(host);
    return host;
}

}  // namespace

TEST_CASE("pitched memory has aligned rows, which kernels and views step over", "[driver][memory]") {
    const pitched_memory image{{3 * sizeof(int), 2}};
    const auto alignment = static_cast<std::size_t>(kiln::device{}.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT));
    CHECK(image.pitch() == alignment);
    CHECK(image.memory().native_handle() % alignment == 0);
    image.copy_from(counting(6));
    const kiln::source_module module{R"(__global__ void add_row(char* rows, size_t pitch) {
        reinterpret_cast<int*>(rows + threadIdx.y * pitch)[threadIdx.x] += 10 * threadIdx.y;
    })"};
    module.get_kernel("add_row")({.block = {3, 2}}, image, image.pitch());
    const auto view = kiln::view_as<int>(image);
    CHECK(view.shape() == kiln::shape{2, 3});
    view(kiln::slice{}, 0) = -1;
    CHECK(elements_of(image) == ints{-1, 1, 2, -1, 14, 15});
}

TEST_CASE("regions of volumes are copied, also between contexts and onto themselves", "[driver][memory]") {
    const pitched_memory volume{{4 * sizeof(int), 3, 2}};
    volume.copy_from(counting(24));
    CHECK(volume.slice_pitch() == 3 * volume.pitch());
    CHECK(kiln::view_as<int>(volume)(1, 2, 3).item() == 23);
    CHECK(kiln::view_as<int>(volume.region({.z = 1}, {16, 3, 1})).shape() == kiln::shape{1, 3, 4});
    CHECK(kiln::view_as<int>(volume.region({.x_bytes = 8, .z = 1}, {.width_bytes = 8, .height = 3}))(2).to_host() ==
          ints{22, 23});
    const pitched_memory corner = volume.region({8, 1, 0}, {8, 2, 2});
    const ints expected{6, 7, 10, 11, 18, 19, 22, 23};
    CHECK(elements_of(corner) == expected);

    const pitched_memory elsewhere{kiln::context::create(), {8, 2, 2}};
    corner.copy_to(elsewhere);
    CHECK(elements_of(elsewhere) == expected);

    volume.region({4, 1}, {12, 2}).copy_from(volume.region({}, {12, 2}));
    CHECK(elements_of(volume.region({}, {16, 3})) == ints{0, 1, 2, 3, 4, 0, 1, 2, 8, 4, 5, 6});
    CHECK(elements_of(volume.region({16, 3, 2}, {0, 0, 0})).empty());
}

TEST_CASE("pitched copies respect the gaps on the host, and are queued through pinned memory", "[driver][memory]") {
    const pitched_memory volume{{4, 2, 2}};
    volume.copy_from(counting(15), {.pitch = 12, .rows = 3});
    CHECK(elements_of(volume) == ints{0, 3, 9, 12});
    ints spread(7, -1);
    volume.copy_to(spread, {.pitch = 8});
    CHECK(spread == ints{0, -1, 3, -1, 9, -1, 12});

    const test::delay delay;
    const kiln::pinned_memory host{7};
    std::ranges::fill(host.span<char>(), '.');
    const pitched_memory letters{kiln::device_memory{5}, {2, 2}, {.pitch = 3}};
    letters.copy_from(std::string{"abcd"});
    delay();
    letters.copy_to(pitched_memory{host, {2, 2}, {.pitch = 5}});
    CHECK_FALSE(kiln::stream::current().is_done());
    CHECK(std::string{host.span<char>().data(), 7} == "ab...cd");
}

TEST_CASE("a pitched copy on a green stream is ordered with other streams", "[driver][memory][green]") {
    const test::delay delay;
    const pitched_memory from{{8, 2}};
    const pitched_memory to{{8, 2}};
    from.copy_from(counting(4));
    const kiln::green_context part{split_multiprocessors(kiln::device{}, {.size = 1}).groups[0]};
    {
        const kiln::stream_scope on{part.create_stream()};
        delay();
        from.region({4}, {4, 2}).fill(7);
        to.copy_from(from);
    }
    from.fill(-1);
    CHECK(elements_of(to) == ints{0, 7, 2, 7});
}

TEST_CASE("a user's resource supplies a green stream, and gets its blocks back", "[driver][memory][green]") {
    struct counting_resource : kiln::memory_resource {
        void* allocate(std::size_t bytes, CUstream /*stream*/) override {
            CUdeviceptr address = 0;
            KILN_DRIVER(cuMemAlloc)(&address, bytes);
            ++lent;
            return reinterpret_cast<void*>(address);
        }
        // NOLINTNEXTLINE(bugprone-exception-escape): only a driver without cuMemFree would throw
        void deallocate(void* address, std::size_t /*bytes*/, CUstream /*stream*/) noexcept override {
            if (KILN_DRIVER(cuMemFree).attempt(reinterpret_cast<CUdeviceptr>(address)) == CUDA_SUCCESS) --lent;
        }

        int lent = 0;
    };
    const auto resource = std::make_shared<counting_resource>();
    kiln::gpu_array<int> x;
    {
        const kiln::green_context part{split_multiprocessors(kiln::device{}, {.size = 1}).groups[0]};
        const kiln::stream_scope on{part.create_stream()};
        const kiln::memory_scope from{resource};
        const auto temporary = kiln::arange<int>(4);
        x = temporary * 2;
        CHECK(resource->lent == 2);
    }
    CHECK((x + 1).to_host() == ints{1, 3, 5, 7});
    x = {};
    kiln::context::current().synchronize();
    CHECK(resource->lent == 0);
}

TEST_CASE("a pitched fill leaves all around it alone", "[driver][memory]") {
    const pitched_memory volume{{8, 2, 2}};
    volume.fill(std::uint8_t{1});
    volume.region({4, 1}, {4, 1, 2}).fill(-5);
    volume.region({0, 0, 1}, {4, 2}).fill(std::uint16_t{2});
    constexpr int ones = 0x01010101;
    constexpr int twos = 0x00020002;
    CHECK(elements_of(volume) == ints{ones, ones, ones, -5, twos, ones, twos, -5});
}

TEST_CASE("pitched extents that do not fit are refused, and nothing is lost", "[driver][memory]") {
    const pitched_memory image{{8, 2}};
    image.fill(3);
    CHECK_ERROR(image.copy_from(counting(5)), kiln::argument_error, "16 bytes", "has 20");
    CHECK_ERROR(image.copy_from(counting(4), {.pitch = 12}), kiln::argument_error, "20 bytes", "has 16");
    CHECK_ERROR(image.copy_from(counting(4), {.pitch = 4}), kiln::argument_error, "pitch of 4");
    CHECK_ERROR(image.copy_from(pitched_memory{{4, 4}}), kiln::argument_error, "8 x 2 x 1", "4 x 4 x 1");
    CHECK_ERROR(image.region({4, 0}, {8, 1}), kiln::argument_error, "do not lie inside");
    CHECK_ERROR(image.region({0, -1}, {8, 1}), kiln::argument_error, "negative");
    CHECK_ERROR(image.region({2}, {4}).fill(0), kiln::argument_error, "4-byte values");
    CHECK_ERROR((pitched_memory{{8, 1LL << 40, 1LL << 40}}), kiln::argument_error, "64 bits");
    CHECK_ERROR((pitched_memory{kiln::device_memory{15}, {8, 2}}), kiln::argument_error, "inside 15 bytes");
    CHECK(elements_of(image) == ints{3, 3, 3, 3});
}
