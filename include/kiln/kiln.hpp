#pragma once

// All of kiln but the opt-in math/ and interop/.

#include <kiln/array/eval.hpp>
#include <kiln/array/explain.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/array/gathers.hpp>
#include <kiln/array/gpu_array.hpp>
#include <kiln/array/gpu_view.hpp>
#include <kiln/array/host_view.hpp>
#include <kiln/array/index_range.hpp>
#include <kiln/array/join.hpp>
#include <kiln/array/makers.hpp>
#include <kiln/array/operation_table.hpp>
#include <kiln/array/operations.hpp>
#include <kiln/array/printing.hpp>
#include <kiln/array/random.hpp>
#include <kiln/array/reductions.hpp>
#include <kiln/array/reinterpret.hpp>
#include <kiln/array/scatters.hpp>
#include <kiln/array/views.hpp>
#include <kiln/core/errors.hpp>
#include <kiln/core/half.hpp>
#include <kiln/core/shape.hpp>
#include <kiln/core/slice.hpp>
#include <kiln/core/statistics.hpp>
#include <kiln/driver/context.hpp>
#include <kiln/driver/device.hpp>
#include <kiln/driver/device_memory.hpp>
#include <kiln/driver/event.hpp>
#include <kiln/driver/kernel.hpp>
#include <kiln/driver/module.hpp>
#include <kiln/driver/pinned_memory.hpp>
#include <kiln/driver/stream.hpp>
#include <kiln/jit/compile.hpp>
#include <kiln/jit/source_module.hpp>
