#include "support/support.hpp"

#include <kiln/array/memory/storage.hpp>
#include <kiln/driver/graph/graph.hpp>
#include <kiln/interop/dlpack.hpp>

#include <thread>

namespace api = kiln::detail::api;
using kiln::slice;
using ints = std::vector<int>;
using longs = std::vector<std::int64_t>;

namespace {

/// Six ints of another library's, 0 to 5, and its tensors of them.
struct producer {
    kiln::device_memory memory{6 * sizeof(int)};
    longs extents{6};
    int deleted = 0;

    producer() {
        memory.context().synchronize();  // so that no earlier test's release queues work during this one
        memory.copy_from(ints{0, 1, 2, 3, 4, 5});
    }
    producer(const producer&) = delete;
    ~producer() {
        kiln::detail::clean_up([&] { memory.context().synchronize(); });
    }  // which runs the deleters

    template <class Tensor = DLManagedTensorVersioned>
    Tensor* tensor(const std::function<void(Tensor&)>& change = [](Tensor&) {}) {
        auto* const made = new Tensor{};
        made->dl_tensor = {
            memory.data(), {kDLCUDA, 0}, static_cast<int>(extents.size()), {kDLInt, 32, 1}, extents.data(), nullptr, 0};
        made->manager_ctx = this;
        made->deleter = [](Tensor* done) {
            ++static_cast<producer*>(done->manager_ctx)->deleted;
            delete done;
        };
        if constexpr (requires { made->version; }) made->version = {1, 0};
        change(*made);
        return made;
    }
};

/// Each test runs twice, so that the second run compiles nothing.
struct two_libraries : producer {
    int round = GENERATE(1, 2);
    test::delay delay;
    kiln::stream first;
    kiln::stream second;

    void late(const kiln::stream& stream, const std::function<void()>& work) const {
        const kiln::stream_scope on{stream};
        delay();
        work();
    }

    /// As another library would: kiln knows nothing of it.
    void fill_late(const kiln::stream& stream, void* first_int, unsigned value) const {
        late(stream, [&] {
            const kiln::detail::context_guard guard{stream.context().native_handle()};
            api::cuMemsetD32Async(reinterpret_cast<CUdeviceptr>(first_int), value, 6, stream.native_handle());
        });
    }
};

ints read_raw(const kiln::stream& stream, void* first_int) {
    const kiln::stream_scope on{stream};
    return kiln::from_pointer(static_cast<int*>(first_int), 6).to_host();
}

ints read_on(const kiln::stream& stream, const kiln::gpu_view<const int>& view) {
    const kiln::stream_scope on{stream};
    return view.to_host();
}

}  // namespace

