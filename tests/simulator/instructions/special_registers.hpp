#pragma once

#include "instructions/lanewise.hpp"
#include "machine/block.hpp"

#include <chrono>

namespace kiln::simulator {

struct special_register {
    std::string_view name;
    word (*read)(const warp&, unsigned lane);
};

namespace special {

template <unsigned extent::* Axis>
word thread_index(const warp& threads, unsigned lane) {
    return threads.owner().work().block.position(threads.number() * warp_size + lane).*Axis;
}

template <unsigned extent::* Axis>
word block_index(const warp& threads, unsigned /*lane*/) {
    return threads.owner().work().grid.position(threads.owner().index()).*Axis;
}

template <extent launch::* Size, unsigned extent::* Axis>
word size(const warp& threads, unsigned /*lane*/) {
    return threads.owner().work().*Size.*Axis;
}

template <word Value>
word constant(const warp& /*threads*/, unsigned /*lane*/) {
    return Value;
}

/// The device's clock ticks once in each of the host's nanoseconds.
template <unsigned Shift>
word clock(const warp& /*threads*/, unsigned /*lane*/) {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<word>(now.count()) >> Shift;
}

}  // namespace special

inline constexpr special_register special_registers[] = {
    {"%tid.x", special::thread_index<&extent::x>},
    {"%tid.y", special::thread_index<&extent::y>},
    {"%tid.z", special::thread_index<&extent::z>},
    {"%ctaid.x", special::block_index<&extent::x>},
    {"%ctaid.y", special::block_index<&extent::y>},
    {"%ctaid.z", special::block_index<&extent::z>},
    {"%ntid.x", special::size<&launch::block, &extent::x>},
    {"%ntid.y", special::size<&launch::block, &extent::y>},
    {"%ntid.z", special::size<&launch::block, &extent::z>},
    {"%nctaid.x", special::size<&launch::grid, &extent::x>},
    {"%nctaid.y", special::size<&launch::grid, &extent::y>},
    {"%nctaid.z", special::size<&launch::grid, &extent::z>},
    {"%laneid", [](const warp&, unsigned lane) -> word { return lane; }},
    {"%lanemask_eq", [](const warp&, unsigned lane) -> word { return lane_bit(lane); }},
    {"%lanemask_lt", [](const warp&, unsigned lane) { return low_bits(lane); }},
    {"%lanemask_le", [](const warp&, unsigned lane) { return low_bits(lane + 1); }},
    {"%lanemask_gt", [](const warp&, unsigned lane) { return ~low_bits(lane + 1); }},
    {"%lanemask_ge", [](const warp&, unsigned lane) { return ~low_bits(lane); }},
    {"%warpid", [](const warp& threads, unsigned) -> word { return threads.number(); }},
    {"%nwarpid", special::constant<64>},
    {"%smid", [](const warp& threads, unsigned) { return threads.owner().index() % multiprocessor_count; }},
    {"%nsmid", special::constant<multiprocessor_count>},
    {"%dynamic_smem_size", [](const warp& threads, unsigned) { return threads.owner().work().dynamic_shared_bytes; }},
    {"%reserved_smem_offset_1", special::constant<reserved_shared_index * shared_spacing + shared_margin>},
    {"%clock", special::clock<0>},
    {"%clock_hi", special::clock<32>},
    {"%clock64", special::clock<0>},
    {"%globaltimer", special::clock<0>},
    {"%globaltimer_lo", special::clock<0>},
    {"%globaltimer_hi", special::clock<32>},
    // Where cooperative groups look for the grid's barrier.
    {"%envreg1", [](const warp& threads, unsigned) { return threads.owner().work().grid_workspace >> 32; }},
    {"%envreg2", [](const warp& threads, unsigned) { return threads.owner().work().grid_workspace; }},
};

}  // namespace kiln::simulator
