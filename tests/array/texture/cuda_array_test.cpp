#include "support/support.hpp"

#include <kiln/array/texture/cuda_array.hpp>
#include <kiln/driver/graph/graph.hpp>

using kiln::argument_error, kiln::shape_error, kiln::cuda_array, kiln::slice;
using ints = std::vector<int>;

namespace {

ints ramp(std::size_t count) {
    return test::table(count, [](int i) { return i; });
}

}  // namespace

TEST_CASE("every kind of CUDA array holds what was copied to it", "[array]") {
    const auto [extents, options] = GENERATE(Catch::Generators::table<kiln::shape, kiln::cuda_array_options>({
        {{7}, {}},
        {{3, 5}, {}},
        {{2, 3, 5}, {}},
        {{7, 2}, {.channels = 2}},
        {{2, 3, 5, 4}, {.channels = 4}},
        {{3, 5}, {.layered = true}},
        {{2, 3, 5}, {.layered = true}},
        {{6, 3, 3}, {.cubemap = true}},
        {{12, 3, 3}, {.layered = true, .cubemap = true}},
        {{3, 5}, {.levels = 3}},
        {{3, 5}, {.gather = true}},
    }));
    CAPTURE(extents);
    const cuda_array<int> first{extents, options};
    const ints values = ramp(first.to_gpu().size());
    first.copy_from(values);
    const cuda_array<int> second{extents, options};
    second.copy_from(first);
    CHECK(second.to_host() == values);

    const auto borrowed = cuda_array<int>::borrow(first.context(), first.native_handle());
    CHECK(borrowed.shape() == extents);
    CHECK(borrowed.channels() == options.channels);
    ints back(values.size());
    borrowed.copy_to(back);
    CHECK(back == values);
}

TEST_CASE("a CUDA array copies expressions, strided views and boxes", "[array]") {
    const auto x = kiln::to_gpu(ramp(12), {3, 4});
    const cuda_array texels{x.transpose() * 10};
    CHECK(texels.shape() == kiln::shape{4, 3});
    texels.copy_from(-x(slice{0, 2}, slice{1, 3}), {2, 1});
    texels.copy_from(x(slice{0, 0}, slice{0, 1}), {4, 0});
    CHECK(texels.to_host() == ints{0, 40, 80, 10, 50, 90, 20, -1, -2, 30, -5, -6});

    auto out = kiln::zeros<int>({2, 4});
    texels.copy_to(out(slice{}, slice{.step = 2}), {1, 1});
    CHECK(out.to_host() == ints{50, 0, 90, 0, -1, 0, -2, 0});

    const cuda_array lines{x, {.layered = true}};
    lines.copy_from(x(slice{0, 1}, slice{0, 2}), {2, 1});
    CHECK(lines.to_host() == ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1, 11});
    const cuda_array<int> plane{{3, 4}};
    plane.copy_from(lines);
    const kiln::pinned_memory pinned{48};
    plane.copy_to(pinned);
    CHECK(pinned.span<int>()[11] == 11);

    CHECK_ERROR(texels.copy_from(x), shape_error, "(3, 4)", "(4, 3)", "origin");
    CHECK_ERROR(texels.copy_from(plane), shape_error, "(3, 4)", "(4, 3)");
    CHECK_ERROR(texels.copy_from(out(slice{}, slice{0, 2}), {3, 0}), shape_error, "(2, 2) at (3, 0)");
    CHECK_ERROR(texels.copy_to(out(0), {0}), shape_error, "inside");
    CHECK_ERROR(plane.copy_from(out, {-1, 0}), shape_error, "inside");
    CHECK_ERROR(texels.copy_from(ramp(11)), shape_error, "11");
    CHECK_ERROR(plane.copy_from(x.to(kiln::context::create())), argument_error, "own context");
}

TEST_CASE("a foreign CUDA array is adopted, and destroyed after its last use", "[array]") {
    const CUDA_ARRAY3D_DESCRIPTOR described{3, 2, 0, CU_AD_FORMAT_SIGNED_INT32, 1, 0};
    CUarray native = nullptr;
    KILN_DRIVER(cuArray3DCreate)(&native, &described);
    {
        const auto adopted = cuda_array<int>::adopt(kiln::context::current(), native);
        adopted.copy_from(ramp(6));
        CHECK(adopted.shape() == kiln::shape{2, 3});
        CHECK(adopted.to_host() == ramp(6));
    }
    kiln::context::current().synchronize();
    // The real driver may crash on a handle that is gone.
    if (test::is_simulated()) CHECK(KILN_DRIVER(cuArrayDestroy).attempt(native) != CUDA_SUCCESS);
}

