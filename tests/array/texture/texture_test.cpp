#include "support/support.hpp"

#include <kiln/array/memory/storage.hpp>
#include <kiln/array/texture/texture.hpp>
#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/launch/prepared_kernel.hpp>

#include <complex>

using kiln::address_mode, kiln::filter_mode;
using kiln::argument_error, kiln::shape_error, kiln::cuda_array, kiln::texture, kiln::surface, kiln::slice;
using floats = std::vector<float>;

namespace {

/// Each kernel has a thread for each texel, and reaches it in every way that its kind allows.
constexpr const char* each_texel = R"(
    #include <cuda/std/complex>
    #include <cuda_fp16.h>
    #include <kiln/texture.cuh>
    using namespace kiln;
    #define X threadIdx.x
    #define Y threadIdx.y
    #define Z threadIdx.z
    #define I ((Z * blockDim.y + Y) * blockDim.x + X)
    #define OUT static_cast<T*>(out)[I]
    #ifndef STORED
    #define STORED T
    #endif
    __global__ void fetch_linear(void* out, texture_linear<T> in) { OUT = in[X]; }
    __global__ void fetch_1d(void* out, texture_1d<T> in) { OUT = in(X + .5f); }
    __global__ void fetch_2d(void* out, texture_2d<T> in) { OUT = in(X + .5f, Y + .5f); }
    __global__ void fetch_3d(void* out, texture_3d<T> in) { OUT = in(X + .5f, Y + .5f, Z + .5f); }
    __global__ void fetch_1d_layered(void* out, texture_1d_layered<T> in) { OUT = in(X + .5f, Y); }
    __global__ void fetch_2d_layered(void* out, texture_2d_layered<T> in) { OUT = in(X + .5f, Y + .5f, Z); }
    #define COPY(kind, ...) \
        __global__ void copy_##kind(surface_##kind<STORED> to, surface_##kind<STORED> from) { \
            to.write(from.read(__VA_ARGS__), __VA_ARGS__); \
        }
    COPY(1d, X) COPY(2d, X, Y) COPY(3d, X, Y, Z) COPY(1d_layered, X, Y) COPY(2d_layered, X, Y, Z)
    COPY(cubemap, X, Y, Z) COPY(cubemap_layered, X, Y, Z)
)";

constexpr const char* sampling = R"(
    #include <kiln/texture.cuh>
    #define I threadIdx.x
    template <class T> __global__ void at(T* out, kiln::texture_2d<T> in, const float2* where) {
        out[I] = in(where[I].x, where[I].y);
    }
    __global__ void at_level(float* out, kiln::texture_2d<float> in, const float* level) {
        out[I] = in.at_level(.5f, .5f, level[I]);
    }
    __global__ void stretched(float* out, kiln::texture_2d<float> in) {
        *out = tex2DGrad<float>(in.handle, .5f, .5f, make_float2(8 / 16.f, 0), make_float2(0, 1 / 16.f));
    }
    __global__ void beyond(float* out, kiln::surface_2d<float> in) {
        in.write(-1, 4, 1, cudaBoundaryModeZero);
        out[0] = in.read(9, 1, cudaBoundaryModeClamp);
        out[1] = in.read(9, 1, cudaBoundaryModeZero);
    }
    __global__ void faces(float* out, kiln::texture_cubemap<float> one, kiln::texture_cubemap_layered<float> several) {
        float v[3] = {};
        v[I / 2] = I % 2 == 0 ? 1 : -1;
        out[I] = one(v[0], v[1], v[2]) + 100 * several(v[0], v[1], v[2], 1);
    }
    __global__ void edge(float* out, kiln::texture_cubemap<float> in) { *out = in(1, 0, .999f); }
    extern "C" __global__ void plain(float* out, cudaTextureObject_t a, cudaTextureObject_t b, cudaSurfaceObject_t sum) {
        surf2Dwrite(tex2D<float>(a, I, 1) + tex2D<float>(b, I, 0), sum, I * sizeof(float), 0);
        if (I == 0) *reinterpret_cast<float4*>(out) = tex2Dgather<float4>(a, 1, 1);
    }
)";
const kiln::compile_options sampling_options{.instantiate = {"at<float>", "at<int>", "at<double>"}};

