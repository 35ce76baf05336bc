#include "api/entry_point.hpp"

#include <bit>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Sharing between processes, and checkpoints.
//
// Shared memory moves to an anonymous file, which the other process opens through /proc. The work behind a shared event
// runs as it is recorded, so the other process needs no link to it. A process can checkpoint only itself, and that
// changes nothing but its state.

namespace kiln::simulator {
namespace {

struct shared_name {
    word process;
    word file;      ///< a descriptor of that process, or for an event its handle
    word identity;  ///< tells the file from a later one with the same descriptor
    word unused[5];
};

std::shared_ptr<std::byte> map_shared_file(int file, word bytes) {
    void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (start == MAP_FAILED) {
        close(file);
        fail(CUDA_ERROR_MAP_FAILED, "the host cannot map ", bytes, " shared bytes");
    }
    return {static_cast<std::byte*>(start), [=](std::byte* mapped) {
                munmap(mapped, bytes);
                close(file);
            }};
}

void export_memory(CUipcMemHandle* handle, CUdeviceptr address) {
    const allocation_ptr block = driver().memory.find(address);
    if (block == nullptr || block->kind != memory_kind::device || block->address != address)
        fail(CUDA_ERROR_INVALID_VALUE, hex{address}, " is not an allocation from cuMemAlloc");
    require_current(*block->owner, "memory");
    if (block->file < 0) {
        const int file = memfd_create("kiln simulator", MFD_CLOEXEC);
        if (file < 0 || ftruncate(file, static_cast<off_t>(block->bytes)) != 0)
            fail(CUDA_ERROR_OUT_OF_MEMORY, "the host has no room for ", block->bytes, " shared bytes");
        const std::shared_ptr<std::byte> shared = map_shared_file(file, block->bytes);
        std::memcpy(shared.get(), block->contents(), block->bytes);
        block->storage = shared;
        block->file = file;
    }
    struct stat status{};
    fstat(block->file, &status);
    required(handle) = std::bit_cast<CUipcMemHandle>(
        shared_name{static_cast<word>(getpid()), static_cast<word>(block->file), status.st_ino, {}});
}

template <class Handle>
shared_name foreign_name(const Handle& handle) {
    const auto name = std::bit_cast<shared_name>(handle);
    if (name.process == static_cast<word>(getpid()))
        fail(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle");
    return name;
}

void import_memory(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
    require_flags(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    allocation block{.kind = memory_kind::imported, .owner = current_context(), .device = current_context()->device};
    const shared_name name = foreign_name(handle);
    const std::string path = text("/proc/", name.process, "/fd/", name.file);
    struct stat status{};
    const bool is_there = stat(path.c_str(), &status) == 0 && status.st_ino == name.identity;
    const int file = is_there ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) fail(CUDA_ERROR_INVALID_VALUE, "the shared memory was freed, or never existed");
    block.bytes = static_cast<word>(status.st_size);
    block.storage = map_shared_file(file, block.bytes);
    required(address) = driver().memory.add(std::move(block))->address;
}

/// Nothing promises that this waits for queued work, so work that still uses the memory faults.
void close_imported(CUdeviceptr address) {
    driver().memory.remove(driver().memory.releasable(address, {memory_kind::imported}));
}

void export_event(CUipcEventHandle* handle, CUevent shared) {
    if (!driver().events.at(shared)->is_shared) fail(CUDA_ERROR_INVALID_VALUE, "the event is not an interprocess one");
    required(handle) = std::bit_cast<CUipcEventHandle>(
        shared_name{static_cast<word>(getpid()), reinterpret_cast<word>(shared), 0, {}});
}

void import_event(CUevent* opened, CUipcEventHandle handle) {
    std::ignore = foreign_name(handle);
    auto created = std::make_shared<event>(event{current_context(), false});
    created->is_shared = true;
    required(opened) = driver().events.add(std::move(created));
}

#if CUDA_VERSION >= 12080
CUprocessState& state_of_process(int id) {
    static CUprocessState state = CU_PROCESS_STATE_RUNNING;
    if (id != getpid()) lacks("checkpoints of another process");
    return state;
}

template <class Arguments, CUprocessState From, CUprocessState To>
void advance_process(int id, Arguments* /*arguments*/) {
    if (state_of_process(id) != From) fail(CUDA_ERROR_ILLEGAL_STATE, "the process is in another state");
    for (const auto& [handle, each] : driver().contexts.entries) driver().queues.finish(driver().queues.work_of(*each));
    state_of_process(id) = To;
}

constexpr auto lock_process = advance_process<CUcheckpointLockArgs, CU_PROCESS_STATE_RUNNING, CU_PROCESS_STATE_LOCKED>;
constexpr auto checkpoint_process =
    advance_process<CUcheckpointCheckpointArgs, CU_PROCESS_STATE_LOCKED, CU_PROCESS_STATE_CHECKPOINTED>;
constexpr auto restore_process =
    advance_process<CUcheckpointRestoreArgs, CU_PROCESS_STATE_CHECKPOINTED, CU_PROCESS_STATE_LOCKED>;
constexpr auto unlock_process =
    advance_process<CUcheckpointUnlockArgs, CU_PROCESS_STATE_LOCKED, CU_PROCESS_STATE_RUNNING>;

void get_process_state(int id, CUprocessState* state) { required(state) = state_of_process(id); }

void get_restore_thread(int id, int* thread) {
    std::ignore = state_of_process(id);
    required(thread) = id;
}
#endif

}  // namespace

KILN_ENTRY_POINT(cuIpcGetMemHandle, 4010, "", export_memory);
KILN_ENTRY_POINT(cuIpcOpenMemHandle, 11000, "_v2", import_memory);
KILN_ENTRY_POINT(cuIpcCloseMemHandle, 4010, "", close_imported);
KILN_ENTRY_POINT(cuIpcGetEventHandle, 4010, "", export_event);
KILN_ENTRY_POINT(cuIpcOpenEventHandle, 4010, "", import_event);
#if CUDA_VERSION >= 12080
KILN_ENTRY_POINT(cuCheckpointProcessLock, 12080, "", lock_process);
KILN_ENTRY_POINT(cuCheckpointProcessCheckpoint, 12080, "", checkpoint_process);
KILN_ENTRY_POINT(cuCheckpointProcessRestore, 12080, "", restore_process);
KILN_ENTRY_POINT(cuCheckpointProcessUnlock, 12080, "", unlock_process);
KILN_ENTRY_POINT(cuCheckpointProcessGetState, 12080, "", get_process_state);
KILN_ENTRY_POINT(cuCheckpointProcessGetRestoreThreadId, 12080, "", get_restore_thread);
#endif

}  // namespace kiln::simulator
