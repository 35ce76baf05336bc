#pragma once

#include "target.hpp"

#include <kiln/array/functions/reinterpret.hpp>
#include <kiln/driver/launch/detail/declared_types.hpp>
#include <kiln/driver/launch/detail/variable_writers.hpp>
#include <kiln/driver/memory/ipc_record.hpp>
#include <kiln/interop/npy/detail/header.hpp>
#include <kiln/jit/detail/cache/compile_cache.hpp>
#include <kiln/jit/detail/defined_symbols.hpp>

#include <elf.h>

#include <cstring>
#include <utility>

// The parsers of bytes that come from files and from other processes.

namespace fuzz {

using namespace kiln::detail;
using namespace std::string_view_literals;
__extension__ using wide = __int128;

template <class T>
std::string bytes_of_value(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline void check_packed_code(std::string_view input) {
    for (std::size_t symbols = 0; symbols < 4; ++symbols) {
        compiled_code code;
        if (unpack(input, symbols, code)) expect(code.symbols.size() == symbols && pack(code) == input);
    }
    compiled_code written;
    written.image = take_field(input);
    written.log = take_field(input);
    while (!input.empty()) written.symbols.emplace_back(take_field(input));
    compiled_code read;
    expect(!unpack(pack(written), written.symbols.size() + 1, read));
    expect(unpack(pack(written), written.symbols.size(), read));
    expect(read.image == written.image && read.log == written.log && read.symbols == written.symbols);
}

/// An entry is stored, and its file then spliced as the input says. It is found only if that changed nothing, or made
/// a sound entry with a checksum of its own, which libFuzzer can learn from the comparisons that it watches.
inline void check_cache_entry(std::string_view input) {
    check_packed_code(input);
    if (input.size() < 2) return;
    static disk_cache cache{scratch_folder(), 1 << 30};
    const std::string key(64, 'a');
    const std::string path = text("{}/{}.kiln", scratch_folder(), key);
    const std::size_t at = static_cast<unsigned char>(input[0]);
    const std::size_t removed = static_cast<unsigned char>(input[1]);
    input.remove_prefix(2);
    const std::string_view inserted = take_field(input);

    cache.store(key, input);
    const std::string whole = read_file(path).value();
    const std::string damaged = std::string{whole}.replace(at % (whole.size() + 1), removed, inserted);
    expect(replace_file(path, damaged));
    const std::optional<std::string> found = cache.find(key);
    if (damaged == whole) return expect(found == input);
    if (!found) return;
    cache.store(key, *found);
    const std::size_t checksum_size = whole.size() - input.size();
    expect(read_file(path) == damaged && !damaged.starts_with(whole.substr(0, checksum_size)));
}

inline constexpr target cache{
    "cache", check_cache_entry, [] {
        return std::vector{pack({.key = {}, .image = "\177ELF", .log = "warning", .symbols = {"_Z1kPf", "k"}}),
                           std::string{"\0\0\1payload"sv},
                           std::string{"\x50\2ab\1a payload that is longer than its damage"}};
    }};

inline void check_npy_header(std::string_view input) {
    const auto header = unless_refused<kiln::file_error>([&] { return parse_npy_header(input); });
    if (!header) return;
    wide bytes = header->type.size;
    for (const std::int64_t extent : header->shape) expect(extent >= 0 && (bytes *= extent) <= INT64_MAX);
    expect(header->data_bytes() == bytes && header->data_offset <= input.size());
    expect(
        !unless_refused<kiln::file_error>([&] { return parse_npy_header(input.substr(0, header->data_offset - 1)); }));

    const std::string written = format_npy_header(header->type, header->shape, header->is_fortran_order);
    const npy_header again = parse_npy_header(written);
    expect(again.type == header->type && again.shape == header->shape);
    expect(again.is_fortran_order == header->is_fortran_order && !again.is_big_endian);
    expect(again.data_offset == written.size() && written.size() % 64 == 0);
}

/// The input is a file, and also the dictionary of one, so that a change need not hit on the right length.
inline void check_npy(std::string_view input) {
    check_npy_header(input);
    check_npy_header(
        text("\x93NUMPY\2{}{}{}", "\0"sv, bytes_of_value(static_cast<std::uint32_t>(input.size())), input));
}

inline constexpr target npy{"npy", check_npy, [] {
                                const std::pair<const char*, std::string_view> saved_by_numpy[] = {
#include "interop/npy_files.inc"
                                };
                                std::vector<std::string> seeds{
                                    "{u'shape': (2L, 3L), \"descr\": '>c16', 'fortran_order': True}"};
                                for (const auto& each : saved_by_numpy) seeds.emplace_back(each.second);
                                return seeds;
                            }};

/// The input is sealed first, since no search finds a checksum. A record that is taken must lie inside its block.
inline void check_ipc(std::string_view input) {
    const auto open = [](std::span<const std::byte> bytes, ipc_subject subject) {
        return unless_refused<kiln::argument_error>([&] { return unsealed(bytes, subject); });
    };
    (void)open(std::as_bytes(std::span{input}), ipc_subject::memory);
    if (input.size() < sizeof(ipc_record)) return;
    ipc_record given;
    std::memcpy(&given, input.data(), sizeof given);
    kiln::ipc_bytes bytes = sealed(given);
    const std::optional<ipc_record> record = open(bytes, given.subject);
    if (!record) return;
    expect(sealed(*record) == bytes && !name_of(record->type).empty());
    bytes[given.first % bytes.size()] ^= std::byte{1};
    expect(!open(bytes, given.subject));

    const layout arranged = record->layout();
    if (arranged.size() == 0 || record->block_bytes > std::uint64_t{1} << 48) return;  // no mapping is that large
    wide lowest = record->first;
    wide end = lowest + record->type.size;
    for (std::size_t i = 0; i < arranged.rank(); ++i) {
        const wide reach = wide{record->strides[i]} * (record->extents[i] - 1) * record->type.size;
        (reach < 0 ? lowest : end) += reach;
    }
    const auto is_taken = unless_refused<kiln::argument_error>([&] {
        record->require_inside(record->block_bytes);
        return true;
    });
    expect(is_taken.has_value() == (lowest >= 0 && end <= record->block_bytes));
    if (is_taken && has_distinct_elements(arranged)) expect(wide{arranged.size()} * record->type.size <= end - lowest);
}

inline constexpr target ipc{
    "ipc", check_ipc, [] {
        const layout grid = row_major({3, 1, 5});
        return std::vector{
            bytes_of_value(ipc_record::of(ipc_subject::array, dtype_of<float>, transposed(grid), 64, 4096)),
            bytes_of_value(ipc_record::of(ipc_subject::memory, dtype_of<std::uint8_t>, row_major(9), 0, 9)),
            bytes_of_value(ipc_record{.subject = ipc_subject::event})};
    }};

/// The driver takes an image without its size, so one that passes must hold the tables that its header names.
inline void check_image(std::string_view input) {
    const bool can_load = image_defect(input) == nullptr;
    if (can_load)
        expect(linker_input_defect(input) == nullptr && (is_cubin(input) || is_fatbin(input) || is_ptx(input)));
    if (can_load && input.starts_with(ELFMAG)) {
        Elf64_Ehdr header;
        expect(input.size() >= sizeof header);
        std::memcpy(&header, input.data(), sizeof header);
        expect(wide{header.e_phoff} + wide{header.e_phnum} * header.e_phentsize <= input.size());
        expect(wide{header.e_shoff} + wide{header.e_shnum} * header.e_shentsize <= input.size());
    }
    if (!can_load) return;
    if (is_fatbin(input)) {
        for (const std::string_view part : plain_images_in(input))
            expect(part.begin() >= input.begin() && part.end() <= input.end());
        return;
    }
    if (is_cubin(input)) expect(writers_in_cubin(input).size() <= 1);
    for (const std::string_view name : is_cubin(input) ? defined_in_cubin(input) : defined_in_ptx(input))
        expect(name.empty() || (name.begin() >= input.begin() && name.end() <= input.end()));
}

/// Every name is a piece of the text, and a kernel is a writer only if there is a variable to write.
inline void check_ptx(std::string_view input) {
    const auto is_inside = [&](std::string_view name) {
        return name.empty() || (name.begin() >= input.begin() && name.end() <= input.end());
    };
    const ptx_outline outline{input};
    declared_types told;
    told.read(outline);
    for (const ptx_variable& each : outline.variables) expect(is_inside(each.name) && is_inside(each.type));
    for (const ptx_function& each : outline.functions) {
        signature parameters(each.parameters.size());
        told.complete(parameters, std::string{each.name});
        expect(is_inside(each.name) && (each.body.empty() || each.body.front() == "{" || each.body.front() == ";"));
    }
    expect(writers_in(outline).empty() || !outline.variables.empty());
}

inline constexpr target ptx{
    "ptx", check_ptx, [] {
        return std::vector<std::string>{
            ".global .align 4 .u32 a, b[2] = {1, 2}; /* ; */ .const .f32 c; .global .u64 p = generic(c); // {\n"
            ".extern .func (.param .b32 r) f(.param .b64 x);\n"
            ".visible .entry k(.param .f32 x, .param .align 8 .b8 y[8]) .maxntid 1, 1, 1 .pragma \"a\"; {\n"
            "mov.u64 %rd1, b; @%p1 st.global.u32 [%rd1+4], 1; call.uni f, (%rd1); }"};
    }};

inline constexpr target image{
    "image", check_image, [] {
        struct {
            Elf64_Ehdr header{{ELFMAG0, 'E', 'L', 'F'}, ET_REL, EM_CUDA, 1, 0, 0, 64, 0, 64, 0, 0,
                              sizeof(Elf64_Shdr),       2,      1};
            Elf64_Shdr sections[2] = {{0, SHT_SYMTAB, 0, 0, 192, sizeof(Elf64_Sym), 1, 0, 8, sizeof(Elf64_Sym)},
                                      {0, SHT_STRTAB, 0, 0, 216, 8, 0, 0, 1, 0}};
            Elf64_Sym symbol{0, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0, 0};
            char name[8] = "scale";
        } const cubin;
        expect(defined_in_cubin(bytes_of_value(cubin)) == vector<std::string_view>{"scale"});
        return std::vector<std::string>{
            bytes_of_value(cubin), std::string{"\x50\xed\x55\xba\1\0\20\0\1\0\0\0\0\0\0\0x"sv},
            ".version 8.0\n.visible .func (.param .b32 r) f(\n);\n.visible .global .align 4 .u32 g[2] = {1, 2};\n",
            "!<arch>\n"};
    }};

}  // namespace fuzz
