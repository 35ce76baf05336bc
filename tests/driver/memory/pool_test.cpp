#include "support/support.hpp"

#include <kiln/driver/graph/graph.hpp>
#include <kiln/driver/memory/memory_pool.hpp>
#include <kiln/driver/memory/memory_resource.hpp>

#include <deque>

using ints = std::vector<int>;

namespace {

constexpr std::size_t megabyte = 1'000'000;

/// Hands out the slots of one block, the last freed first, with no thought for streams.
class slot_resource : public kiln::memory_resource {
public:
    static constexpr std::size_t slot_bytes = 1024;

    explicit slot_resource(std::size_t count, std::size_t skew = 0) : block{count * slot_bytes + skew} {
        block.context().synchronize();
        for (std::size_t i = 0; i < count; ++i) slots.push_back(block.subrange(i * slot_bytes + skew, 1).data());
    }

    void* allocate(std::size_t bytes, CUstream /*stream*/) override {
        if (slots.empty() || bytes > slot_bytes) return nullptr;
        void* const slot = slots.back();
        slots.pop_back();
        return slot;
    }

    void deallocate(void* address, std::size_t /*bytes*/, CUstream /*stream*/) noexcept override {
        slots.push_back(address);
    }

    [[nodiscard]] bool holds(const void* address) const {
        return reinterpret_cast<CUdeviceptr>(address) - block.native_handle() < block.size();
    }

    kiln::device_memory block;
    std::vector<void*> slots;
};

/// The driver's stream-ordered allocation, counted.
class ordered_resource : public kiln::memory_resource {
public:
    void* allocate(std::size_t bytes, CUstream stream) override {
        CUdeviceptr address = 0;
        kiln::detail::api::cuMemAllocFromPoolAsync(&address, bytes, pool.native_handle(), stream);
        lent += bytes;
        return reinterpret_cast<void*>(address);
    }

    void deallocate(void* address, std::size_t bytes, CUstream stream) noexcept override {
        kiln::detail::api::cuMemFreeAsync.attempt(reinterpret_cast<CUdeviceptr>(address), stream);
        lent -= bytes;
    }

    [[nodiscard]] bool is_stream_ordered() const noexcept override { return true; }

    kiln::memory_pool pool;
    std::size_t lent = 0;
};

}  // namespace

TEST_CASE("a pool's limit counts live objects, and not what it keeps for reuse", "[driver][memory]") {
    const auto context = kiln::context::create();
    const kiln::memory_pool pool{context};
    CHECK_FALSE(pool.limit());
    pool.set_limit(100 * megabyte);
    CHECK(pool.limit() == 100 * megabyte);
    (void)kiln::device_memory{context, 60 * megabyte};
    const kiln::device_memory large{context, 80 * megabyte};
    CHECK_ERROR((kiln::device_memory{context, 20 * megabyte + 1}), kiln::out_of_memory, "20000001 bytes",
                "80000000 in use", "limit of 100000000");
    CHECK(kiln::device_memory{context, 20 * megabyte}.size() == 20 * megabyte);
    CHECK_ERROR(pool.set_limit(-1), kiln::argument_error, "negative");
    pool.set_limit(std::nullopt);
    CHECK(kiln::device_memory{context, 40 * megabyte}.size() == 40 * megabyte);
}

TEST_CASE("a pool tells what it holds, and gives it back", "[driver][memory]") {
    constexpr std::size_t size = std::size_t{64} << 20;
    const auto context = kiln::context::create();
    const kiln::memory_pool pool{context};
    {
        const kiln::device_memory held{context, size};
        CHECK(pool.statistics().used == size);
    }
    context.synchronize();
    const kiln::pool_statistics idle = pool.statistics();
    CHECK(idle.used == 0);
    CHECK(idle.peak_used == size);
    CHECK(idle.reserved >= size);

    pool.trim();
    CHECK(pool.statistics().reserved == 0);
    CHECK(pool.statistics().peak_reserved >= size);
    pool.reset_peaks();
    CHECK(pool.statistics().peak_used == 0);

    pool.set_release_threshold(0);
    (void)kiln::device_memory{context, size};
    context.synchronize();
    CHECK(pool.statistics().reserved == 0);
}

