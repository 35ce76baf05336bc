#pragma once

// Device source: <kiln/texture.cuh>, whose types tell a launch what a kernel expects of a texture or a surface.

namespace kiln::detail::device_source {

// The template parameters have odd names so that a macro `T` of the user's leaves them alone.
inline constexpr const char* texture_header = R"(#pragma once
namespace kiln {
namespace detail {

// What the texture unit fetches for a type. It has no 64-bit numbers, so those come as pairs of ints.
template <class Kiln_T> struct fetched_as { using type = Kiln_T; };
template <> struct fetched_as<double> { using type = int2; };
template <> struct fetched_as<long long> { using type = int2; };
template <> struct fetched_as<unsigned long long> { using type = int2; };
template <> struct fetched_as<double2> { using type = int4; };
template <> struct fetched_as<longlong2> { using type = int4; };
template <> struct fetched_as<ulonglong2> { using type = int4; };
template <bool Kiln_Wide, class Kiln_T> struct if_wide { using type = int2; };
template <class Kiln_T> struct if_wide<false, Kiln_T> { using type = Kiln_T; };
template <> struct fetched_as<long> : if_wide<sizeof(long) == 8, int> {};
template <> struct fetched_as<unsigned long> : if_wide<sizeof(long) == 8, unsigned> {};
template <template <class> class Kiln_Complex> struct fetched_as<Kiln_Complex<float>> { using type = float2; };
template <template <class> class Kiln_Complex> struct fetched_as<Kiln_Complex<double>> { using type = int4; };
template <class Kiln_T> using fetched = typename fetched_as<Kiln_T>::type;

// A surface moves bytes.
template <int Kiln_Bytes> struct bits_of;
template <> struct bits_of<1> { using type = unsigned char; };
template <> struct bits_of<2> { using type = unsigned short; };
template <> struct bits_of<4> { using type = unsigned; };
template <> struct bits_of<8> { using type = uint2; };
template <> struct bits_of<16> { using type = uint4; };
template <class Kiln_T> using bits = typename bits_of<sizeof(Kiln_T)>::type;

template <class Kiln_To, class Kiln_From> __device__ Kiln_To as(const Kiln_From& from) {
    Kiln_To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

}  // namespace detail

#define KILN_LIST(...) __VA_ARGS__

// Texel i is centred on coordinate i + 0.5, and x runs along the last axis. at_level fetches from a mipmap.
#define KILN_TEXTURE(name, fetch, parameters, coordinates) \
    template <class Kiln_T> struct name { \
        cudaTextureObject_t handle; \
        __device__ Kiln_T operator()(KILN_LIST parameters) const { \
            return detail::as<Kiln_T>(fetch<detail::fetched<Kiln_T>>(handle, KILN_LIST coordinates)); \
        } \
        __device__ Kiln_T at_level(KILN_LIST parameters, float level) const { \
            return detail::as<Kiln_T>(fetch##Lod<detail::fetched<Kiln_T>>(handle, KILN_LIST coordinates, level)); \
        } \
    };
KILN_TEXTURE(texture_1d, tex1D, (float x), (x))
KILN_TEXTURE(texture_2d, tex2D, (float x, float y), (x, y))
KILN_TEXTURE(texture_3d, tex3D, (float x, float y, float z), (x, y, z))
KILN_TEXTURE(texture_1d_layered, tex1DLayered, (float x, int layer), (x, layer))
KILN_TEXTURE(texture_2d_layered, tex2DLayered, (float x, float y, int layer), (x, y, layer))
KILN_TEXTURE(texture_cubemap, texCubemap, (float x, float y, float z), (x, y, z))
KILN_TEXTURE(texture_cubemap_layered, texCubemapLayered, (float x, float y, float z, int layer), (x, y, z, layer))

// Over a 1-D view.
template <class Kiln_T> struct texture_linear {
    cudaTextureObject_t handle;
    __device__ Kiln_T operator[](int i) const { return detail::as<Kiln_T>(tex1Dfetch<detail::fetched<Kiln_T>>(handle, i)); }
};

// x counts texels, where CUDA's own functions count bytes. By default an access outside the surface is a fault.
#define KILN_SURFACE(name, stem, parameters, coordinates) \
    template <class Kiln_T> struct name { \
        cudaSurfaceObject_t handle; \
        __device__ Kiln_T read(KILN_LIST parameters, cudaSurfaceBoundaryMode outside = cudaBoundaryModeTrap) const { \
            x *= sizeof(Kiln_T); \
            return detail::as<Kiln_T>(stem##read<detail::bits<Kiln_T>>(handle, KILN_LIST coordinates, outside)); \
        } \
        __device__ void write(Kiln_T value, KILN_LIST parameters, \
                              cudaSurfaceBoundaryMode outside = cudaBoundaryModeTrap) const { \
            x *= sizeof(Kiln_T); \
            stem##write(detail::as<detail::bits<Kiln_T>>(value), handle, KILN_LIST coordinates, outside); \
        } \
    };
KILN_SURFACE(surface_1d, surf1D, (int x), (x))
KILN_SURFACE(surface_2d, surf2D, (int x, int y), (x, y))
KILN_SURFACE(surface_3d, surf3D, (int x, int y, int z), (x, y, z))
KILN_SURFACE(surface_1d_layered, surf1DLayered, (int x, int layer), (x, layer))
KILN_SURFACE(surface_2d_layered, surf2DLayered, (int x, int y, int layer), (x, y, layer))
KILN_SURFACE(surface_cubemap, surfCubemap, (int x, int y, int face), (x, y, face))
KILN_SURFACE(surface_cubemap_layered, surfCubemapLayered, (int x, int y, int layer_face), (x, y, layer_face))

#undef KILN_LIST
#undef KILN_TEXTURE
#undef KILN_SURFACE

}  // namespace kiln
)";

}  // namespace kiln::detail::device_source
