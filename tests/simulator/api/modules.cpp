#include "driver/modules.hpp"
#include "api/entry_point.hpp"

#include <cstring>

// Modules, and what can be asked of their functions.

namespace kiln::simulator {
namespace {

constexpr int own_architecture = 91;

region define_variable(loaded_module& in, const syntax::variable& declared) {
    if (declared.bytes > device_at(in.owner->device).capacity.total())
        fail(CUDA_ERROR_OUT_OF_MEMORY, "the variable ", declared.name, " is larger than the device's memory");
    const allocation_ptr block =
        driver().memory.add({.kind = declared.is_managed ? memory_kind::managed : memory_kind::variable,
                             .bytes = declared.bytes,
                             .owner = in.owner,
                             .device = in.owner->device,
                             .name = text("the variable ", declared.name),
                             .is_writable = declared.space != state_space::constant,
                             .is_on_host = declared.is_managed});
    in.variables.emplace(declared.name, block);
    std::memset(block->contents(), 0, block->bytes);
    return {block->address, block->bytes, block->contents()};
}

void free_variables(const loaded_module& of) {
    for (const auto& [name, block] : of.variables) driver().memory.remove(block);
}

void load_text(CUmodule* handle, const void* image) {
    CUmodule& result = required(handle);
    const auto loaded = std::make_shared<loaded_module>();
    loaded->owner = current_context();
    const std::string_view source = &required(static_cast<const char*>(image));
    if (source.starts_with("\177ELF") || source.starts_with("\x50\xed\x55\xba"))
        fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the simulator runs only PTX, not a cubin or a fatbin");
    const syntax::module parsed = syntax::parse(source);
    if (parsed.target > own_architecture)
        fail(CUDA_ERROR_INVALID_PTX, "the target sm_", parsed.target, " is newer than the device");
    try {
        loaded->code = assemble(parsed, [&](const syntax::variable& each) { return define_variable(*loaded, each); });
    } catch (...) {
        free_variables(*loaded);
        throw;
    }
    for (const function& each : loaded->code.functions) {
        if (!each.is_kernel || !each.is_defined) continue;
        const loaded_kernel kernel{loaded, &each, default_shared_bytes - static_cast<int>(each.shared_bytes)};
        loaded->kernels.push_back(driver().kernels.add(std::make_shared<loaded_kernel>(kernel)));
    }
    result = driver().modules.add(loaded);
}

/// Fills one of the caller's logs, and replaces the size of its buffer with that of the text.
void write_log(std::span<const CUjit_option> options, void** values, CUjit_option buffer_option,
               CUjit_option size_option, std::string_view log) {
    const auto buffer = std::ranges::find(options, buffer_option);
    const auto size = std::ranges::find(options, size_option);
    if (buffer == options.end() || size == options.end()) return;
    auto* const characters = static_cast<char*>(values[buffer - options.begin()]);
    void*& size_value = values[size - options.begin()];
    const auto room = static_cast<unsigned>(reinterpret_cast<word>(size_value));
    if (characters == nullptr || room == 0) return;
    const std::size_t length = log.copy(characters, room - 1);
    characters[length] = '\0';
    size_value = reinterpret_cast<void*>(length);
}

/// The other options steer an optimiser, and there is none.
void load_with_options(CUmodule* handle, const void* image, unsigned count, CUjit_option* options, void** values) {
    if (count != 0 && (options == nullptr || values == nullptr)) fail(CUDA_ERROR_INVALID_VALUE, "the options are null");
    const auto write_error_log = [&](std::string_view log) {
        write_log({options, count}, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, log);
    };
    write_log({options, count}, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    try {
        load_text(handle, image);
    } catch (const failure& error) {
        write_error_log(error.what());
        throw;
    }
    write_error_log("");
}

void load_file(CUmodule* handle, const char* path) {
    const auto close = [](std::FILE* open) { std::fclose(open); };
    const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(&required(path), "rb"), close};
    if (file == nullptr) fail(CUDA_ERROR_FILE_NOT_FOUND, "cannot open ", path);
    std::string source;
    for (int next = std::fgetc(file.get()); next != EOF; next = std::fgetc(file.get()))
        source += static_cast<char>(next);
    load_text(handle, source.c_str());
}

loaded_module& module_at(CUmodule handle) {
    loaded_module& found = *driver().modules.at(handle);
    require_current(*found.owner, "module");
    return found;
}

/// Nothing promises that this waits for queued work, so a launch that is still queued faults.
void unload(CUmodule handle) {
    loaded_module& unloaded = module_at(handle);
    unloaded.is_unloaded = true;
    free_variables(unloaded);
    for (CUfunction kernel : unloaded.kernels) driver().kernels.remove(kernel);
    driver().modules.remove(handle);
}

void get_function(CUfunction* result, CUmodule handle, const char* name) {
    const std::string_view wanted = &required(name);
    for (CUfunction kernel : module_at(handle).kernels) {
        if (driver().kernels.at(kernel)->code->name != wanted) continue;
        required(result) = kernel;
        return;
    }
    fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel named '", wanted, "'");
}

void get_global(CUdeviceptr* address, std::size_t* bytes, CUmodule handle, const char* name) {
    const auto& variables = module_at(handle).variables;
    const auto found = variables.find(std::string_view{&required(name)});
    if (found == variables.end()) fail(CUDA_ERROR_NOT_FOUND, "the module has no variable named '", name, "'");
    set_if_wanted(address, found->second->address);
    set_if_wanted(bytes, found->second->bytes);
}

void count_functions(unsigned* count, CUmodule handle) {
    required(count) = static_cast<unsigned>(module_at(handle).kernels.size());
}

void enumerate_functions(CUfunction* functions, unsigned room, CUmodule handle) {
    const std::vector<CUfunction>& kernels = module_at(handle).kernels;
    std::copy_n(kernels.begin(), std::min<std::size_t>(room, kernels.size()), &required(functions));
}

void get_name(const char** name, CUfunction handle) {
    required(name) = driver().kernels.at(handle)->code->name.c_str();
}

void get_parameter(CUfunction handle, std::size_t index, std::size_t* offset, std::size_t* bytes) {
    const std::vector<byte_range>& parameters = driver().kernels.at(handle)->code->parameters;
    if (index >= parameters.size()) fail(CUDA_ERROR_INVALID_VALUE, "the kernel has ", parameters.size(), " parameters");
    required(offset) = parameters[index].offset;
    set_if_wanted(bytes, parameters[index].bytes);
}

int constant_bytes(const loaded_module& of) {
    word total = 0;
    for (const auto& [name, block] : of.variables) total += block->is_writable ? 0 : block->bytes;
    return static_cast<int>(total);
}

int attribute_of(const loaded_kernel& kernel, CUfunction_attribute attribute) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.most_threads();
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(kernel.code->shared_bytes);
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return constant_bytes(*kernel.module);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return static_cast<int>(kernel.code->frame_bytes);
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;  // the most that never limits occupancy
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel.module->code.target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return own_architecture;
    case CU_FUNC_ATTRIBUTE_CACHE_MODE_CA: return 0;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kernel.most_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return kernel.preferred_carveout;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH: return 0;  // no kernel that prescribes one is loaded
    default: lacks("the function attribute ", static_cast<int>(attribute));
    }
}

