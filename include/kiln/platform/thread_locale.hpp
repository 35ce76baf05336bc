#pragma once

#include <clocale>

// Guards a thread's locale against libraries that change it.

namespace kiln::detail {

/// Gives this thread back, at the end of a scope, the locale that it had at the start. NVRTC 12.4 leaves it in the C
/// locale. On Windows each such library has a C runtime, and so a locale, of its own.
class locale_keeper {
public:
    locale_keeper() = default;
    locale_keeper(const locale_keeper&) = delete;
    locale_keeper& operator=(const locale_keeper&) = delete;
#ifndef _WIN32
    ~locale_keeper() { uselocale(kept_); }

private:
    locale_t kept_ = uselocale(nullptr);
#endif
};

}  // namespace kiln::detail
