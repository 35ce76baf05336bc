#pragma once

#include <kiln/interop/python/detail/array.hpp>  // first, for Python.h

#include <kiln/interop/detail/type_string.hpp>
#include <kiln/interop/dlpack.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

// What another library's object says of its array: the consumer's side of both protocols.

namespace kiln::detail {

/// What an object offers by either protocol.
struct python_offer {
    foreign_array array;
    CUstream ready_on = CU_STREAM_LEGACY;
    context_ptr stream_context = {};       ///< of `ready_on`, unless it is that of the memory
    std::optional<CUstream> working = {};  ///< where its library's next work will go
};

/// An entry of an array interface. Null if it is absent or None.
[[nodiscard]] inline PyObject* find_entry(PyObject* description, const char* key) {
    if (PyDict_Check(description) == 0)
        fail<type_mismatch>("__cuda_array_interface__ must be a dict, not {}", type_name(description));
    PyObject* const found = PyDict_GetItemString(description, key);
    return found != Py_None ? found : nullptr;
}

[[nodiscard]] inline PyObject* required_entry(PyObject* description, const char* key) {
    if (PyObject* const found = find_entry(description, key)) return found;
    fail<argument_error>("this __cuda_array_interface__ has no '{}'", key);
}

[[nodiscard]] inline dtype element_type(const std::string& typestr) {
    const std::size_t letter = typestr.size() > 2 ? type_letters.find(typestr[1]) : std::string::npos;
    const bool is_spelled =
        letter != std::string::npos && typestr.find_first_not_of("0123456789", 2) == std::string::npos;
    const unsigned long long bytes = is_spelled ? std::strtoull(&typestr[2], nullptr, 10) : 0;
    if (bytes != 0 && bytes <= UINT32_MAX && (typestr.find_first_of("<|=") == 0 || bytes == 1)) {
        const auto family = static_cast<kind>(letter);
        if (family == kind::record) return {static_cast<std::uint32_t>(bytes), 1, family, false};
        if (const std::optional<dtype> number = find_number(family, bytes)) return *number;
    }
    fail<type_mismatch>("kiln has no element type for the type string '{}'", typestr);
}

[[nodiscard, KILN_COLD]] inline python_offer read_interface(PyObject* object, PyObject* description) {
    const std::int64_t version = python_integer(required_entry(description, "version"), "the interface's version");
    if (version < 0 || version > 3)
        fail<argument_error>("this __cuda_array_interface__ is of version {}, and kiln reads 0 to 3", version);
    if (find_entry(description, "mask") != nullptr) fail<argument_error>("this array has a mask, and a view has none");

    python_offer offer{{shared_reference(Py_NewRef(object))}};
    foreign_array& array = offer.array;
    const auto [first, is_read_only] = python_pair(required_entry(description, "data"), "the interface's data");
    array.first = static_cast<CUdeviceptr>(first);
    array.is_read_only = is_read_only != 0;
    array.type = element_type(printed(required_entry(description, "typestr")));
    array.extents = python_integers<shape>(required_entry(description, "shape"), "the interface's shape");
    if (PyObject* const in_bytes = find_entry(description, "strides")) {
        axis_list& strides = array.strides.emplace(python_integers(in_bytes, "the interface's strides"));
        for (std::size_t i = 0; i < strides.size() && i < array.extents.size(); ++i) {
            if (strides[i] % array.type.size != 0 && array.extents[i] > 1) {
                fail<shape_error>("this array's stride of {} bytes does not fit its elements of {} bytes", strides[i],
                                  array.type.size);
            }
            strides[i] /= array.type.size;
        }
    }
    // With no stream named, Numba and PyTorch may still have work on the legacy one.
    if (PyObject* const named = find_entry(description, "stream"))
        offer.working = offer.ready_on = python_stream(named);
    return offer;
}

/// The stream that the library of a DLPack producer works on now, if it tells.
[[nodiscard, KILN_COLD]] inline std::optional<CUstream> working_stream(PyObject* object, [[maybe_unused]] int device) {
#if DLPACK_MINOR_VERSION >= 3
    const python_ref table = find_attribute(type_object(object), "__dlpack_c_exchange_api__");
    if (table != nullptr && PyCapsule_IsValid(table.get(), "dlpack_exchange_api") != 0) {
        const auto* const calls =
            static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(table.get(), "dlpack_exchange_api"));
        if (calls->header.version.major == DLPACK_MAJOR_VERSION) {
            void* current = nullptr;
            if (calls->current_work_stream(kDLCUDA, device, &current) != 0) throw python_error{};
            return current != nullptr ? static_cast<CUstream>(current) : CU_STREAM_LEGACY;
        }
    }
#endif
    const python_ref description{PyObject_GetAttrString(object, "__cuda_array_interface__")};
    if (description == nullptr) {  // as for an element type that only DLPack has
        if (PyErr_ExceptionMatches(PyExc_Exception) == 0) throw python_error{};
        PyErr_Clear();
        return std::nullopt;
    }
    PyObject* const named = find_entry(description.get(), "stream");
    return named != nullptr ? std::optional{python_stream(named)} : std::nullopt;
}

