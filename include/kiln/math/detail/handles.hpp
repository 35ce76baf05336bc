#pragma once

#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/math/detail/vendor/library.hpp>

#include <mutex>

// The libraries' objects, and those of them that a context keeps.

namespace kiln::detail {

/// A handle or a descriptor, which `destroy` releases.
class library_object : immovable {
public:
    explicit library_object(const library_call<void*>& destroy) noexcept : destroy_{destroy} {}
    ~library_object() {
        if (handle != nullptr) clean_up([&] { destroy_(handle); });
    }

    void* handle = nullptr;

private:
    const library_call<void*>& destroy_;
};

/// The context's one `T`, which is made from the context at its first use and must not own it.
template <class T>
[[nodiscard]] T& attached_to(context_state& context) {
    static constinit char key = 0;
    const std::lock_guard lock{context.attached.mutex};
    for (const attachments::entry& each : context.attached.entries) {
        if (each.key == &key) return *static_cast<T*>(each.value.get());
    }
    const shared_ptr<T> made = make_counted<T>(context);
    context.attached.entries.push_back({&key, made});
    return *made;
}

/// The calls that cuBLAS, cuSOLVER and cuSPARSE have in common.
struct handle_calls {
    library_call<void**> create;
    library_call<void*> destroy;
    library_call<void*, CUstream> set_stream;
};

/// A library's handle for one context, which all threads and streams share.
template <const handle_calls& Calls>
class library_handle {
public:
    [[KILN_COLD]] explicit library_handle(context_state& in) : context_{in} {
        Calls.create.library().set_up(in, [&] {
            void* made = nullptr;
            Calls.create(&made);
            object_.handle = made;
        });
    }

    /// Runs `calls(handle)`, whose work goes to `stream`. The context must be current.
    template <class Use>
    void on(CUstream stream, const Use& calls) {
        const std::lock_guard lock{mutex_};
        Calls.set_stream(object_.handle, stream);
        calls(object_.handle);
    }

    /// The same for calls that queue nothing, from any context.
    template <class Use>
    void ask(const Use& calls) {
        const context_guard guard{context_.handle};
        on(CU_STREAM_LEGACY, calls);
    }

private:
    context_state& context_;
    library_object object_{Calls.destroy};
    std::mutex mutex_;
};

}  // namespace kiln::detail
