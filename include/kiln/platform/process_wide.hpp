#pragma once

#include <kiln/core/detail/effort.hpp>
#include <kiln/platform/plugin_directory.hpp>

#include <atomic>
#include <cstddef>
#include <type_traits>

// Variables that a program shares with all its plugins, however each was linked. Each has a name of its own.

namespace kiln::detail {

template <class T>
[[nodiscard, KILN_COLD, gnu::noinline]] T* new_immortal() {
    return new T;
}

/// The one `T` of this copy of kiln. It is never destroyed, so static destructors and threads that outlast `main` may
/// use it.
template <class T>
[[nodiscard]] T& immortal() {
    static T* const instance = new_immortal<T>();
    return *instance;
}

/// A variable's name in the directory, as a template argument.
struct shared_name {
    template <std::size_t Size>
    constexpr shared_name(const char (&given)[Size]) noexcept {
        for (std::size_t i = 0; i < Size; ++i) text[i] = given[i];
    }

    char text[24] = {};
};

/// Calls the `Locate` of whichever copy came first with this name.
template <shared_name Name, void* (*Locate)()>
[[nodiscard, KILN_COLD, gnu::noinline]] void* locate_shared() {
    static directory_entry own{Name.text, Locate};
    static const directory_entry& agreed = agree_on(own);
    return agreed.locate();
}

/// Points to the process's one `T`, which is never destroyed. Only one that needs a destructor takes memory.
template <class T, shared_name Name>
class process_wide {
    static constexpr bool is_plain = std::is_trivially_destructible_v<T>;

public:
    [[nodiscard]] T& operator*() const noexcept(is_plain) {
        static std::atomic<void*> known = nullptr;
        void* found = known.load(std::memory_order_acquire);
        if (found == nullptr) known.store(found = locate_shared<Name, own>(), std::memory_order_release);
        return *static_cast<T*>(found);
    }
    T* operator->() const noexcept(is_plain) { return &**this; }

private:
    static void* own() {
        if constexpr (is_plain) {
            static T object{};
            return static_cast<void*>(&object);
        } else {
            return &immortal<T>();
        }
    }
};

/// A `T*` for each thread, null at first.
template <class T, shared_name Name>
class thread_pointer {
public:
    operator T*() const noexcept { return place(); }
    T* operator->() const noexcept { return place(); }

    /// Returns what it was.
    T* exchange(T* next) const noexcept {  // NOLINT(modernize-use-nodiscard): a scope's end has no use for it
        T* const before = place();
        place() = next;
        return before;
    }

private:
    [[nodiscard]] static T*& place() noexcept {
        thread_local void* known = nullptr;
        if (known == nullptr) known = locate_shared<Name, own>();
        return *static_cast<T**>(known);
    }

    static void* own() {
        thread_local T* pointer = nullptr;
        return static_cast<void*>(&pointer);
    }
};

}  // namespace kiln::detail