TEST_CASE("a pool grows only by what is asked, and survives a rolling queue of large blocks",
          "[driver][memory][huge]") {
    const auto context = kiln::context::create();
    const std::size_t quarter = context.memory_info().free / 4;
    std::deque<kiln::device_memory> queue;
    for (std::size_t i = 0; i < 12; ++i) {
        if (queue.size() == 2) queue.pop_front();
        queue.emplace_back(context, quarter - i % 3 * megabyte);
        if (i == 1) CHECK(kiln::memory_pool{context}.statistics().reserved < quarter / 10 * 21);
    }
    CHECK(kiln::memory_pool{context}.statistics().peak_reserved < quarter / 10 * 31);
}

TEST_CASE("a user's resource supplies arrays, and outlives its scope", "[driver][memory]") {
    auto resource = std::make_shared<slot_resource>(2);
    const std::weak_ptr<slot_resource> watch = resource;
    kiln::gpu_array<int> x;
    {
        const kiln::memory_scope from{resource};
        x = kiln::arange<int>(4);
        const kiln::gpu_array y = x * 2;
        CHECK((resource->holds(x.data()) && resource->holds(y.data())));
        CHECK(y.to_host() == ints{0, 2, 4, 6});
        CHECK_ERROR(kiln::empty<int>(1), kiln::out_of_memory, "memory_resource::allocate", "4 bytes");
        CHECK_FALSE(resource->holds(kiln::device_memory{kiln::context::create(), 4}.data()));
        const kiln::memory_scope pool{nullptr};
        CHECK_FALSE(resource->holds(kiln::empty<int>(1).data()));
    }
    resource.reset();
    CHECK(x.to_host() == ints{0, 1, 2, 3});
    CHECK_FALSE(watch.expired());
    x = {};
    kiln::context::current().synchronize();
    CHECK(watch.expired());

    const auto skewed = std::make_shared<slot_resource>(1, 8);
    const kiln::memory_scope from{skewed};
    CHECK_ERROR(kiln::empty<int>(1), kiln::argument_error, "align to 256", "off by 8");
    CHECK(skewed->slots.size() == 1);
}

TEST_CASE("a block that work still reads is not reused through a user's resource", "[driver][memory]") {
    const test::delay delay;
    const kiln::stream slow;
    const auto ordered = std::make_shared<ordered_resource>();
    using resource_ptr = std::shared_ptr<kiln::memory_resource>;
    for (const resource_ptr& resource : {resource_ptr{std::make_shared<slot_resource>(1)}, resource_ptr{ordered}}) {
        const kiln::device_memory seen{4};
        const kiln::memory_scope from{resource};
        {
            const kiln::device_memory first{4};
            first.fill(1);
            const kiln::stream_scope on{slow};
            delay();
            seen.copy_from(first);
            CHECK(ordered->lent == (resource == ordered ? 4 : 0));
        }
        CHECK(ordered->lent == 0);
        const kiln::device_memory second{4};
        second.fill(2);
        ints host(1);
        second.copy_to(host);
        seen.copy_to(host);
        CHECK(host == ints{1});
    }
}

TEST_CASE("a graph holds the temporaries that a user's resource gave it", "[driver][memory]") {
    auto x = kiln::ones<int>(4);
    const auto resource = std::make_shared<ordered_resource>();
    {
        const kiln::memory_scope from{resource};
        const kiln::graph step = kiln::capture([&] { x += eval(x * 2); });
        step.launch();
        step.launch();
        CHECK(resource->lent == 16);
    }
    CHECK(x.to_host() == ints{9, 9, 9, 9});
    x.context().synchronize();
    CHECK(resource->lent == 0);
}

TEST_CASE("a context's resource serves every thread, and may draw on the pool", "[driver][memory]") {
    struct keeper : kiln::memory_resource {
        void* allocate(std::size_t bytes, CUstream /*stream*/) override {
            return blocks.emplace_back(in, bytes).data();
        }
        void deallocate(void* /*address*/, std::size_t /*bytes*/, CUstream /*stream*/) noexcept override {}

        kiln::context in = kiln::context::create();
        std::vector<kiln::device_memory> blocks;
    };
    const auto resource = std::make_shared<keeper>();
    kiln::set_memory_resource(resource, resource->in);
    void* address = nullptr;
    std::thread{[&] { address = kiln::device_memory{resource->in, 8}.data(); }}.join();
    kiln::set_memory_resource(nullptr, resource->in);
    (void)kiln::device_memory{resource->in, 8};
    REQUIRE(resource->blocks.size() == 1);
    CHECK(address == resource->blocks[0].data());
}
