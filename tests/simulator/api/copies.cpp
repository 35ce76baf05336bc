#include "api/entry_point.hpp"
#include "driver/arrays.hpp"

#include <cstring>

// Copies and fills. Each is as late as "API synchronization behavior" in the driver's manual allows.

namespace kiln::simulator {
namespace {

struct rectangle {
    word width = 0;  ///< in bytes
    word height = 1;
};

/// One end of a copy.
class buffer {
public:
    /// `type` is what the call says of the address.
    buffer(word address, CUmemorytype type, rectangle size, word pitch) : address_{address}, pitch_{pitch} {
        if (size.height > 1 && (pitch < size.width || pitch > INT32_MAX || size.height > INT32_MAX))
            fail(CUDA_ERROR_INVALID_VALUE, "the pitch ", pitch, " does not suit rows of ", size.width, " bytes");
        const word bytes = pitch * (size.height - 1) + size.width;
        const address_space& memory = driver().memory;
        block_ = memory.find(address, bytes);
        if (block_ != nullptr && block_->is_released) refuse(bytes, "is to freed memory");
        if (block_ != nullptr && !block_->is_on_host && type == CU_MEMORYTYPE_HOST)
            refuse(bytes, "is not to host memory");
        const bool can_be_pageable = type != CU_MEMORYTYPE_DEVICE && address != 0 &&
                                     !address_space::is_device_address(address) && memory.find(address) == nullptr;
        if (block_ == nullptr && !can_be_pageable) refuse(bytes, memory.explain_miss(address));
    }

    [[nodiscard]] bool is_pageable() const noexcept { return block_ == nullptr; }
    [[nodiscard]] bool is_on_host() const noexcept { return is_pageable() || block_->is_on_host; }

    /// Takes a snapshot of pageable memory, which the program may reuse as soon as the call returns.
    void stage(rectangle size) {
        staged_ = std::make_shared<std::vector<std::byte>>(size.width * size.height);
        for (word y = 0; y < size.height; ++y) std::memcpy(staged_->data() + y * size.width, row(y), size.width);
        address_ = reinterpret_cast<word>(staged_->data());
        pitch_ = size.width;
    }

    void note_use_by(const operation& running) const {
        try {
            if (block_ != nullptr) note_use(*block_, running);
        } catch (const failure& refusal) {
            fail(refusal.code, "a queued copy or fill at ", hex{address_}, " ", refusal.what());
        }
    }

    [[nodiscard]] std::byte* row(word y) const {
        if (is_pageable()) return reinterpret_cast<std::byte*>(address_ + y * pitch_);
        return block_->contents() + (address_ - block_->address) + y * pitch_;
    }

private:
    [[noreturn]] void refuse(word bytes, std::string_view problem) const {
        const std::string message = text("a copy or fill of ", bytes, " bytes at ", hex{address_}, " ", problem);
        report(message);
        fail(CUDA_ERROR_INVALID_VALUE, message);
    }

