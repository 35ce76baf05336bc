#pragma once

#include <kiln/core/detail/effort.hpp>
#include <kiln/platform/shared_library.hpp>

// Finding a thread's OpenGL context without linking to OpenGL.

namespace kiln::detail {

/// Gives this thread's current OpenGL context, or null.
using gl_context_getter = void* (*)();

/// That of the window system which has a context current on this thread. Null if none that kiln knows has.
[[nodiscard, KILN_COLD]] inline gl_context_getter find_gl_context_getter() noexcept {
    struct window_system {
        const char* library;
        const char* function;
    };
    static constexpr window_system systems[] = {
#ifdef _WIN32
        {"opengl32.dll", "wglGetCurrentContext"},
#else
        {"libEGL.so.1", "eglGetCurrentContext"},
        {"libGLX.so.0", "glXGetCurrentContext"},
        {"libGL.so.1", "glXGetCurrentContext"},
#endif
    };
    for (const auto& [name, function] : systems) {
        const shared_library library = shared_library::already_loaded(name);
        const gl_context_getter getter = library ? library.function<gl_context_getter>(function) : nullptr;
        if (getter != nullptr && getter() != nullptr) return getter;
    }
    return nullptr;
}

}  // namespace kiln::detail