void get_attribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
    required(value) = attribute_of(*driver().kernels.at(handle), attribute);
}

void set_attribute(CUfunction handle, CUfunction_attribute attribute, int value) {
    loaded_kernel& kernel = *driver().kernels.at(handle);
    const auto within = [&](int least, int most) {
        if (value < least || value > most) fail(CUDA_ERROR_INVALID_VALUE, value, " is not from ", least, " to ", most);
        return value;
    };
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        kernel.most_dynamic_shared_bytes = within(0, most_shared_bytes - static_cast<int>(kernel.code->shared_bytes));
    } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        kernel.preferred_carveout = within(-1, 100);
    } else if (attribute != CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {  // there are no such sizes
        lacks("setting the function attribute ", static_cast<int>(attribute));
    }
}

void get_occupancy(int* blocks, CUfunction handle, int threads, std::size_t shared_bytes) {
    if (threads < 1) fail(CUDA_ERROR_INVALID_VALUE, "a block cannot have ", threads, " threads");
    required(blocks) =
        static_cast<int>(driver().kernels.at(handle)->occupancy(static_cast<word>(threads), shared_bytes));
}

void get_largest_cluster(int* blocks, CUfunction handle, const CUlaunchConfig* config) {
    std::ignore = driver().kernels.at(handle);
    std::ignore = required(config);
    required(blocks) = static_cast<int>(driver().largest_cluster);
}

void suggest_block_size(int* blocks, int* threads, CUfunction handle, CUoccupancyB2DSize shared_bytes_for,
                        std::size_t shared_bytes, int most_threads) {
    const loaded_kernel& kernel = *driver().kernels.at(handle);
    required(blocks) = required(threads) = 0;
    const int largest = most_threads > 0 ? std::min(most_threads, kernel.most_threads()) : kernel.most_threads();
    for (int size = largest; size > 0; size = (size - 1) / 32 * 32) {
        const word bytes = shared_bytes_for != nullptr ? shared_bytes_for(size) : shared_bytes;
        const auto resident = static_cast<int>(kernel.occupancy(static_cast<word>(size), bytes) * multiprocessor_count);
        if (resident * size <= *blocks * *threads) continue;
        *blocks = resident;
        *threads = size;
    }
}

}  // namespace

KILN_ENTRY_POINT(cuModuleLoad, 2000, "", load_file);
KILN_ENTRY_POINT(cuModuleLoadData, 2000, "", load_text);
KILN_ENTRY_POINT(cuModuleLoadDataEx, 2010, "", load_with_options);
KILN_ENTRY_POINT(cuModuleUnload, 2000, "", unload);
KILN_ENTRY_POINT(cuModuleGetFunction, 2000, "", get_function);
KILN_ENTRY_POINT(cuModuleGetGlobal, 3020, "_v2", get_global);
KILN_ENTRY_POINT(cuModuleGetFunctionCount, 12040, "", count_functions);
KILN_ENTRY_POINT(cuModuleEnumerateFunctions, 12040, "", enumerate_functions);
KILN_ENTRY_POINT(cuFuncGetName, 12030, "", get_name);
KILN_ENTRY_POINT(cuFuncGetParamInfo, 12040, "", get_parameter);
KILN_ENTRY_POINT(cuFuncGetAttribute, 2020, "", get_attribute);
KILN_ENTRY_POINT(cuFuncSetAttribute, 9000, "", set_attribute);
KILN_ENTRY_POINT(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, "", get_occupancy);
KILN_ENTRY_POINT(cuOccupancyMaxPotentialBlockSize, 6050, "", suggest_block_size);
KILN_ENTRY_POINT(cuOccupancyMaxPotentialClusterSize, 11070, "", get_largest_cluster);

}  // namespace kiln::simulator
