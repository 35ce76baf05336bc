#include "support/support.hpp"

#include <kiln/array/texture/texture.hpp>
#include <kiln/driver/graph/graph.hpp>
#include <kiln/interop/opengl.hpp>

using kiln::argument_error, kiln::gl_access;
using floats = std::vector<float>;
using bytes = std::vector<std::uint8_t>;

namespace {

// OpenGL's own numbers.
constexpr unsigned array_buffer = 0x8892;
constexpr unsigned dynamic_draw = 0x88E8;
constexpr unsigned texture_2d = 0x0DE1;
constexpr unsigned texture_2d_array = 0x8C1A;
constexpr unsigned texture_3d = 0x806F;
constexpr unsigned texture_rectangle = 0x84F5;
constexpr unsigned texture_cube_map = 0x8513;
constexpr unsigned first_face = 0x8515;
constexpr unsigned renderbuffer = 0x8D41;
constexpr unsigned rgba8 = 0x8058;
constexpr unsigned rgba = 0x1908;
constexpr unsigned r32f = 0x822E;
constexpr unsigned red = 0x1903;
constexpr unsigned unsigned_byte = 0x1401;
constexpr unsigned single_float = 0x1406;

/// An OpenGL context without a window, on the GPU that kiln uses, current on this thread.
class opengl {
public:
    opengl() {
        test::require_hardware();
        const auto egl = kiln::detail::shared_library::open("libEGL.so.1");
        if (!egl) SKIP("there is no libEGL.so.1");
        find_ = egl.function<decltype(find_)>("eglGetProcAddress");
        constexpr int cuda_ordinal = 0x323A;
        constexpr unsigned device_platform = 0x313F;
        constexpr unsigned opengl_api = 0x30A2;
        std::array<void*, 16> devices{};
        int count = 0;
        if (find_("eglQueryDevicesEXT") != nullptr) call("eglQueryDevicesEXT", 16, devices.data(), &count);
        for (void* device : std::span{devices}.first(static_cast<std::size_t>(count))) {
            std::intptr_t ordinal = -1;
            call("eglQueryDeviceAttribEXT", device, cuda_ordinal, &ordinal);
            if (ordinal == 0) display_ = call<void*>("eglGetPlatformDisplayEXT", device_platform, device, none);
        }
        if (display_ == nullptr || call<unsigned>("eglInitialize", display_, none, none) == 0)
            SKIP("EGL does not see the GPU");
        call("eglBindAPI", opengl_api);
        context_ = call<void*>("eglCreateContext", display_, none, none, none);
        REQUIRE(context_ != nullptr);
        make_current(true);
    }
    opengl(const opengl&) = delete;
    opengl& operator=(const opengl&) = delete;
    ~opengl() {
        make_current(false);
        call("eglDestroyContext", display_, context_);
    }

    template <class Result = void, class... Arguments>
    Result call(const char* name, Arguments... arguments) const {
        return reinterpret_cast<Result (*)(Arguments...)>(find_(name))(arguments...);
    }

    void make_current(bool is_current) const {
        call("eglMakeCurrent", display_, none, none, is_current ? context_ : none);
    }

    /// Leaves it bound.
    [[nodiscard]] unsigned buffer_of(const floats& values) const {
        unsigned name = 0;
        call("glGenBuffers", 1, &name);
        call("glBindBuffer", array_buffer, name);
        call("glBufferData", array_buffer, values.size() * sizeof(float), values.data(), dynamic_draw);
        return name;
    }

    [[nodiscard]] floats bound_buffer(std::size_t count) const {
        floats values(count);
        call("glGetBufferSubData", array_buffer, std::intptr_t{0}, count * sizeof(float), values.data());
        return values;
    }

    /// Leaves it bound.
    [[nodiscard]] unsigned new_texture(unsigned target) const {
        unsigned name = 0;
        call("glGenTextures", 1, &name);
        call("glBindTexture", target, name);
        return name;
    }

private:
    static constexpr void* none = nullptr;

    void (*(*find_)(const char*))() = nullptr;
    void* display_ = nullptr;
    void* context_ = nullptr;
};

}  // namespace

