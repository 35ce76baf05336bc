#pragma once

#include <kiln/driver/detail/api/loader.hpp>

// The driver calls that much of kiln makes. A feature declares those of its own beside their use. Each is pinned to the
// version whose signature it is called with, since a newer driver answers to the same name with another one.

namespace kiln::detail::api {

// NOLINTBEGIN(readability-identifier-naming): the names are the driver's
#define KILN_ENTRY_POINT(name, since)                                                                                  \
    inline constinit entry_point<PFN_##name##_v##since> name { #name, since }
// NOLINTEND(readability-identifier-naming)

KILN_ENTRY_POINT(cuDeviceGet, 2000);
KILN_ENTRY_POINT(cuDeviceGetAttribute, 2000);
KILN_ENTRY_POINT(cuDeviceGetCount, 2000);
KILN_ENTRY_POINT(cuDeviceGetName, 2000);
KILN_ENTRY_POINT(cuDeviceGetPCIBusId, 4010);
KILN_ENTRY_POINT(cuDevicePrimaryCtxRetain, 7000);
KILN_ENTRY_POINT(cuDeviceTotalMem, 3020);

KILN_ENTRY_POINT(cuCtxCreate, 3020);
KILN_ENTRY_POINT(cuCtxDestroy, 4000);
KILN_ENTRY_POINT(cuCtxGetCurrent, 4000);
KILN_ENTRY_POINT(cuCtxGetDevice, 2000);
KILN_ENTRY_POINT(cuCtxPopCurrent, 4000);
KILN_ENTRY_POINT(cuCtxPushCurrent, 4000);
KILN_ENTRY_POINT(cuCtxSynchronize, 2000);

KILN_ENTRY_POINT(cuStreamCreate, 2000);
KILN_ENTRY_POINT(cuStreamDestroy, 4000);
KILN_ENTRY_POINT(cuStreamGetCtx, 9020);
KILN_ENTRY_POINT(cuStreamQuery, 2000);
KILN_ENTRY_POINT(cuStreamSynchronize, 2000);
KILN_ENTRY_POINT(cuStreamWaitEvent, 3020);

KILN_ENTRY_POINT(cuEventCreate, 2000);
KILN_ENTRY_POINT(cuEventDestroy, 4000);
KILN_ENTRY_POINT(cuEventElapsedTime, 2000);
KILN_ENTRY_POINT(cuEventQuery, 2000);
KILN_ENTRY_POINT(cuEventRecord, 2000);
KILN_ENTRY_POINT(cuEventSynchronize, 2000);

KILN_ENTRY_POINT(cuMemAlloc, 3020);
KILN_ENTRY_POINT(cuMemAllocFromPoolAsync, 11020);
KILN_ENTRY_POINT(cuMemFree, 3020);
KILN_ENTRY_POINT(cuMemFreeAsync, 11020);
KILN_ENTRY_POINT(cuMemFreeHost, 2000);
KILN_ENTRY_POINT(cuMemGetInfo, 3020);
KILN_ENTRY_POINT(cuMemHostAlloc, 2020);
KILN_ENTRY_POINT(cuMemPoolCreate, 11020);
KILN_ENTRY_POINT(cuMemPoolDestroy, 11020);
KILN_ENTRY_POINT(cuMemPoolSetAttribute, 11020);
KILN_ENTRY_POINT(cuMemPoolTrimTo, 11020);

KILN_ENTRY_POINT(cuMemcpyDtoDAsync, 3020);
KILN_ENTRY_POINT(cuMemcpyDtoHAsync, 3020);
KILN_ENTRY_POINT(cuMemcpyHtoDAsync, 3020);
KILN_ENTRY_POINT(cuMemcpyPeerAsync, 4000);
KILN_ENTRY_POINT(cuMemsetD8Async, 3020);
KILN_ENTRY_POINT(cuMemsetD16Async, 3020);
KILN_ENTRY_POINT(cuMemsetD32Async, 3020);

KILN_ENTRY_POINT(cuFuncGetAttribute, 2020);
KILN_ENTRY_POINT(cuFuncGetName, 12030);
KILN_ENTRY_POINT(cuFuncGetParamInfo, 12040);
KILN_ENTRY_POINT(cuLaunchKernelEx, 11060);
KILN_ENTRY_POINT(cuModuleEnumerateFunctions, 12040);
KILN_ENTRY_POINT(cuModuleGetFunction, 2000);
KILN_ENTRY_POINT(cuModuleGetFunctionCount, 12040);
KILN_ENTRY_POINT(cuModuleGetGlobal, 3020);
KILN_ENTRY_POINT(cuModuleLoadDataEx, 2010);
KILN_ENTRY_POINT(cuModuleUnload, 2000);

}  // namespace kiln::detail::api