/// The device's names for a texel of `channels` of `Element`, as it is fetched and as it is stored.
struct texel_type {
    const char* fetched;
    const char* stored = fetched;
    int channels = 1;
};

/// Runs `each_texel` over values that use every byte of a texel.
template <class Element, class Fetched = Element>
void check_each_texel(const texel_type& type) {
    CAPTURE(type.stored);
    const kiln::source_module module{each_texel, {.defines = {{"T", type.fetched}, {"STORED", type.stored}}}};
    struct kind {
        std::string name;
        kiln::shape extents;
        kiln::dimensions block;
        bool layered = false;
        bool cubemap = false;
    };
    for (kind each : {kind{"1d", {7}, 7}, kind{"2d", {3, 32}, {32, 3}}, kind{"3d", {2, 3, 5}, {5, 3, 2}},
                      kind{"1d_layered", {3, 5}, {5, 3}, true}, kind{"2d_layered", {2, 3, 5}, {5, 3, 2}, true},
                      kind{"cubemap", {6, 2, 2}, {2, 2, 6}, false, true},
                      kind{"cubemap_layered", {12, 2, 2}, {2, 2, 12}, true, true}}) {
        CAPTURE(each.name);
        if (type.channels != 1) each.extents.push_back(type.channels);
        const auto count = static_cast<std::size_t>(each.block.x * each.block.y * each.block.z * type.channels);
        const auto value = [](int i) {
            if constexpr (requires { Element{}.imag(); }) {
                return Element{static_cast<typename Element::value_type>(i / 3.0),
                               static_cast<typename Element::value_type>(-i)};
            } else {
                return static_cast<Element>(sizeof(Element) == 8   ? i * (1e10 / 3)
                                            : sizeof(Element) == 1 ? i % 251
                                                                   : i - 20);
            }
        };
        const auto values = test::table(count, value);
        const auto expected = test::table(count, [&](int i) { return static_cast<Fetched>(value(i)); });
        const kiln::cuda_array_options options{
            .channels = type.channels, .layered = each.layered, .cubemap = each.cubemap};
        const auto linear = kiln::to_gpu(values, each.extents);
        const cuda_array texels{linear, options};
        const cuda_array<Element> copy{each.extents, options};
        module.get_kernel("copy_" + each.name)({.block = each.block}, surface{copy}, surface{texels});
        CHECK(std::ranges::equal(copy.to_host(), values, [](Fetched a, Fetched b) { return a == b; }));

        const auto fetched = [&](const std::string& name, const texture& from) {
            const kiln::device_memory bytes{count * sizeof(Fetched)};
            module.get_kernel("fetch_" + name)({.block = each.block}, bytes, from);
            std::vector<Fetched> out(count);
            bytes.copy_to(out);
            return out;
        };
        if (!each.cubemap) CHECK(fetched(each.name, texture{texels}) == expected);
        if (each.name == "1d") CHECK(fetched("linear", texture{linear, {.channels = type.channels}}) == expected);
        if (each.name == "2d") CHECK(fetched("2d", texture{linear, {.channels = type.channels}}) == expected);
    }
}

template <class T>
std::vector<T> sampled(const kiln::module& module, const char* name, const texture& from, const floats& where) {
    std::vector<T> out(where.size() / 2);
    module.get_kernel(name)({.block = out.size()}, kiln::out(out), from, kiln::to_gpu(where, {out.size(), 2}));
    return out;
}

struct samplers {
    samplers() { test::require_hardware(); }

    [[nodiscard]] static floats at(const texture& from, const floats& where) {
        return sampled<float>(module(), "at<float>", from, where);
    }
    [[nodiscard]] static kiln::source_module module() { return kiln::source_module{sampling, sampling_options}; }

