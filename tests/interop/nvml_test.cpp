#include "support/support.hpp"

#include <kiln/interop/nvml.hpp>

#include <nvml.h>

#include <cstdio>
#include <iostream>
#include <unordered_set>

namespace nvml = kiln::nvml;
using kiln::argument_error, kiln::unavailable_error, nvml::event_type;
using namespace std::chrono_literals;
using sizes = std::vector<std::size_t>;

namespace {

/// On three simulated devices, with `folder` first on the loader's path.
std::string pass_with(const std::string& folder, const std::string& child, test::environment more = {}) {
    more["KILN_SIM_DEVICES"] = "3";
    more = test::on_simulator(more);
    more["LD_LIBRARY_PATH"] = folder + ":" + *more["LD_LIBRARY_PATH"];
    return test::pass_child(child, more);
}

std::string stand_in_folder() { return test::program_folder() / "nvml"; }

int stand_in_count(const char* name) { return kiln::detail::nvml_library().function<int (*)()>(name)(); }

/// The line that nvidia-smi prints for one property.
std::string ask_smi(const nvml::device& of, const std::string& property) {
    const std::string command = "nvidia-smi --format=csv,noheader,nounits -i " + of.uuid() + " --query-gpu=" + property;
    std::FILE* const output = popen(command.c_str(), "r");
    REQUIRE(output != nullptr);
    std::string line;
    for (int c = 0; (c = std::fgetc(output)) != EOF && c != '\n';) line += static_cast<char>(c);
    REQUIRE(pclose(output) == 0);
    return line;
}

}  // namespace

TEST_CASE("NVML child: devices", "[.child]") {
    CHECK(std::tuple{nvml::driver_version(), nvml::version(), nvml::cuda_version()} ==
          std::tuple{"555.1.2", "12.555.1.2", 12050});
    const std::vector<nvml::device> all = nvml::device::all();
    REQUIRE(all.size() == 3);
    CHECK_FALSE(kiln::detail::shared_library::already_loaded(kiln::detail::driver_file));
    const nvml::device whole{kiln::device{0}};
    CHECK(std::tuple{whole.index(), whole.name(), whole.uuid()} == std::tuple{1, "Whole", kiln::device{0}.uuid()});
    CHECK(whole.cuda_device() == kiln::device{0});
    CHECK_FALSE(all[0].cuda_device());
    CHECK(std::unordered_set{whole, all[1], nvml::device::from_uuid(whole.uuid()),
                             nvml::device::from_pci_bus_id("0002:1B:03.0"), nvml::device::borrow(whole.native_handle())}
              .size() == 1);

    const std::vector<nvml::device> parts = all[0].mig_devices();
    REQUIRE(parts.size() == 2);
    CHECK(nvml::device{kiln::device{1}} == parts[1]);
    CHECK(parts[1].cuda_device() == kiln::device{1});
    CHECK(std::pair{parts[1].gpu_instance_id(), parts[1].compute_instance_id()} == std::pair{12, 1});
    CHECK(std::vector{parts[0].whole_gpu(), whole.whole_gpu()} == std::vector{all[0], whole});
    CHECK(std::vector{all[0].is_mig_enabled(), whole.is_mig_enabled(), parts[0].is_mig_enabled(),
                      parts[0].is_mig_device(),
                      all[0].is_mig_device()} == std::vector{true, false, false, true, false});
    CHECK(whole.mig_devices().empty());

    CHECK(nvml::common_ancestor(all[0], whole) == nvml::topology_level::host_bridge);
    CHECK(nvml::common_ancestor(all[0], all[2]) == nvml::topology_level::system);
    CHECK(nvml::common_ancestor(whole, whole) == nvml::topology_level::board);
    using enum nvml::peer_support;
    CHECK(test::table(5, [&](int i) { return peer_status(whole, all[0], static_cast<nvml::peer_capability>(i)); }) ==
          std::vector{supported, disabled, not_supported, chipset_not_supported, topology_not_supported});
    CHECK(peer_status(whole, all[0], nvml::peer_capability::atomics) == chipset_not_supported);
    CHECK(peer_status(all[0], whole) == gpu_not_supported);

    CHECK_ERROR(nvml::device{3}, argument_error, "no GPU 3", "sees 3");
    CHECK_ERROR(nvml::device{-1}, argument_error, "no GPU -1");
    CHECK_ERROR(nvml::device{kiln::device{2}}, unavailable_error, "does not see device 2");
    CHECK_ERROR(nvml::device::from_uuid("GPU-1"), argument_error, "UUID 'GPU-1'");
    CHECK_ERROR(nvml::device::from_pci_bus_id("?"), argument_error, "bus id '?'");
    CHECK_ERROR(nvml::device::borrow(nullptr), argument_error, "null");
    CHECK_ERROR(whole.gpu_instance_id(), argument_error, "whole GPU");
    CHECK_ERROR(peer_status(whole, whole), argument_error, "own peer");
    CHECK(stand_in_count("stand_in_starts") == 1);
}