    word address_;
    word pitch_;
    allocation_ptr block_;
    std::shared_ptr<std::vector<std::byte>> staged_;
};

/// The calls without "Async" in their name take no stream.
using optional_stream = std::optional<CUstream>;

void copy(const buffer& to, buffer from, rectangle size, optional_stream handle) {
    stream& on = stream_for_work(handle.value_or(nullptr));
    const bool is_captured = on.capturing != nullptr && handle;
    const bool is_host_only = to.is_on_host() && from.is_on_host();
    const bool is_staged = from.is_pageable() && !is_host_only && !is_captured;
    if (is_staged && !handle) synchronize(on);
    if (is_staged) from.stage(size);
    submit(on, CU_GRAPH_NODE_TYPE_MEMCPY, [=](const operation& running) {
        from.note_use_by(running);
        to.note_use_by(running);
        for (word y = 0; y < size.height; ++y) std::memmove(to.row(y), from.row(y), size.width);
    });
    const bool waits = handle ? to.is_pageable() || from.is_pageable() : to.is_on_host() || from.is_on_host();
    if (waits && !is_staged && !is_captured) synchronize(on);
}

void copy_bytes(word to, CUmemorytype to_type, word from, CUmemorytype from_type, word bytes, optional_stream handle) {
    std::ignore = stream_for_work(handle.value_or(nullptr));
    if (bytes != 0) copy({to, to_type, {bytes}, 0}, {from, from_type, {bytes}, 0}, {bytes}, handle);
}

void copy_anywhere(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, optional_stream handle) {
    copy_bytes(to, CU_MEMORYTYPE_UNIFIED, from, CU_MEMORYTYPE_UNIFIED, bytes, handle);
}

void copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes, optional_stream handle) {
    copy_bytes(to, CU_MEMORYTYPE_DEVICE, reinterpret_cast<word>(from), CU_MEMORYTYPE_HOST, bytes, handle);
}

void copy_to_host(void* to, CUdeviceptr from, std::size_t bytes, optional_stream handle) {
    copy_bytes(reinterpret_cast<word>(to), CU_MEMORYTYPE_HOST, from, CU_MEMORYTYPE_DEVICE, bytes, handle);
}

void copy_on_device(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, optional_stream handle) {
    copy_bytes(to, CU_MEMORYTYPE_DEVICE, from, CU_MEMORYTYPE_DEVICE, bytes, handle);
}

const context& context_holding(word address, CUcontext named) {
    const context& owner = *driver().contexts.at(named);
    const allocation_ptr block = driver().memory.find(address);
    if (block != nullptr && !is_reachable(*block, owner))
        fail(CUDA_ERROR_INVALID_CONTEXT, hex{address}, " is not memory of the context given with it");
    return owner;
}

/// Without a stream, the copy is serialised with all the work of both contexts.
void copy_between_contexts(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                           std::size_t bytes, optional_stream handle) {
    for (const auto& [address, named] : {std::pair{to, to_context}, std::pair{from, from_context}}) {
        const context& owner = context_holding(address, named);
        if (!handle) wait_for(driver().queues.work_of(owner), owner);
    }
    copy_on_device(to, from, bytes, handle);
    if (!handle) synchronize(stream_at(nullptr));
}

/// One end of a 2-D or 3-D copy, as its description gives it.
struct described_end {
    CUmemorytype type;
    const void* host;
    CUdeviceptr address;
    word x;
    word y;
    word pitch;
};

buffer end_of(const described_end& end, rectangle size) {
    if (end.type == CU_MEMORYTYPE_ARRAY) lacks("2-D copies of CUDA arrays");
    const word start = end.type == CU_MEMORYTYPE_HOST ? reinterpret_cast<word>(end.host) : end.address;
    return {start + end.y * end.pitch + end.x, end.type, size, end.pitch};
}

/// Copies the rectangle whose first rows are `to_y` and `from_y`.
template <class Description>
void copy_slice(const Description& job, word to_y, word from_y, optional_stream handle) {
    const rectangle size{job.WidthInBytes, job.Height};
    if (size.width == 0 || size.height == 0) return;
    copy(end_of({job.dstMemoryType, job.dstHost, job.dstDevice, job.dstXInBytes, to_y, job.dstPitch}, size),
         end_of({job.srcMemoryType, job.srcHost, job.srcDevice, job.srcXInBytes, from_y, job.srcPitch}, size), size,
         handle);
}

template <class Description>
void copy_volume(const Description* description, optional_stream handle) {
    Description job = required(description);
    see_arrays_as_memory(job);
    if (job.Depth > 1 && (job.srcHeight < job.srcY + job.Height || job.dstHeight < job.dstY + job.Height))
        fail(CUDA_ERROR_INVALID_VALUE, "a slice has fewer rows than the copy");
    if constexpr (std::same_as<Description, CUDA_MEMCPY3D_PEER>) {
        context_holding(job.dstDevice, job.dstContext);
        context_holding(job.srcDevice, job.srcContext);
    }
    for (word z = 0; z < job.Depth; ++z)
        copy_slice(job, (job.dstZ + z) * job.dstHeight + job.dstY, (job.srcZ + z) * job.srcHeight + job.srcY, handle);
}

void copy_rectangle(const CUDA_MEMCPY2D* description, optional_stream handle) {
    const CUDA_MEMCPY2D& job = required(description);
    copy_slice(job, job.dstY, job.srcY, handle);
}

template <class Element>
void fill_rows(CUdeviceptr address, std::size_t pitch, Element value, std::size_t count, std::size_t height,
               optional_stream handle) {
    stream& on = stream_for_work(handle.value_or(nullptr));
    if (count == 0 || height == 0) return;
    if (address % sizeof value != 0 || pitch % sizeof value != 0 || count > SIZE_MAX / sizeof value)
        fail(CUDA_ERROR_INVALID_VALUE, "the fill at ", hex{address}, " is misaligned or too long");
    const buffer to{address, CU_MEMORYTYPE_DEVICE, {count * sizeof value, height}, pitch};
    submit(on, CU_GRAPH_NODE_TYPE_MEMSET, [=](const operation& running) {
        to.note_use_by(running);
        for (word y = 0; y < height; ++y) std::fill_n(reinterpret_cast<Element*>(to.row(y)), count, value);
    });
    if (!handle && to.is_on_host()) synchronize(on);
}

template <class Element>
void fill(CUdeviceptr address, Element value, std::size_t count, optional_stream handle) {
    fill_rows(address, 0, value, count, 1, handle);
}

/// The two calls that `Function` serves, given the parameters that they share.
template <auto Function, class... Parameters>
struct forms {
    static void plain(Parameters... arguments) { Function(arguments..., std::nullopt); }
    static void async(Parameters... arguments, CUstream handle) { Function(arguments..., handle); }
};

using anywhere = forms<copy_anywhere, CUdeviceptr, CUdeviceptr, std::size_t>;
using to_device = forms<copy_to_device, CUdeviceptr, const void*, std::size_t>;
using to_host = forms<copy_to_host, void*, CUdeviceptr, std::size_t>;
using on_device = forms<copy_on_device, CUdeviceptr, CUdeviceptr, std::size_t>;
using between_contexts = forms<copy_between_contexts, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, std::size_t>;
using of_rectangle = forms<copy_rectangle, const CUDA_MEMCPY2D*>;
template <class Element>
using fill_with = forms<fill<Element>, CUdeviceptr, Element, std::size_t>;
template <class Element>
using fill_rows_with = forms<fill_rows<Element>, CUdeviceptr, std::size_t, Element, std::size_t, std::size_t>;
template <class Description>
using of_volume = forms<copy_volume<Description>, const Description*>;

}  // namespace