/// How to read an object: by DLPack where that can be, since it lets the producer order its work.
struct python_protocol {
    /// DLPack has no structs, and takes Numba's managed and mapped arrays for NumPy's.
    python_protocol(PyObject* object, bool wants_structs) : dlpack{find_attribute(object, "__dlpack__")} {
        DLDevice place{kDLCUDAHost, 0};
        if (const python_ref method = dlpack != nullptr ? find_attribute(object, "__dlpack_device__") : nullptr) {
            const python_ref answer = python_result(PyObject_CallNoArgs(method.get()));
            const auto [type, id] = python_pair(answer.get(), "the result of __dlpack_device__");
            if (!std::in_range<std::int32_t>(type) || !std::in_range<std::int32_t>(id))
                fail<argument_error>("({}, {}) is no DLPack device", type, id);
            place = {static_cast<DLDeviceType>(type), static_cast<std::int32_t>(id)};
        }
        if (dlpack == nullptr || wants_structs || place.device_type == kDLCPU)
            description = find_attribute(object, "__cuda_array_interface__");
        if (description != nullptr) return;
        if (dlpack == nullptr) {
            fail<type_mismatch>("a GPU array has __dlpack__ or __cuda_array_interface__, and {} has neither",
                                type_name(object));
        }
        device = cuda_device(place);
    }

    python_ref dlpack;
    python_ref description;     ///< the array interface, if that is to be used
    std::optional<int> device;  ///< if DLPack names one, which then has streams
};

template <managed_tensor Tensor>
[[nodiscard]] Tensor* claim_tensor(PyObject* capsule) noexcept {
    if (PyCapsule_IsValid(capsule, fresh_capsule<Tensor>) == 0) return nullptr;
    void* const tensor = PyCapsule_GetPointer(capsule, fresh_capsule<Tensor>);
    PyCapsule_SetName(capsule, used_capsule<Tensor>);
    return static_cast<Tensor*>(tensor);
}

[[nodiscard, KILN_COLD]] inline python_offer ask_for_tensor(PyObject* object, const python_protocol& protocol) {
    PyObject* const method = protocol.dlpack.get();
    python_offer offer;
    const python_ref positional = python_result(PyTuple_New(0));
    const python_ref keywords =
        python_result(Py_BuildValue("{s(ii)}", "max_version", DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
    if (protocol.device) {
        offer.stream_context = state_of(context::primary(device{*protocol.device}));
        offer.working = working_stream(object, *protocol.device);
        // PyTorch refuses the per-thread stream, which follows the legacy one anyway.
        const stream_ptr own = stream_for(offer.stream_context);
        if (own->lifetime != stream_lifetime::per_thread) offer.ready_on = own->handle;
        if (PyDict_SetItemString(keywords.get(), "stream", python_result(PyLong_FromVoidPtr(offer.ready_on)).get()) !=
            0)
            throw python_error{};
    }

    PyObject* answer = PyObject_Call(method, positional.get(), keywords.get());
    if (answer == nullptr && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {  // a producer from before DLPack 1.0
        PyErr_Clear();
        PyDict_DelItemString(keywords.get(), "max_version");
        answer = PyObject_Call(method, positional.get(), keywords.get());
    }
    const python_ref capsule = python_result(answer);
    if (auto* const versioned = claim_tensor<DLManagedTensorVersioned>(answer)) {
        offer.array = take_over(versioned);
    } else if (auto* const legacy = claim_tensor<DLManagedTensor>(answer)) {
        offer.array = take_over(legacy);
    } else {
        fail<type_mismatch>("__dlpack__ gave {}, which is no unused DLPack capsule", printed(answer));
    }
    return offer;
}

}  // namespace kiln::detail