TEST_CASE("NVML child: readings", "[.child]") {
    const nvml::device gpu{1};
    const auto flat = [](const nvml::memory_info& m) { return sizes{m.total, m.reserved, m.used, m.free}; };
    CHECK(flat(gpu.memory_info()) == sizes{80UL << 30, 1UL << 30, 9UL << 30, 70UL << 30});
    CHECK(flat(gpu.bar1_memory_info()) == sizes{256, 0, 56, 200});
    CHECK(std::vector{gpu.utilization().gpu, gpu.utilization().memory, gpu.power(), gpu.power_limit(), gpu.energy()} ==
          std::vector{0.75, 0.25, 123.5, 700.0, 5'000'000.25});
    using enum nvml::clock_domain;
    CHECK(std::vector{gpu.temperature(), gpu.clock(), gpu.clock(graphics), gpu.clock(memory), gpu.clock(video),
                      gpu.max_clock(), gpu.max_clock(memory)} == std::vector{61, 345, 300, 2600, 700, 1980, 3000});

    const nvml::pci_info pci = gpu.pci_info();
    CHECK(pci.bus_id == "00000002:1B:03.0");
    CHECK(sizes{pci.domain, pci.bus, pci.device, pci.vendor_id, pci.device_id, pci.subsystem_id} ==
          sizes{2, 0x1b, 3, 0x10de, 0x2330, 0x16c110de});
    CHECK(std::vector{gpu.pcie_link().generation, gpu.pcie_link().lanes, gpu.max_pcie_link().generation,
                      gpu.max_pcie_link().lanes} == std::vector{3, 8, 5, 16});

    std::string links;
    for (const nvml::nvlink& each : gpu.nvlinks())
        kiln::detail::append(links, "{} {} '{}' '{}';", each.index, each.is_active ? 1 : 0, each.version,
                             each.remote_bus_id);
    REQUIRE(links == "0 1 '4.0' '00000000:2C:00.0';1 0 '' '';3 1 '' '';");
    using endpoint = nvml::nvlink_endpoint;
    CHECK(test::table(3, [](int i) { return nvml::device{1}.nvlinks().at(static_cast<std::size_t>(i)).remote; }) ==
          std::vector{endpoint::gpu, endpoint::unknown, endpoint::nvswitch});
    CHECK(nvml::device{0}.nvlinks().empty());

    const std::vector<nvml::process> running = gpu.compute_processes();
    REQUIRE(running.size() == 91);
    CHECK(std::pair{running[90].id, running[90].memory} == std::pair{190L, std::optional{90'000UL}});
    CHECK(gpu.graphics_processes().at(0).id == 7);
    CHECK_FALSE(gpu.graphics_processes().at(0).memory);
    CHECK(nvml::device{0}.graphics_processes().empty());
    CHECK(nvml::process_name(running[0].id) == "/bin/trainer");
    CHECK_ERROR(nvml::process_name(5), argument_error, "no process 5");
    CHECK_ERROR(nvml::process_name((1L << 32) + 100), argument_error, "no process 4294967396");
    CHECK_ERROR(nvml::process_name(1), nvml::call_error, "NVML error 4");

    CHECK_ERROR(nvml::device{0}.temperature(), unavailable_error, "does not support nvmlDeviceGetTemperature");
    CHECK_ERROR(nvml::device{2}.nvlinks(), nvml::call_error, "nvmlDeviceGetNvLinkState", "GPU is lost");
    try {
        (void)nvml::device{2}.power();
        FAIL("nothing was thrown");
    } catch (const nvml::call_error& failure) {
        CHECK(failure.code() == NVML_ERROR_GPU_IS_LOST);
    }
}

TEST_CASE("NVML child: any other call", "[.child]") {
    unsigned answer = 0;
    KILN_NVML(nvmlDeviceGetCount)(&answer);  // which starts NVML, and which the header renames
    CHECK(answer == 3);
    nvmlDevice_t fanless = nvml::device{0}.native_handle();
    CHECK(KILN_NVML(nvmlDeviceGetFanSpeed).attempt(fanless, &answer) == NVML_ERROR_NOT_SUPPORTED);
    CHECK_ERROR(KILN_NVML(nvmlDeviceGetFanSpeed)(fanless, &answer), unavailable_error, "nvmlDeviceGetFanSpeed");
    CHECK_ERROR(KILN_NVML(nvmlUnitGetCount)(&answer), unavailable_error, "has no nvmlUnitGetCount");
}

TEST_CASE("NVML child: events", "[.child]") {
    const nvml::device gpu{1};
    CHECK(supported_events(gpu) ==
          std::vector{event_type::xid_error, event_type::clock, event_type::gpu_recovery_action});
    {
        const nvml::event_set events = [&] {
            const nvml::event_set first{gpu, {event_type::clock, event_type::xid_error}};
            return nvml::event_set{first};
        }();
        const nvml::event xid = events.wait(std::chrono::duration<double>{INFINITY}).value();
        CHECK(std::tuple{xid.device, xid.type, xid.data, xid.gpu_instance_id, xid.compute_instance_id} ==
              std::tuple{gpu, event_type::xid_error, 79U, 12, std::nullopt});
        CHECK(events.wait(0s).value().type == event_type::clock);
        CHECK_FALSE(events.wait(0s));
        const auto start = std::chrono::steady_clock::now();
        CHECK_FALSE(events.wait(30ms));
        CHECK(std::chrono::steady_clock::now() - start >= 30ms);
        CHECK_ERROR(events.wait(-1s), argument_error, "time-out");
        CHECK_ERROR(events.watch(gpu, {}), argument_error, "at least one");
        CHECK_ERROR((nvml::event_set{gpu, {event_type::power_source}}), unavailable_error, "nvmlDeviceRegisterEvents");

        const nvml::system_event_set arrivals{{nvml::system_event_type::driver_bind}};
        const nvml::system_event bound = arrivals.wait(5s).value();
        CHECK(std::pair{bound.type, bound.gpu_id} == std::pair{nvml::system_event_type::driver_bind, 0x1b00U});
        CHECK_FALSE(arrivals.wait(1ms));
        CHECK(nvml::system_event_set{}.wait(5s).value().type == nvml::system_event_type::driver_unbind);
        CHECK(stand_in_count("stand_in_open_sets") == 2);
    }
    CHECK(stand_in_count("stand_in_open_sets") == 0);
}

TEST_CASE("NVML child: the manual", "[.child]") {
    const kiln::nvml::device gpu{kiln::device{0}};
    std::cout << gpu.name() << ": " << gpu.temperature() << " C, " << gpu.power() << " W, "
              << (gpu.memory_info().free >> 30) << " GiB free\n";
    const kiln::nvml::event_set faults{gpu, {kiln::nvml::event_type::xid_error}};
    while (const auto fault = faults.wait(10ms)) std::cout << "Xid " << fault->data << '\n';
    unsigned percent = 0;
    KILN_NVML(nvmlDeviceGetFanSpeed)(gpu.native_handle(), &percent);
    CHECK(percent == 40);
}

TEST_CASE("NVML's answers arrive, from a stand-in", "[interop]") {
    for (const std::string child : {"devices", "readings", "any other call", "events"})
        pass_with(stand_in_folder(), "NVML child: " + child);
    CHECK_THAT(pass_with(stand_in_folder(), "NVML child: the manual"),
               test::mentions({"Whole: 61 C, 123.5 W, 70 GiB free\nXid 79\n"}));
}

TEST_CASE("NVML child: it is unusable", "[.child]") {
    CHECK_ERROR(nvml::device::count(), unavailable_error, "libnvidia-ml.so.1",
                std::string{kiln::detail::environment("WORDS")});
    if (!kiln::detail::environment("NVML_STAND_IN_FAILS").empty()) CHECK(nvml::device::count() == 3);
}

TEST_CASE("an NVML that is missing or does not start is named, and is tried again", "[interop]") {
    const test::scratch_folder folder;
    const std::string file = folder.write("libnvidia-ml.so.1", "a file that the loader finds first, and cannot load");
    pass_with(folder.path(), "NVML child: it is unusable", {{"WORDS", "comes with the NVIDIA driver"}});
    std::filesystem::remove(file);
    std::filesystem::create_symlink(kiln::detail::shared_library::open("libm.so.6").file(), file);
    test::pass_child("NVML child: it is another library", {{"LD_LIBRARY_PATH", folder.path()}});
    pass_with(stand_in_folder(), "NVML child: it is unusable",
              {{"NVML_STAND_IN_FAILS", "1"}, {"WORDS", "Driver Not Loaded"}});
}

TEST_CASE("NVML child: it is another library", "[.child]") {
    CHECK_ERROR(nvml::version(), unavailable_error, "is not NVML");
}

TEST_CASE("NVML and the CUDA driver agree on a GPU", "[interop][hardware]") {
    test::require_hardware();
    const kiln::device cuda;
    const nvml::device gpu{cuda};
    if (gpu.is_mig_device()) SKIP("needs a whole GPU");
    CHECK(std::tuple{gpu.name(), gpu.uuid(), gpu.cuda_device(), nvml::cuda_version()} ==
          std::tuple{cuda.name(), cuda.uuid(), cuda, kiln::driver_version()});
    CHECK(nvml::device{gpu.index()} == gpu);
    CHECK(nvml::device::from_pci_bus_id(cuda.pci_bus_id()) == gpu);
    CHECK(gpu.pci_info().bus == static_cast<unsigned>(cuda.attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)));
    CHECK(gpu.max_clock(nvml::clock_domain::memory) == cuda.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000);
    CHECK_THAT(nvml::version(), test::mentions({nvml::driver_version()}));
    CHECK(nvml::process_name(kiln::detail::process_id()).ends_with("kiln_tests"));
    CHECK_ERROR(nvml::process_name(1 << 30), argument_error, "no process");
    CHECK_ERROR(nvml::device::from_uuid("GPU-00000000-0000-0000-0000-000000000000"), argument_error, "no GPU");

    // Other processes may use the GPU too, so this one's bytes give only a lower bound.
    const kiln::device_memory held{1 << 30};
    held.context().synchronize();
    const nvml::memory_info memory = gpu.memory_info();
    CHECK(memory.total - memory.reserved == cuda.total_memory());
    CHECK(memory.used >= held.size());
    CHECK(memory.free <= cuda.total_memory() - held.size());
    const auto running = gpu.compute_processes();  // a container may hide them all
    CHECK((running.empty() || std::ranges::any_of(running, [&](auto each) { return each.memory >= held.size(); })));
}

TEST_CASE("NVML and nvidia-smi agree on a GPU", "[interop][hardware]") {
    test::require_hardware();
    const nvml::device gpu = nvml::device{kiln::device{}}.whole_gpu();
    const auto agrees = [&](const char* property, double within, const std::function<double()>& reading) {
        const std::string told = ask_smi(gpu, property);
        CAPTURE(property, told);
        if (told.find("N/A") != std::string::npos) {
            CHECK_THROWS_AS(reading(), unavailable_error);
        } else {
            CHECK(std::abs(reading() - std::stod(told)) <= within);
        }
    };
    const nvml::pci_info pci = gpu.pci_info();
    char ids[32] = "";
    std::snprintf(ids, sizeof ids, "0x%04X%04X, 0x%08X", pci.device_id, pci.vendor_id, pci.subsystem_id);
    CHECK(ask_smi(gpu, "driver_version,pci.bus_id,pci.device_id,pci.sub_device_id") ==
          nvml::driver_version() + ", " + pci.bus_id + ", " + ids);
    CHECK((ask_smi(gpu, "mig.mode.current") == "Enabled") == gpu.is_mig_enabled());
    agrees("memory.total", 1, [&] { return static_cast<double>(gpu.memory_info().total) / (1 << 20); });
    agrees("enforced.power.limit", 0.01, [&] { return gpu.power_limit(); });
    agrees("clocks.max.sm", 0, [&] { return gpu.max_clock(); });
    agrees("pcie.link.gen.max", 0, [&] { return gpu.max_pcie_link().generation; });
    agrees("pcie.link.width.current", 0, [&] { return gpu.pcie_link().lanes; });
    agrees("temperature.gpu", 10, [&] { return gpu.temperature(); });  // which drifts between the two readings

    // One line for each link that is up gives its speed.
    const std::string counted = "test $(nvidia-smi nvlink -s -i " + gpu.uuid() + " | grep -c GB/s) = " +
                                std::to_string(std::ranges::count(gpu.nvlinks(), true, &nvml::nvlink::is_active));
    CHECK(std::system(counted.c_str()) == 0);  // NOLINT(concurrency-mt-unsafe): glibc's is safe
}

TEST_CASE("NVML sees a GPU at work", "[interop][hardware]") {
    test::require_hardware();
    const nvml::device gpu{kiln::device{}};
    try {
        const test::delay delay;
        const double before = gpu.energy();
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < 5 || (i < 50 && gpu.utilization().gpu < 0.5); ++i) {
            delay();
            kiln::stream::current().synchronize();
        }
        CHECK(gpu.utilization().gpu >= 0.5);
        // Both readings lag and the load may change, so this checks their units.
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        CHECK(std::abs(std::log10((gpu.energy() - before) / taken.count() / gpu.power())) < 1);
        CHECK((gpu.clock() > 0 && gpu.clock() <= gpu.max_clock()));
        CHECK(gpu.bar1_memory_info().free < gpu.bar1_memory_info().total);
    } catch (const unavailable_error& missing) {
        SKIP(missing.what());
    }
}

TEST_CASE("NVML's events can be waited for", "[interop][hardware]") {
    test::require_hardware();
    const nvml::device gpu = nvml::device{kiln::device{}}.whole_gpu();
    try {
        CHECK(std::ranges::count(supported_events(gpu), event_type::xid_error) == 1);
        const auto start = std::chrono::steady_clock::now();
        CHECK_FALSE(nvml::event_set{gpu, {event_type::double_bit_ecc_error}}.wait(20ms));
        CHECK_FALSE(nvml::system_event_set{}.wait(20ms));
        CHECK(std::chrono::steady_clock::now() - start >= 40ms);
    } catch (const unavailable_error& missing) {
        SKIP(missing.what());
    }
}