KILN_STREAM_ENTRY_POINT(cuMemcpy, 4000, "", "_ptds", anywhere::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpyHtoD, 3020, "_v2", "_ptds", to_device::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpyDtoH, 3020, "_v2", "_ptds", to_host::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpyDtoD, 3020, "_v2", "_ptds", on_device::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpyPeer, 4000, "", "_ptds", between_contexts::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpy2D, 3020, "_v2", "_ptds", of_rectangle::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpy3D, 3020, "_v2", "_ptds", of_volume<CUDA_MEMCPY3D>::plain);
KILN_STREAM_ENTRY_POINT(cuMemcpy3DPeer, 4000, "", "_ptds", of_volume<CUDA_MEMCPY3D_PEER>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D8, 3020, "_v2", "_ptds", fill_rows_with<unsigned char>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D16, 3020, "_v2", "_ptds", fill_rows_with<unsigned short>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D32, 3020, "_v2", "_ptds", fill_rows_with<unsigned>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD8, 3020, "_v2", "_ptds", fill_with<unsigned char>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD16, 3020, "_v2", "_ptds", fill_with<unsigned short>::plain);
KILN_STREAM_ENTRY_POINT(cuMemsetD32, 3020, "_v2", "_ptds", fill_with<unsigned>::plain);

KILN_STREAM_ENTRY_POINT(cuMemcpyAsync, 4000, "", "_ptsz", anywhere::async);
KILN_STREAM_ENTRY_POINT(cuMemcpyHtoDAsync, 3020, "_v2", "_ptsz", to_device::async);
KILN_STREAM_ENTRY_POINT(cuMemcpyDtoHAsync, 3020, "_v2", "_ptsz", to_host::async);
KILN_STREAM_ENTRY_POINT(cuMemcpyDtoDAsync, 3020, "_v2", "_ptsz", on_device::async);
KILN_STREAM_ENTRY_POINT(cuMemcpyPeerAsync, 4000, "", "_ptsz", between_contexts::async);
KILN_STREAM_ENTRY_POINT(cuMemcpy2DAsync, 3020, "_v2", "_ptsz", of_rectangle::async);
KILN_STREAM_ENTRY_POINT(cuMemcpy3DAsync, 3020, "_v2", "_ptsz", of_volume<CUDA_MEMCPY3D>::async);
KILN_STREAM_ENTRY_POINT(cuMemcpy3DPeerAsync, 4000, "", "_ptsz", of_volume<CUDA_MEMCPY3D_PEER>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D8Async, 3020, "", "_ptsz", fill_rows_with<unsigned char>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D16Async, 3020, "", "_ptsz", fill_rows_with<unsigned short>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD2D32Async, 3020, "", "_ptsz", fill_rows_with<unsigned>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD8Async, 3020, "", "_ptsz", fill_with<unsigned char>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD16Async, 3020, "", "_ptsz", fill_with<unsigned short>::async);
KILN_STREAM_ENTRY_POINT(cuMemsetD32Async, 3020, "", "_ptsz", fill_with<unsigned>::async);

}  // namespace kiln::simulator