    cuda_array<float> ramp{kiln::to_gpu(floats{0, 10, 20, 30, 100, 110, 120, 130}, {2, 4}), {.gather = true}};
};

}  // namespace

TEST_CASE("textures and surfaces of every kind carry real texels", "[array][hardware]") {
    test::require_hardware();
    check_each_texel<float>({"float"});
    check_each_texel<float>({.fetched = "float4", .channels = 4});
    check_each_texel<double>({"double"});
    check_each_texel<kiln::half, float>({"float", "__half"});
}

TEST_CASE("textures and surfaces of every kind carry integer texels", "[array][hardware]") {
    test::require_hardware();
    check_each_texel<int>({"int"});
    check_each_texel<std::uint8_t>({"unsigned char"});
    check_each_texel<std::uint8_t>({.fetched = "uchar4", .channels = 4});
    check_each_texel<std::int16_t>({.fetched = "short2", .channels = 2});
    check_each_texel<std::int64_t>({"long"});
}

TEST_CASE("textures and surfaces of every kind carry complex texels", "[array][hardware]") {
    test::require_hardware();
    check_each_texel<std::complex<float>>({"cuda::std::complex<float>"});
    check_each_texel<std::complex<double>>({"cuda::std::complex<double>"});
}

TEST_CASE("the device's texture types compile to fetches", "[array]") {
    for (const char* type : {"uchar4", "cuda::std::complex<float>"}) {
        CHECK_THAT(kiln::compile(each_texel, {.defines = {{"T", type}}, .architecture = "compute_80"}).image(),
                   test::mentions({"tex.a2d", "suld.b.3d", "sust.b.a2d"}));
    }
    kiln::compile_options options = sampling_options;
    options.architecture = "compute_80";
    CHECK_THAT(kiln::compile(sampling, options).image(), test::mentions({"tex.level.2d", "tex.acube", "tld4"}));
}

TEST_CASE_METHOD(samplers, "a texture filters and addresses as it is told", "[array][hardware]") {
    CHECK(at(texture{ramp}, {1.9F, 0.5F, -3, 0, 9, 9}) == floats{10, 0, 130});
    CHECK(at(texture{ramp, {.filter = filter_mode::linear}}, {1, 0.5F, 1.75F, 1}) == floats{5, 62.5F});
    const floats outside{1.375F, 0.25F, 0.125F, 1.25F};
    CHECK(at(texture{ramp, {.normalized_coordinates = true}}, outside) == floats{30, 100});
    CHECK(at(texture{ramp, {.address = address_mode::wrap, .normalized_coordinates = true}}, outside) == floats{10, 0});
    CHECK(at(texture{ramp, {.address = {address_mode::mirror, address_mode::wrap}, .normalized_coordinates = true}},
             outside) == floats{20, 0});

    const floats across{0.5F, 0.5F, -1, 0};
    const auto border = [](double color) {
        return kiln::texture_options{.address = address_mode::border, .border_color = {color}};
    };
    CHECK(at(texture{ramp, border(-2.5)}, across) == floats{0, -2.5F});
    CHECK(sampled<int>(module(), "at<int>", texture{cuda_array{kiln::full<int>({1, 1}, 3)}, border(-7)}, across) ==
          std::vector{3, -7});
    CHECK(sampled<double>(module(), "at<double>", texture{cuda_array{kiln::full<double>({1, 1}, 3)}, border(0.1)},
                          across) == std::vector{3.0, 0.1});

    const cuda_array bytes{kiln::to_gpu(std::vector<std::uint8_t>{0, 255, 128, 0}, {1, 4})};
    CHECK(test::worst_error(
              at(texture{bytes, {.filter = filter_mode::linear, .normalized_values = true}}, {1, 0.5F, 2.5F, 0.5F}),
              std::vector{0.5, 128 / 255.0}) < 1e-4);
    CHECK(test::worst_error(at(texture{bytes, {.normalized_values = true, .srgb = true}}, {2.5F, 0.5F}),
                            std::vector{std::pow((128 / 255.0 + 0.055) / 1.055, 2.4)}) < 2e-3);

    auto padded = kiln::zeros<float>({2, 64});
    const texture rows{padded(slice{}, slice{0, 4}), {.filter = filter_mode::linear}};
    ramp.copy_to(padded(slice{}, slice{0, 4}));
    const auto pitched = kiln::view_as<float>(kiln::pitched_memory{{.width_bytes = 4 * sizeof(float), .height = 2}});
    ramp.copy_to(pitched);
    CHECK(at(texture{pitched}, {2, 1}) == floats{120});
    CHECK(at(rows, {1.75F, 1, 40, 1.5F}) == floats{62.5F, 130});
    CHECK(at(texture{padded(slice{0, 1}, slice{0, 3})}, {9, 9}) == floats{20});
}