TEST_CASE("OpenGL reads what an expression wrote to its buffer, and the reverse", "[interop][hardware]") {
    const opengl gl;
    const kiln::gl_buffer buffer{gl.buffer_of({1, 2, 3, 4, 5, 6})};
    const auto x = kiln::arange<float>(3);
    const test::delay delay;
    const kiln::stream other;
    for (int frame = 0; frame < 2; ++frame) {
        const floats row(3, static_cast<float>(frame));
        gl.call("glBufferSubData", array_buffer, std::intptr_t{0}, 3 * sizeof(float), row.data());
        {
            const kiln::gpu_view<float> vertices = buffer.map<float>({-1, 3});
            const kiln::stream_scope on{other};
            delay();
            vertices(1) = vertices(0) * 100 + x;
            CHECK(buffer.map<float>().data() == vertices.data());
            CHECK(buffer.is_mapped());
        }
        CHECK_FALSE(buffer.is_mapped());
        CHECK(gl.bound_buffer(6) == (frame == 0 ? floats{0, 0, 0, 0, 1, 2} : floats{1, 1, 1, 100, 101, 102}));
    }

    kiln::gl_buffer{gl.buffer_of(floats(3)), gl_access::write_discard}.map<float>() = x * x;
    CHECK(gl.bound_buffer(3) == floats{0, 1, 4});
    const kiln::gl_buffer input{gl.buffer_of({7, 8}), gl_access::read_only};
    CHECK(sum(input.map<const float>()).item() == 15);
    CHECK_FALSE(input.is_mapped());

    {
        const kiln::gpu_view<float> all = buffer.map<float>();
        kiln::capture([&] { all += 1; }).launch();
        CHECK(all(5).item() == 103);
    }
    CHECK_ERROR(kiln::capture([&] { buffer.map<float>() += 1; }), argument_error, "mapping an OpenGL object");
    CHECK_ERROR(input.map<float>(), argument_error, "read-only");
    CHECK_ERROR(buffer.map<float>({4, 2}), kiln::shape_error, "6 elements");
    CHECK_ERROR((buffer.map<std::array<char, 5>>()), kiln::shape_error, "24 bytes");
    CHECK_FALSE(buffer.is_mapped());
    CHECK_ERROR(kiln::gl_buffer{12345}, argument_error, "buffer 12345");
    CHECK(gl.call<unsigned>("glGetError") == 0);
}

TEST_CASE("OpenGL reads what was written to its image, and a texture what OpenGL wrote", "[interop][hardware]") {
    const opengl gl;
    const unsigned picture = gl.new_texture(texture_2d);
    gl.call("glTexStorage2D", texture_2d, 2, rgba8, 4, 2);
    const kiln::gl_image image{picture, texture_2d};
    const bytes ramp = test::table(32, [](int i) { return static_cast<std::uint8_t>(2 * i); });
    image.map<std::uint8_t>().copy_from(kiln::arange<std::uint8_t>(32).reshape({2, 4, 4}) * 2);
    bytes seen(32);
    gl.call("glGetTexImage", texture_2d, 0, rgba, unsigned_byte, seen.data());
    CHECK(seen == ramp);
    CHECK(image.map<std::uint8_t>({.level = 1}).shape() == kiln::shape{1, 2, 4});

    const unsigned layers = gl.new_texture(texture_2d_array);
    floats values{1, 2, 30, 40};
    gl.call("glTexStorage3D", texture_2d_array, 1, r32f, 2, 1, 2);
    gl.call("glTexSubImage3D", texture_2d_array, 0, 0, 0, 0, 2, 1, 2, red, single_float, values.data());
    const kiln::gl_image stack{layers, texture_2d_array};
    kiln::source_module{R"(
        #include <kiln/texture.cuh>
        __global__ void add(kiln::surface_2d<float> to, kiln::texture_2d<float> from) {
            to.write(to.read(threadIdx.x, 0) + from(threadIdx.x, 0), threadIdx.x, 0);
        })"}
        .get_kernel("add")({.block = 2}, kiln::surface{stack.map<float>({.layer = 1})},
                           kiln::texture{stack.map<float>()});
    CHECK_FALSE(stack.is_mapped());
    gl.call("glGetTexImage", texture_2d_array, 0, red, single_float, values.data());
    CHECK(values == floats{1, 2, 31, 42});
    {
        const auto seen_only = kiln::gl_image{layers, texture_2d_array, gl_access::read_only}.map<float>();
        CHECK(seen_only.to_host() == floats{1, 2});
        CHECK_ERROR(seen_only.copy_from(floats(2)), argument_error, "read-only");
        CHECK_ERROR(kiln::surface{seen_only}, argument_error, "read-only");
        CHECK_ERROR(seen_only.level(0).copy_from(floats(2)), argument_error, "read-only");
        CHECK_ERROR(kiln::surface{seen_only.level(0)}, argument_error, "read-only");
    }

    const unsigned volume = gl.new_texture(texture_3d);
    gl.call("glTexStorage3D", texture_3d, 1, r32f, 1, 2, 2);
    kiln::gl_image{volume, texture_3d}.map<float>().copy_from(kiln::arange<float>(4).reshape({2, 2, 1}));
    gl.call("glGetTexImage", texture_3d, 0, red, single_float, values.data());
    CHECK(values == floats{0, 1, 2, 3});

    unsigned target = 0;
    gl.call("glGenRenderbuffers", 1, &target);
    gl.call("glBindRenderbuffer", renderbuffer, target);
    gl.call("glRenderbufferStorage", renderbuffer, r32f, 3, 2);
    CHECK((kiln::gl_image{target, renderbuffer}.map<float>().shape()) == kiln::shape{2, 3});

    CHECK_ERROR(image.map<float>(), argument_error, "4 of uint8", "float");
    CHECK_ERROR(image.map<std::uint8_t>({.level = 5}), argument_error, "no level 5");
    CHECK_ERROR((kiln::gl_image{12345, texture_2d}), argument_error, "image 12345");
}

