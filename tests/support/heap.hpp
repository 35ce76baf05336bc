#pragma once

// The program's operator new, which counts and can be made to fail.

namespace test::heap {

/// What is allocated, other than by the simulator.
[[nodiscard]] long live_blocks() noexcept;
[[nodiscard]] long live_bytes() noexcept;

/// Set while the thread is in the simulator, which shares operator new. Its blocks are not counted, and never refused.
inline constinit thread_local bool is_in_driver = false;

/// If set, is asked before each of this thread's allocations.
inline thread_local bool (*refuses)() = nullptr;

}  // namespace test::heap