TEST_CASE_METHOD(samplers, "a surface clamps or ignores an access outside it, as it is told", "[array][hardware]") {
    floats out{-1, -1};
    module().get_kernel("beyond")({}, kiln::inout(out), surface{ramp});
    CHECK(out == floats{130, 0});
}

TEST_CASE_METHOD(samplers, "plain handles work, several to a kernel", "[array][hardware]") {
    const cuda_array<float> sum{{1, 4}};
    floats gathered(4);
    module().get_kernel("plain")({.block = 4}, kiln::out(gathered), texture{ramp},
                                 texture{cuda_array{ramp.to_gpu() * 2}}, surface{sum});
    CHECK(sum.to_host() == floats{100, 130, 160, 190});
    CHECK(gathered == floats{100, 110, 10, 0});
}

TEST_CASE_METHOD(samplers, "a texture chooses among levels and faces", "[array][hardware]") {
    const cuda_array<float> mipmap{{4, 4}, {.levels = 3}};
    for (int i = 0; i < 3; ++i) mipmap.level(i).copy_from(kiln::full<float>(mipmap.level(i).shape(), 8 * i));
    const auto levels = [&](kiln::texture_options options) {
        options.normalized_coordinates = true;
        floats out(3);
        module().get_kernel("at_level")({.block = 3}, kiln::out(out), texture{mipmap, options},
                                        kiln::in(floats{0, 1.25F, 5}));
        return out;
    };
    CHECK(levels({}) == floats{0, 8, 16});
    CHECK(levels({.level_filter = filter_mode::linear}) == floats{0, 10, 16});
    CHECK(levels({.level_filter = filter_mode::linear, .level_bias = 0.5F}) == floats{4, 14, 16});
    CHECK(levels({.min_level = 1, .max_level = 1}) == floats{8, 8, 8});
    CHECK(at(texture{mipmap.level(1)}, {1, 1}) == floats{8});

    const auto faces = kiln::arange<float>(12).reshape({12, 1, 1});
    const cuda_array cube{faces(slice{0, 6}), {.cubemap = true}};
    floats out(6);
    module().get_kernel("faces")({.block = 6}, kiln::out(out), texture{cube},
                                 texture{cuda_array{faces, {.layered = true, .cubemap = true}}});
    CHECK(out == floats{600, 701, 802, 903, 1004, 1105});
    float between = 0;  // the faces +x and +z
    module().get_kernel("edge")({}, kiln::out(between),
                                texture{cube, {.filter = filter_mode::linear, .seamless_cubemap = true}});
    CHECK(std::abs(between - 2) < 0.05F);
}