TEMPLATE_TEST_CASE("a DLPack tensor is viewed in place, and deleted once", "[interop]", DLManagedTensorVersioned,
                   DLManagedTensor) {
    producer other;
    other.extents = {2, 3};
    {
        const auto whole = kiln::from_dlpack<int>(other.tensor<TestType>());
        const auto row = whole(1);
        row += 10;
        CHECK(whole.data() == other.memory.data());
        CHECK(whole.shape() == kiln::shape{2, 3});
        CHECK(whole.to_host() == ints{0, 1, 2, 13, 14, 15});
        CHECK(other.deleted == 0);
    }
    CHECK(other.deleted == 1);

    longs strides{3, GENERATE(std::int64_t{-1}, std::int64_t{0x3fff'ffff'ffff'ffff})};  // as CuPy gives -4 bytes
    CHECK(kiln::from_dlpack<int>(other.tensor<TestType>([&](TestType& t) {
              t.dl_tensor.strides = strides.data();
              t.dl_tensor.byte_offset = 8;
          })).to_host() == ints{2, 1, 0, 15, 14, 13});
    CHECK(kiln::from_dlpack<int>(other.tensor<TestType>([](TestType& t) {
              t.dl_tensor.ndim = 0;
              t.dl_tensor.shape = nullptr;
              t.dl_tensor.byte_offset = 4;
          })).item() == 1);
    other.extents = {0, 3};
    CHECK(kiln::from_dlpack<int>(other.tensor<TestType>([](TestType& t) { t.dl_tensor.data = nullptr; })).shape() ==
          kiln::shape{0, 3});
    CHECK(other.deleted == 4);

    TestType unowned{};
    unowned.dl_tensor = {other.memory.data(), {kDLCUDA, 0}, 0, {kDLInt, 32, 1}, nullptr, nullptr, 8};
    if constexpr (requires { unowned.version; }) unowned.version = {1, 99};
    CHECK(kiln::from_dlpack<int>(&unowned).item() == 2);
}

TEST_CASE_METHOD(producer, "a refused DLPack tensor is deleted once", "[interop]") {
    using managed = DLManagedTensorVersioned;
    int refused = 0;
    const auto refuses = [&](const std::string& words, const std::function<void(managed&)>& change) {
        CHECK_ERROR(kiln::from_dlpack<int>(tensor(change)), kiln::error, words);
        CHECK(deleted == ++refused);
    };
    longs negative{-1};
    longs repeating{0};
    longs vast{std::int64_t{1} << 50};
    ints on_host(6);
    refuses("version 2.0",
            [](managed& t) { t.version.major = 2, t.dl_tensor.shape = reinterpret_cast<std::int64_t*>(8); });
    refuses("version 0.0", [](managed& t) { t.version.major = 0; });
    refuses("holds float, not int32", [](managed& t) { t.dl_tensor.dtype.code = kDLFloat; });
    refuses("holds uint32, not int32", [](managed& t) { t.dl_tensor.dtype.code = kDLUInt; });
    refuses("holds int64, not int32", [](managed& t) { t.dl_tensor.dtype.bits = 64; });
    refuses("4 bits", [](managed& t) { t.dl_tensor.dtype.bits = 4; });
    refuses("4 lanes", [](managed& t) { t.dl_tensor.dtype.lanes = 4; });
    refuses("on the CPU", [](managed& t) { t.dl_tensor.device.device_type = kDLCPU; });
    refuses("type 10", [](managed& t) { t.dl_tensor.device.device_type = kDLROCM; });
    refuses("no device 99", [](managed& t) { t.dl_tensor.device.device_id = 99; });
    refuses("read-only", [](managed& t) { t.flags = DLPACK_FLAG_BITMASK_READ_ONLY; });
    refuses("-1 axes", [](managed& t) { t.dl_tensor.ndim = -1; });
    refuses("17 axes", [](managed& t) { t.dl_tensor.ndim = 17; });
    refuses("no shape", [](managed& t) { t.dl_tensor.shape = nullptr; });
    refuses("negative", [&](managed& t) { t.dl_tensor.shape = negative.data(); });
    refuses("highest element", [&](managed& t) { t.dl_tensor.shape = vast.data(); });
    refuses("repeat", [&](managed& t) { t.dl_tensor.strides = repeating.data(); });
    refuses("multiple of 4", [](managed& t) { t.dl_tensor.byte_offset = 2; });
    refuses("no device, managed or pinned", [&](managed& t) { t.dl_tensor.data = on_host.data(); });
    refuses("no device, managed or pinned", [](managed& t) { t.dl_tensor.data = nullptr; });
    CHECK_ERROR(kiln::from_dlpack<int>(static_cast<managed*>(nullptr)), kiln::argument_error, "null");

    const auto constant = kiln::from_dlpack<const int>(tensor<managed>([&](managed& t) {
        t.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
        t.dl_tensor.strides = repeating.data();
        t.dl_tensor.byte_offset = 12;
    }));
    CHECK(constant.to_host() == ints(6, 3));
    CHECK_ERROR(kiln::from_dlpack<int>(kiln::to_dlpack(constant)), kiln::argument_error, "read-only");
}

TEST_CASE("an exported tensor describes the array, and keeps its storage", "[interop]") {
    const auto before = kiln::statistics().bytes_in_use;
    auto x = kiln::empty<float>({2, 3});
    DLManagedTensorVersioned* const mirrored = kiln::to_dlpack(x(slice{}, slice{.step = -1}));
    const DLTensor& t = mirrored->dl_tensor;
    CHECK(static_cast<char*>(t.data) + t.byte_offset == reinterpret_cast<char*>(x.data() + 2));
    CHECK(longs(t.shape, t.shape + t.ndim) == longs{2, 3});
    CHECK(longs(t.strides, t.strides + t.ndim) == longs{3, -1});
    CHECK(ints{t.device.device_type, t.device.device_id} == ints{2, 0});
    CHECK(mirrored->version.major == 1);
    CHECK(mirrored->flags == 0);
    x = {};
    CHECK(kiln::statistics().bytes_in_use == before + 24);
    std::thread{mirrored->deleter, mirrored}.join();
    CHECK(kiln::statistics().bytes_in_use == before);

    const auto type_of = [](auto array) {
        DLManagedTensor* const legacy = kiln::to_legacy_dlpack(array);
        const DLDataType type = legacy->dl_tensor.dtype;
        CHECK(kiln::from_dlpack<typename decltype(array)::value_type>(legacy).data() == array.data());
        return ints{type.code, type.bits, type.lanes};
    };
    CHECK(type_of(kiln::empty<bool>(1)) == ints{6, 8, 1});
    CHECK(type_of(kiln::empty<kiln::half>(1)) == ints{2, 16, 1});
    CHECK(type_of(kiln::empty<kiln::bfloat16>(1)) == ints{4, 16, 1});
    CHECK(type_of(kiln::empty<std::complex<double>>(1)) == ints{5, 128, 1});
    CHECK(type_of(kiln::gpu_array<std::uint16_t>{}) == ints{1, 16, 1});
    CHECK(kiln::from_dlpack<int>(kiln::to_dlpack(kiln::ones<int>(2) * 3)).to_host() == ints{3, 3});
}

TEST_CASE("a tensor may be deleted in native work on its own array, captured or not", "[interop]") {
    kiln::context::current().synchronize();
    const auto before = kiln::statistics().bytes_in_use;
    {
        auto x = kiln::zeros<int>(6);
        DLManagedTensorVersioned* tensor = nullptr;
        const auto delete_in_native_work = [&] {
            kiln::enqueue_native([&](CUstream) { tensor->deleter(tensor); }, x);
            x += 1;
        };
        tensor = kiln::to_dlpack(x);
        delete_in_native_work();
        tensor = kiln::to_dlpack(x, {.stream = kiln::stream::per_thread()});
        kiln::capture(delete_in_native_work).launch();
        CHECK(x.to_host() == ints(6, 2));
    }
    kiln::context::current().synchronize();
    CHECK(kiln::statistics().bytes_in_use == before);
}

TEST_CASE("a thread's end waits for the per-thread stream that it lent a tensor to", "[interop]") {
    const test::delay delay;
    auto x = kiln::zeros<int>(6);
    const kiln::stream_scope scope{kiln::stream{}};
    delay();
    const kiln::event held_up = kiln::stream::current().record();
    x = 0;
    DLManagedTensorVersioned* tensor = nullptr;
    std::jthread{[&] { tensor = kiln::to_dlpack(x, {.stream = kiln::stream::per_thread()}); }}.join();
    CHECK(held_up.is_done());
    tensor->deleter(tensor);
}

TEST_CASE("managed, mapped and private memory keep their place through DLPack", "[interop]") {
    for (const auto& [kind, code] : {std::pair{kiln::memory_kind::managed, 13}, {kiln::memory_kind::mapped, 3}}) {
        auto x = kiln::zeros<int>(6, kind);
        DLManagedTensorVersioned* const tensor = kiln::to_dlpack(x(slice{2}));
        CHECK(tensor->dl_tensor.device.device_type == code);
        const auto back = kiln::from_dlpack<int>(tensor);
        x += 10;
        CHECK(kiln::memory_of(back).kind() == kind);
        CHECK(kiln::span_of(back)[3] == 10);
    }
    const kiln::stream apart{kiln::context::create()};
    const kiln::device_memory bytes{apart.context(), 4, kiln::memory_kind::shareable};
    const auto view = kiln::view_as<int>(bytes);
    CHECK_ERROR(kiln::from_dlpack<int>(kiln::to_dlpack(view)), kiln::argument_error, "private context");
    CHECK(kiln::memory_of(kiln::from_dlpack<int>(kiln::to_dlpack(view), {.stream = apart})).context() ==
          apart.context());
}

TEST_CASE("a fault that was written through a pointer is thrown once, though kiln never reads it", "[interop]") {
    const kiln::context context = kiln::context::current();
    CUdeviceptr address = 0;
    KILN_DRIVER(cuMemAlloc)(&address, sizeof(int));
    const bool is_typed = GENERATE(false, true);
    const auto gather = [&](int index) {
        auto x = is_typed ? kiln::from_pointer(reinterpret_cast<int*>(address), 1)
                          : kiln::view_as<int>(kiln::device_memory::borrow(context, address, sizeof(int)));
        x.assign(take(kiln::arange<int>(6), kiln::full(1, index)));
    };
    gather(6);
    CHECK_ERROR(context.synchronize(), kiln::argument_error, "out of range");
    gather(5);
    CHECK_NOTHROW(context.synchronize());
    KILN_DRIVER(cuMemFree)(address);
}

TEST_CASE("a fault that was written to another library's tensor is thrown once, though kiln never reads it",
          "[interop]") {
    producer other;
    const auto gather = [&](int index) {
        auto x = kiln::from_dlpack<int>(other.tensor());
        x.assign(take(kiln::arange<int>(6), kiln::full(1, index)));
        return x;
    };
    const kiln::context context = kiln::context::current();
    (void)gather(5);
    context.synchronize();

    (void)gather(6);
    CHECK_ERROR(context.synchronize(), kiln::argument_error, "out of range");

    CHECK_ERROR(gather(7).to_host(), kiln::argument_error, "out of range");
    context.synchronize();
}

TEST_CASE("child: exchange managed memory of the second device", "[.child]") {
    const kiln::context second = kiln::context::primary(kiln::device{1});
    DLManagedTensorVersioned* const tensor = [&] {
        const kiln::stream_scope on{kiln::stream{second}};
        return kiln::to_dlpack(kiln::zeros<int>(6, kiln::memory_kind::managed));
    }();
    CHECK(tensor->dl_tensor.device.device_id == 0);
    CHECK(kiln::from_dlpack<int>(tensor).context() == second);
}

TEST_CASE("managed memory is on DLPack's device 0, and still comes back to its own", "[interop]") {
    test::pass_child("child: exchange managed memory of the second device",
                     test::on_simulator({{"KILN_SIM_DEVICES", "2"}}));
}

TEST_CASE("a private context's pool memory stays alive and in order in the primary one", "[interop]") {
    for (const int value : {1, 2}) {
        DLManagedTensorVersioned* const tensor = [&] {
            const kiln::stream apart{kiln::context::create()};
            const kiln::stream_scope on{apart};
            auto x = kiln::zeros<int>(6);
            test::delay{apart.context()}();
            x = value;
            return kiln::to_dlpack(x);
        }();
        CHECK(sum(kiln::from_dlpack<int>(tensor)).item() == std::int64_t{6} * value);
    }
}

TEST_CASE_METHOD(two_libraries, "both sides of an exchange see the other's pending write", "[interop]") {
    const kiln::stream theirs = GENERATE(kiln::stream::legacy(), kiln::stream::per_thread(), kiln::stream{});
    fill_late(theirs, memory.data(), 7);
    const auto x = kiln::from_dlpack<int>(tensor(), {.stream = theirs});
    CHECK(read_on(first, x) == ints(6, 7));

    late(first, [&] { x += 10; });
    DLManagedTensorVersioned* const given = kiln::to_dlpack(x, {.stream = theirs});
    CHECK(read_raw(theirs, given->dl_tensor.data) == ints(6, 17));
    fill_late(theirs, given->dl_tensor.data, 8);
    given->deleter(given);
    CHECK(read_on(second, x) == ints(6, 8));
}

TEST_CASE_METHOD(two_libraries, "a tensor arrives behind the current and the legacy stream", "[interop]") {
    fill_late(GENERATE(true, false) ? first : kiln::stream::legacy(), memory.data(), 7);
    const kiln::stream_scope on{first};
    CHECK(read_on(second, kiln::from_dlpack<int>(tensor())) == ints(6, 7));
}

TEST_CASE_METHOD(two_libraries, "a tensor is deleted after kiln's work on it, and a graph's", "[interop]") {
    late(first, [&] { kiln::from_dlpack<int>(tensor()) += 10; });
    if (round == 2) CHECK(deleted == 0);
    CHECK(read_on(second, kiln::from_dlpack<int>(tensor())) == ints{10, 11, 12, 13, 14, 15});
    memory.context().synchronize();
    CHECK(deleted == 2);
    {
        const kiln::graph step = kiln::capture([&] {
            const auto x = kiln::from_dlpack<int>(tensor());
            x += 10;
            CHECK_ERROR(kiln::to_dlpack(x), kiln::argument_error, "another library", "capture");
        });
        step.launch();
        CHECK(read_on(second, kiln::from_dlpack<int>(tensor())) == ints{20, 21, 22, 23, 24, 25});
        memory.context().synchronize();
        CHECK(deleted == 3);
    }
    memory.context().synchronize();
    CHECK(deleted == 4);
}

TEST_CASE("lent memory with work pending does not keep a private or a borrowed context alive", "[interop]") {
    const bool is_borrowed = GENERATE(false, true);
    const bool is_tensor = GENERATE(true, false);
    CAPTURE(is_borrowed, is_tensor);
    const kiln::context lender = kiln::context::create();
    kiln::detail::weak_ptr<kiln::detail::context_state> watched;
    const auto before = kiln::statistics().bytes_in_use;
    {
        const kiln::context context =
            is_borrowed ? kiln::context::borrow(lender.native_handle()) : kiln::context::create();
        watched = state_of(context);
        const kiln::stream_scope on{kiln::stream{context}};
        // A pool's memory names no context, and would arrive in the primary one.
        const auto own = std::make_shared<kiln::gpu_array<int>>(kiln::zeros<int>(6, kiln::memory_kind::shareable));
        const auto x = is_tensor ? kiln::from_dlpack<int>(kiln::to_dlpack(*own))
                                 : kiln::from_pointer(own->data(), 6, {.owner = own});
        REQUIRE(kiln::memory_of(x).context() == context);
        test::delay{context}();
        x += 10;
    }
    CHECK(kiln::statistics().bytes_in_use == before);  // so the memory has gone back
    kiln::stream::current().synchronize();
    CHECK(watched.expired());
}

TEST_CASE("a borrowed context whose pool memory went out as a tensor ends by the primary's next wait", "[interop]") {
    const kiln::context lender = kiln::context::create();
    kiln::detail::weak_ptr<kiln::detail::context_state> watched;
    const auto before = kiln::statistics().bytes_in_use;
    const test::delay delay;
    {
        const kiln::stream borrowed{kiln::context::borrow(lender.native_handle())};
        watched = state_of(borrowed.context());
        const auto x = [&] {
            const kiln::stream_scope on{borrowed};
            return kiln::from_dlpack<int>(kiln::to_dlpack(kiln::zeros<int>(6)));
        }();
        delay();
        x += 10;
    }
    kiln::context::primary().synchronize();
    CHECK(watched.expired());
    CHECK(kiln::statistics().bytes_in_use == before);
}

TEST_CASE_METHOD(producer, "storage outlives the work on a consumer's stream that is gone", "[interop]") {
    const kiln::context context = memory.context();
    const kiln::detail::context_guard guard{context.native_handle()};
    const auto delay = test::is_simulated() ? std::nullopt : std::optional{test::delay{}};  // so no NVRTC is needed
    CUstream handle = nullptr;
    api::cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING);
    const kiln::stream theirs = kiln::stream::borrow(context, handle);
    DLManagedTensorVersioned* const given = kiln::to_dlpack(kiln::full<int>(6, 7), {.stream = theirs});
    if (const kiln::stream_scope on{theirs}; delay) (*delay)();
    api::cuMemcpyDtoDAsync(memory.native_handle(), reinterpret_cast<CUdeviceptr>(given->dl_tensor.data), 24, handle);
    api::cuStreamDestroy(handle);
    given->deleter(given);
    const auto reuse = kiln::full<int>(6, 9);
    context.synchronize();
    CHECK(kiln::view_as<int>(memory).to_host() == ints(6, 7));
}

TEST_CASE("a consumer's work is also waited for under a driver that cannot mark a whole context", "[interop]") {
    test::pass_child("storage outlives the work on a consumer*", test::on_simulator({{"KILN_SIM_VERSION", "12040"}}));
}

TEST_CASE_METHOD(two_libraries, "tensors that overlap are ordered as one array", "[interop]") {
    extents = {3};
    const auto part = [&](unsigned from) {
        return kiln::from_dlpack<int>(
            tensor<DLManagedTensor>([&](DLManagedTensor& t) { t.dl_tensor.byte_offset = 4UL * from; }));
    };
    const auto low = part(0);
    const auto high = part(3);
    const auto sum = low + 10;
    const auto middle = part(2);  // which joins the two
    CHECK(sum.to_host() == ints{10, 11, 12});

    late(first, [&] { low += 10; });
    CHECK(read_on(second, middle) == ints{12, 3, 4});
    late(first, [&] { middle += 10; });
    CHECK(read_on(second, high) == ints{13, 14, 5});
    middle.assign(low + 10);
    CHECK(high.to_host() == ints{21, 32, 5});

    const auto stale = high + 10;
    middle += 10;
    CHECK_ERROR(stale.to_host(), kiln::argument_error, "eval");
}

TEST_CASE_METHOD(two_libraries, "an array that goes out and comes back is still one array", "[interop]") {
    auto x = kiln::zeros<int>(6);
    const auto back = kiln::from_dlpack<int>(kiln::to_dlpack(x));
    late(first, [&] { x += 10; });
    CHECK(read_on(second, back) == ints(6, 10));

    const kiln::graph step = kiln::capture([&] { back += 10; });
    late(first, [&] { step.launch(); });
    CHECK(read_on(second, x) == ints(6, 20));
}

TEST_CASE("an error in device data surfaces when the result is exported", "[interop]") {
    const kiln::gpu_array picked = take(kiln::ones<int>(2), kiln::full<int>(1, 5));
    CHECK_ERROR(kiln::to_dlpack(picked), kiln::argument_error, "out of range");
}

TEST_CASE("an array is overwritten while its index check and a loan of it are both due to end", "[interop]") {
    kiln::gpu_array x = take(kiln::ones<int>(2), kiln::full<int>(3, 1));
    const test::delay delay;
    {
        const auto back = kiln::from_dlpack<int>(kiln::to_dlpack(x));
        delay();
        back += 1;
    }
    {
        const kiln::detail::context_guard guard{kiln::context::current().native_handle()};
        api::cuCtxSynchronize();  // unlike kiln's own waits, this runs no deleter
    }
    x = 0;
    CHECK(x.to_host() == ints(3, 0));
}