TEST_CASE("each face of an OpenGL cubemap is an image of its own, as a rectangle is", "[interop][hardware]") {
    const opengl gl;
    const unsigned name = gl.new_texture(texture_cube_map);
    gl.call("glTexStorage2D", texture_cube_map, 2, r32f, 2, 2);
    const auto counted_from = [](unsigned first) {
        return test::table(4, [&](int i) { return static_cast<float>(first) + static_cast<float>(i); });
    };
    for (unsigned face = 0; face < 6; ++face)
        gl.call("glTexSubImage2D", first_face + face, 0, 0, 0, 2, 2, red, single_float, counted_from(10 * face).data());
    const kiln::gl_image cube{name, texture_cube_map};
    for (unsigned face = 0; face < 6; ++face) {
        const kiln::cuda_array<float> side = cube.map<float>({.layer = face});
        REQUIRE(side.shape() == kiln::shape{2, 2});
        side.copy_from(side.to_gpu() + 100);
    }
    floats seen(4);
    for (unsigned face = 0; face < 6; ++face) {
        gl.call("glGetTexImage", first_face + face, 0, red, single_float, seen.data());
        CHECK(seen == counted_from(100 + 10 * face));
    }
    cube.map<float>({.level = 1, .layer = 4}).copy_from(floats{7});
    gl.call("glGetTexImage", first_face + 4, 1, red, single_float, seen.data());
    CHECK(seen[0] == 7);
    CHECK_ERROR(cube.map<float>({.layer = 6}), argument_error, "layer 6");

    const unsigned rectangle = gl.new_texture(texture_rectangle);
    gl.call("glTexStorage2D", texture_rectangle, 1, r32f, 4, 1);
    kiln::gl_image{rectangle, texture_rectangle}.map<float>().copy_from(counted_from(5));
    gl.call("glGetTexImage", texture_rectangle, 0, red, single_float, seen.data());
    CHECK(seen == counted_from(5));
    CHECK(gl.call<unsigned>("glGetError") == 0);
}

TEST_CASE("the manual's loop hands OpenGL each frame", "[interop][hardware]") {
    const opengl gl;
    constexpr unsigned GL_TEXTURE_2D = texture_2d;  // NOLINT(readability-identifier-naming)
    const unsigned vbo = gl.buffer_of(floats(3)), texture = gl.new_texture(texture_2d);
    gl.call("glTexStorage2D", texture_2d, 1, rgba8, 1, 1);
    const float dt = 0.5;
    const auto velocity = kiln::arange<float>(3);
    const auto pixels = kiln::to_gpu(bytes{1, 2, 3, 4}, {1, 1, 4});
    std::vector<floats> drawn;
    bytes texel(4);
    const auto draw = [&] {
        drawn.push_back(gl.bound_buffer(3));
        gl.call("glGetTexImage", texture_2d, 0, rgba, unsigned_byte, texel.data());
    };

    const kiln::gl_buffer vertices{vbo};  // once
    const kiln::gl_image picture{texture, GL_TEXTURE_2D};

    for (int frame = 0; frame < 2; ++frame) {
        vertices.map<float>({-1, 3}) += dt * velocity;  // a gpu_view<float>
        picture.map<std::uint8_t>().copy_from(pixels);  // a cuda_array of shape (height, width, 4)
        draw();
    }
    CHECK(drawn == std::vector<floats>{{0, 0.5, 1}, {0, 1, 2}});
    CHECK(texel == bytes{1, 2, 3, 4});
}

TEST_CASE("without a current OpenGL context the error says so, and nothing is lost", "[interop][hardware]") {
    const opengl gl;
    const unsigned name = gl.buffer_of({1, 2});
    const kiln::gl_buffer buffer{name};
    {
        const kiln::gl_buffer dropped{gl.buffer_of({0})};
        gl.call("glBindBuffer", array_buffer, name);
        const kiln::gpu_view<float> view = buffer.map<float>();
        view += 10;
        gl.make_current(false);
    }
    CHECK(buffer.is_mapped());
    CHECK_ERROR(kiln::gl_buffer{name}, kiln::error, "OpenGL context", "current on this thread");
    CHECK_ERROR(buffer.map<float>(), kiln::error, "OpenGL context", "current on this thread");
    gl.make_current(true);
    buffer.map<float>() += 100;
    CHECK(gl.bound_buffer(2) == floats{111, 112});
}

TEST_CASE("child: register an OpenGL buffer", "[.child]") {
    CHECK_ERROR(kiln::gl_buffer{1}, kiln::unavailable_error, "cuGraphicsGLRegisterBuffer");
}

TEST_CASE("a driver without OpenGL says what it lacks", "[interop]") {
    test::pass_child("child: register an OpenGL buffer", test::on_simulator());
}