TEST_CASE_METHOD(samplers, "anisotropy has a stretched fetch read a finer level", "[array][hardware]") {
    const cuda_array<float> mipmap{{16, 16}, {.levels = 5}};
    for (int i = 0; i < 5; ++i) mipmap.level(i).copy_from(kiln::full<float>(mipmap.level(i).shape(), i));
    const kiln::kernel stretched = module().get_kernel("stretched");
    // A footprint of 8 by 1 texels, taken in n samples, is read at level log2(8 / n).
    CHECK(test::table(5, [&](int i) {
              float level = -1;
              const kiln::texture_options options{
                  .filter = filter_mode::linear, .normalized_coordinates = true, .max_anisotropy = 1 << i};
              stretched({}, kiln::out(level), texture{mipmap, options});
              return level;
          }) == floats{3, 2, 1, 0, 0});
}

TEST_CASE_METHOD(samplers, "a launch keeps a texture and its texels, and is ordered with their other uses",
                 "[array][hardware]") {
    const test::delay delay;
    const kiln::stream first;
    const kiln::stream second;
    const kiln::kernel fetch = module().get_kernel("at<float>");
    const auto where = kiln::zeros<float>({1, 2});
    for (int round = 1; round <= 2; ++round) {
        auto out = kiln::zeros<float>(2);
        auto memory = kiln::zeros<float>({1, 8});
        {
            const cuda_array texels{memory};
            const texture over_array{texels};
            const texture over_memory{memory};
            {
                const kiln::stream_scope on{first};
                delay();
                memory += round;
                texels.copy_from(memory * 10);
            }
            const kiln::stream_scope on{second};
            fetch({}, out(slice{0, 1}), over_array, where);
            delay();
            fetch({}, out(slice{1, 2}), over_memory, where);
        }
        const texture usurper{ramp};
        memory = -1;
        CHECK(out.to_host() == floats{10.0F * static_cast<float>(round), static_cast<float>(round)});
    }
}

TEST_CASE_METHOD(samplers, "a graph owns the textures that it fetches through", "[array][hardware]") {
    const kiln::kernel fetch = module().get_kernel("at<float>");
    const auto where = kiln::zeros<float>({1, 2});
    auto x = kiln::ones<float>({1, 1});
    const kiln::graph step = kiln::capture([&] { fetch({}, x, texture{cuda_array{x * 3}}, where); });
    kiln::context::current().synchronize();
    const texture usurper{cuda_array{kiln::zeros<float>({1, 1})}};
    step.launch();
    step.launch();
    CHECK(x.item() == 9);
}

TEST_CASE_METHOD(samplers, "a graph writes through a surface, which it owns", "[array][hardware]") {
    const kiln::kernel plain = module().get_kernel("plain");
    const cuda_array<float> sum{kiln::zeros<float>({1, 4})};
    auto gathered = kiln::zeros<float>(4);
    const kiln::graph step =
        kiln::capture([&] { plain({.block = 4}, gathered, texture{ramp}, texture{ramp}, surface{sum}); });
    CHECK(sum.to_host() == floats(4, 0));
    const surface usurper{cuda_array<float>{{1, 4}}};
    step.launch();
    CHECK(sum.to_host() == floats{100, 120, 140, 160});
}

