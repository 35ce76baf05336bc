#include "instructions/lanewise.hpp"
#include "machine/block.hpp"

#include <algorithm>
#include <cstring>

// Branches, calls, and the ends of threads.

namespace kiln::simulator {
namespace {

const program& program_of(const warp& threads) { return *threads.owner().work().code; }

handler decode_branch(decoder& in) {
    in.take("uni");
    in.out.target = in.label(in.operand(0));
    return [](warp& threads, const instruction& at) { threads.branch(at.target); };
}

void branch_by_index(warp& threads, const instruction& at) {
    const std::vector<std::size_t>& targets = program_of(threads).branch_tables[at.target];
    for (const unsigned lane : threads.active()) {
        const std::size_t index = low_half(threads[at.operands[0]][lane]);
        if (index >= targets.size()) threads.fault(lane, CUDA_ERROR_INVALID_PC, text("there is no target ", index));
        threads.jump(lane, targets[index]);
    }
}

handler decode_branch_by_index(decoder& in) {
    in.take_one({"idx"});
    in.take("uni");
    in.out.operands[0] = in.value(in.operand(0));
    in.out.target = in.output().branch_tables.size();
    in.output().branch_tables.push_back(in.branch_table(in.operand(1)));
    return branch_by_index;
}

void call_builtin(warp& threads, unsigned lane, builtin provided, const call_site& site) {
    std::byte* const frame = threads.stack(lane).data() + threads[frame_slot][lane];
    std::array<word, 5> arguments{};
    for (std::size_t i = 0; i < std::min(arguments.size(), site.arguments.size()); ++i)
        std::memcpy(&arguments[i], frame + site.arguments[i].offset, std::min(site.arguments[i].bytes, sizeof(word)));
    const word result = provided(threads, lane, arguments);
    for (const byte_range& into : site.results)
        std::memcpy(frame + into.offset, &result, std::min(into.bytes, sizeof(word)));
}

void call(warp& threads, const instruction& at) {
    const program& code = program_of(threads);
    const call_site& site = code.call_sites[at.target];
    for (const unsigned lane : threads.active()) {
        const word address = threads[at.operands[0]][lane];
        const word index = address - function_window;
        const function* const callee = index < code.functions.size() ? &code.functions[index] : nullptr;
        if (callee != nullptr && callee->provided != nullptr) {
            call_builtin(threads, lane, callee->provided, site);
        } else if (callee != nullptr && callee->is_defined && !callee->is_kernel) {
            threads.call(lane, *callee, site);
        } else {
            threads.fault(lane, CUDA_ERROR_INVALID_PC, text("there is no device function at ", hex{address}));
        }
    }
}

/// `call (results), function, (arguments), prototype`, where all but the function may be missing.
handler decode_call(decoder& in) {
    in.take("uni");
    call_site site;
    std::size_t next = 0;
    if (in.operand(0).kind == syntax::operand_kind::list) site.results = in.frame_ranges(in.operand(next++));
    const syntax::operand& target = in.operand(next++);
    if (next < in.operands().size()) site.arguments = in.frame_ranges(in.operand(next));

    const function* const callee = in.callee(target);
    if (callee != nullptr && !callee->is_defined && callee->provided == nullptr)
        in.reject(text("'", callee->name, "' is not defined, and the simulator does not provide it"));
    in.out.operands[0] = in.value(target);
    in.out.target = in.output().call_sites.size();
    in.output().call_sites.push_back(std::move(site));
    return call;
}

handler decode_return(decoder& in) {
    in.take("uni");
    return [](warp& threads, const instruction&) { threads.return_from_call(); };
}

handler decode_exit(decoder& /*in*/) {
    return [](warp& threads, const instruction&) { threads.exit(); };
}

handler decode_trap(decoder& /*in*/) {
    return [](warp& threads, const instruction&) {
        threads.fault(*threads.active(), CUDA_ERROR_LAUNCH_FAILED, "the thread executed a trap");
    };
}

/// A sleep may be as short as zero. What matters is that the thread being waited for gets to run.
handler decode_sleep(decoder& in) {
    in.take_one({"u32"});
    in.bind(1, 0);
    return [](warp& threads, const instruction&) { threads.yield(); };
}

/// No launch starts before those that it depends on have finished.
handler decode_grid_dependency(decoder& in) {
    in.take_one({"wait", "launch_dependents"});
    return do_nothing;
}

constexpr opcode control_table[] = {
    {"bra", decode_branch}, {"brx", decode_branch_by_index}, {"call", decode_call},
    {"ret", decode_return}, {"exit", decode_exit},           {"trap", decode_trap},
    {"brkpt", decode_trap}, {"nanosleep", decode_sleep},     {"griddepcontrol", decode_grid_dependency},
};

}  // namespace

std::span<const opcode> control_opcodes() noexcept { return control_table; }

}  // namespace kiln::simulator
