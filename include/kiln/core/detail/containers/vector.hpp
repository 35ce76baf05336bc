#pragma once

#include <kiln/core/detail/arithmetic.hpp>
#include <kiln/core/detail/containers/span.hpp>
#include <kiln/core/detail/effort.hpp>

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

// A growable array that is cheap to compile, since all element types share most of its code.

namespace kiln::detail {

/// The untyped half of `vector`.
class vector_storage {
public:
    vector_storage() = default;
    vector_storage(const vector_storage&) = delete;
    vector_storage& operator=(const vector_storage&) = delete;
    ~vector_storage() {
        if (first_ != nullptr) ::operator delete(first_);
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

protected:
    /// Moves `count` elements, and destroys them at `from`.
    using mover = void (*)(void* from, std::size_t count, void* to) noexcept;

    /// Makes room for `count` elements of `size` bytes. Without `move`, they are plain bytes.
    [[gnu::noinline]] void make_room(std::size_t count, std::size_t size, mover move) {
        if (count <= capacity_) return;
        count = most_of(count, 2 * size_);
        if (count > ~std::size_t{0} / size) throw std::bad_alloc{};
        void* const fresh = ::operator new(count * size);
        if (size_ != 0) move != nullptr ? move(first_, size_, fresh) : void(std::memcpy(fresh, first_, size_ * size));
        ::operator delete(first_);
        first_ = fresh;
        capacity_ = count;
    }

    [[gnu::noinline]] void exchange_with(vector_storage& other) noexcept {
        std::swap(first_, other.first_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    void* first_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

/// `std::vector` for kiln's own use, where each element type costs every user file a handful of functions rather than
/// a hundred. Its iterators are pointers, and its elements must move without throwing.
template <class T>
class vector : public vector_storage {
public:
    using value_type = T;

    vector() = default;
    /// Of value-initialised elements, which need not be movable.
    [[KILN_UNHURRIED]] explicit vector(std::size_t count) : vector{} {
        for (make_room(count, element_size(), nullptr); size_ < count; ++size_) ::new (slot(size_)) T();
    }
    template <class From>
    vector(const From* first, const From* last) : vector{} {
        append(first, last);
    }
    explicit vector(span<const T> items) : vector(items.begin(), items.end()) {}
    vector(std::initializer_list<T> items) : vector(items.begin(), items.end()) {}
    vector(const vector& other) : vector(other.begin(), other.end()) {}
    vector(vector&& other) noexcept { exchange_with(other); }
    vector& operator=(vector other) noexcept {
        exchange_with(other);
        return *this;
    }
    ~vector() { clear(); }

    [[nodiscard]] T* data() noexcept { return static_cast<T*>(first_); }
    [[nodiscard]] T* begin() noexcept { return static_cast<T*>(first_); }
    [[nodiscard]] T* end() noexcept { return static_cast<T*>(first_) + size_; }
    [[nodiscard]] T& front() noexcept { return *begin(); }
    [[nodiscard]] T& back() noexcept { return end()[-1]; }
    T& operator[](std::size_t i) noexcept { return begin()[i]; }

    [[nodiscard]] const T* data() const noexcept { return static_cast<T*>(first_); }
    [[nodiscard]] const T* begin() const noexcept { return static_cast<T*>(first_); }
    [[nodiscard]] const T* end() const noexcept { return static_cast<T*>(first_) + size_; }
    [[nodiscard]] const T& front() const noexcept { return *begin(); }
    [[nodiscard]] const T& back() const noexcept { return end()[-1]; }
    const T& operator[](std::size_t i) const noexcept { return begin()[i]; }

    /// Returns the new element. If there is no memory for it, `item` is dropped and the others are unchanged.
    T& push_back(T item) {
        static_assert(std::is_nothrow_move_constructible_v<T>);
        reserve(size_ + 1);
        return *::new (slot(size_++)) T(static_cast<T&&>(item));
    }

    template <class... Arguments>
    T& emplace_back(Arguments&&... arguments) {
        return push_back(T(static_cast<Arguments&&>(arguments)...));
    }

    /// Adds copies of elements that are not its own.
    template <class From>
    [[KILN_UNHURRIED]] void append(const From* first, const From* last) {
        for (; first != last; ++first) push_back(*first);
    }

    /// Puts `item` before `place`, and returns where it now is.
    T* insert(const T* place, T item) {
        const std::ptrdiff_t at = place - begin();
        T* moved = &push_back(static_cast<T&&>(item));
        for (; moved != begin() + at; --moved) std::swap(moved[0], moved[-1]);
        return moved;
    }

    /// Keeps the order of the others, and returns the place of the next.
    T* erase(T* place) noexcept {
        for (T* each = place; each + 1 != end(); ++each) *each = static_cast<T&&>(each[1]);
        pop_back();
        return place;
    }

    void pop_back() noexcept { begin()[--size_].~T(); }

    void clear() noexcept {
        if constexpr (!std::is_trivially_copyable_v<T>) {
            if (size_ != 0) destroy(first_, size_);
        }
        size_ = 0;
    }

    void resize(std::size_t count) {
        reserve(count);
        while (size_ > count) pop_back();
        for (; size_ < count; ++size_) ::new (slot(size_)) T();
    }

    void reserve(std::size_t count) {
        if constexpr (std::is_trivially_copyable_v<T>) {
            make_room(count, element_size(), nullptr);
        } else {
            make_room(count, element_size(), relocate);
        }
    }

    void swap(vector& other) noexcept { exchange_with(other); }

    friend bool operator==(const vector& a, const vector& b) noexcept {
        bool same = a.size() == b.size();
        for (std::size_t i = 0; same && i < a.size(); ++i) same = a[i] == b[i];
        return same;
    }

private:
    static constexpr std::size_t element_size() noexcept {
        static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
        return sizeof(T);  // NOLINT(bugprone-sizeof-expression): it may be a pointer
    }

    void* slot(std::size_t i) noexcept { return static_cast<char*>(first_) + i * element_size(); }

    [[KILN_COLD, gnu::noinline]] static void destroy(void* first, std::size_t count) noexcept {
        for (std::size_t i = 0; i < count; ++i) static_cast<T*>(first)[i].~T();
    }

    [[KILN_COLD]] static void relocate(void* from, std::size_t count, void* to) noexcept {
        for (std::size_t i = 0; i < count; ++i)
            ::new (static_cast<char*>(to) + i * element_size()) T(static_cast<T&&>(static_cast<T*>(from)[i]));
        destroy(from, count);
    }
};

}  // namespace kiln::detail