TEST_CASE("a texture or a surface must be of the kind and texel that the kernel declares", "[array]") {
    const kiln::source_module module{R"(
        #include <kiln/texture.cuh>
        LINKAGE __global__ void typed(kiln::texture_2d<float2>, kiln::surface_2d<unsigned char>) {}
        LINKAGE __global__ void plain(unsigned long long* out, cudaTextureObject_t handle) { *out = handle; }
        LINKAGE __global__ void other(const float*, int) {}
    )",
                                     {.defines = {{"LINKAGE", GENERATE("", "extern \"C\"")}}}};
    const kiln::kernel typed = module.get_kernel("typed");
    const cuda_array<std::uint8_t> bytes{{4, 4}};
    const cuda_array<std::uint8_t> byte_pairs{{4, 4, 2}, {.channels = 2}};
    const texture pairs{cuda_array<float>{{4, 4, 2}, {.channels = 2}}};
    const surface target{bytes};
    const kiln::prepared_kernel<void(texture, surface)> prepared = typed;
    CHECK(test::growth([&] {
              prepared({}, pairs, target);
              typed({}, texture{byte_pairs, {.normalized_values = true}}, target);
              typed({}, texture{kiln::zeros<std::complex<float>>({4, 4})}, target);
          }).kernel_launches == 3);
    std::uint64_t seen = 0;
    module.get_kernel("plain")({}, kiln::out(seen), pairs);
    CHECK(seen == pairs.native_handle());

    CHECK_ERROR(typed({}, texture{byte_pairs}, target), argument_error, "argument 1", "uint8 in 2 channels",
                "kiln::texture_2d<float2>", "texel types");
    CHECK_ERROR(typed({}, texture{cuda_array<float>{{4, 4}}}, target), argument_error, "texel types");
    CHECK_ERROR(prepared({}, texture{cuda_array<float>{{4, 2}, {.channels = 2}}}, target), argument_error,
                "kiln::texture_1d", "dimensions");
    CHECK_ERROR(typed({}, pairs, texture{bytes}), argument_error, "argument 2", "kinds");
    CHECK_ERROR(typed({}, pairs, surface{byte_pairs}), argument_error, "argument 2", "texel types");
    CHECK_ERROR(typed({}, pairs.native_handle(), target), argument_error, "argument 1", "types differ");
    CHECK_ERROR(typed({}, pairs, surface{cuda_array<std::uint8_t>{kiln::context::create(), {4, 4}}}), argument_error,
                "another context");
    CHECK_ERROR(module.get_kernel("other")({}, pairs, 0), argument_error, "argument 1", "pointer");
    CHECK_ERROR(module.get_kernel("other")({}, nullptr, pairs), argument_error, "argument 2", "types differ");
    CHECK_ERROR((kiln::prepared_kernel<void(surface, surface)>{typed}), argument_error, "parameter 1", "kiln::surface");
}

TEST_CASE("a texture that would not do what it is asked is refused", "[array]") {
    const cuda_array<int> ints{{4, 4}};
    CHECK_ERROR((texture{ints, {.filter = filter_mode::linear}}), argument_error, "int32", "filtered");
    CHECK_ERROR((texture{cuda_array<double>{4}, {.filter = filter_mode::linear}}), argument_error, "double");
    CHECK_ERROR((texture{ints, {.normalized_values = true}}), argument_error, "16-bit");
    CHECK_ERROR((texture{ints, {.srgb = true}}), argument_error, "uint8");
    CHECK_ERROR((texture{ints, {.address = address_mode::wrap}}), argument_error, ".normalized_coordinates");
    CHECK_ERROR((texture{ints, {.border_color = {0.5}}}), argument_error, "0.5", "int32");
    CHECK_ERROR((texture{ints, {.channels = 4}}), argument_error, "4 channels");
    CHECK_ERROR((texture{ints, {.max_anisotropy = 17}}), argument_error, "17");
    CHECK_ERROR((texture{ints, {.min_level = 2, .max_level = 1}}), argument_error, ".min_level");
    CHECK_ERROR((texture{ints, {.seamless_cubemap = true}}), argument_error, "cubemap");
    CHECK_ERROR((texture{cuda_array<int>{{4, 4}, {.levels = 2}}}), argument_error, "levels");

    const auto x = kiln::zeros<float>({4, 24});
    CHECK_ERROR((texture{x(0), {.filter = filter_mode::linear}}), argument_error, "1-D", "cuda_array");
    CHECK_ERROR(texture{x.reshape({8, 12})}, argument_error, "48 apart");
    CHECK_ERROR(texture{x.transpose()}, argument_error, "contiguous");
    CHECK_ERROR(texture{x(0, slice{1})}, argument_error, "start at a multiple");
    CHECK_ERROR(texture{x.reshape({2, 2, 24})}, shape_error, "1 or 2 axes");
    CHECK_ERROR(texture{kiln::gpu_array<float>{}}, shape_error, "empty");
    CHECK_ERROR(texture{kiln::empty<float>({70000, 8})}, shape_error, "at most");
}