TEST_CASE("each level of a mipmap is an array, which keeps the whole alive", "[array]") {
    const auto before = kiln::statistics().bytes_in_use;
    {
        std::optional mipmap{cuda_array<int>{{2, 4, 9}, {.layered = true, .levels = 4}}};
        CHECK(kiln::statistics().bytes_in_use - before == sizeof(int) * 2 * (36 + 8 + 2 + 1));
        const cuda_array<int> third = mipmap->level(2);
        CHECK(third.shape() == kiln::shape{2, 1, 2});
        third.copy_from(ramp(4));
        mipmap->copy_from(ints(72, 9));
        CHECK(mipmap->level(0).to_host() == ints(72, 9));
        CUarray native = nullptr;
        KILN_DRIVER(cuMipmappedArrayGetLevel)(&native, mipmap->native_mipmap_handle(), 2);
        CHECK(cuda_array<int>::borrow(third.context(), native).to_host() == ramp(4));
        CHECK_ERROR(mipmap->level(4), argument_error, "no level 4");
        mipmap.reset();
        CHECK(third.to_host() == ramp(4));
    }
    CHECK(kiln::statistics().bytes_in_use == before);
}

TEST_CASE("copies of a CUDA array are ordered across streams, and outlive its handle", "[array]") {
    const test::delay delay;
    const kiln::stream writer;
    const kiln::stream reader;
    const auto x = kiln::to_gpu(ramp(64));
    for (int round = 0; round < 2; ++round) {
        auto out = kiln::zeros<int>(64);
        {
            const cuda_array<int> texels{64};
            {
                const kiln::stream_scope on{writer};
                delay();
                texels.copy_from(x + round);
            }
            const kiln::stream_scope on{reader};
            texels.copy_to(out);
        }
        CHECK(out.to_host().back() == 63 + round);
    }
}

TEST_CASE("a graph owns the CUDA arrays that it copies through", "[array]") {
    auto x = kiln::to_gpu(ramp(6), {2, 3});
    const kiln::graph step = kiln::capture([&] { cuda_array{x + 10}.copy_to(x); });
    step.launch();
    step.launch();
    CHECK(x.to_host() == ints{20, 21, 22, 23, 24, 25});
}

TEST_CASE("a CUDA array that cannot exist is refused with the cause", "[array]") {
    const auto make = [](const kiln::shape& extents, const kiln::cuda_array_options& options = {}) {
        return cuda_array<int>{extents, options};
    };
    CHECK_ERROR(make({2, 2, 2, 2}), shape_error, "1 to 3 axes", "(2, 2, 2, 2)");
    CHECK_ERROR(make({}), shape_error, "1 to 3 axes");
    CHECK_ERROR(make({0, 4}), shape_error, "empty");
    CHECK_ERROR(make({4}, {.layered = true}), shape_error, "layered", "2 to 3");
    CHECK_ERROR(make({4, 3}, {.channels = 3}), argument_error, "1, 2 or 4");
    CHECK_ERROR(make({4, 3}, {.channels = 4}), shape_error, "last axis of 4");
    CHECK_ERROR(make({6, 2, 3}, {.cubemap = true}), shape_error, "(6, n, n)");
    CHECK_ERROR(make({4, 4}, {.levels = 4}), argument_error, "1 to 3 levels");
    CHECK_ERROR(make({4}, {.gather = true}), argument_error, "2-D");
    CHECK_ERROR(make({2, 1 << 20}), shape_error, "(2, 1048576)", "largest");
    CHECK_THROWS_AS(make({16384, 16384, 16384}), kiln::out_of_memory);
    CHECK_ERROR((cuda_array<double>{{2, 4}, {.channels = 4}}), argument_error, "16 bytes");
    CHECK_ERROR(cuda_array<bool>{2}, argument_error, "bool");
    CHECK_ERROR(cuda_array<float>::borrow(kiln::context::current(), make({2}).native_handle()), argument_error, "int32",
                "float");
}
