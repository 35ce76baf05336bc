#pragma once

#include "support/support.hpp"

#include <kiln/interop/nccl.hpp>

#include <chrono>
#include <fstream>

#include <unistd.h>

// Starts ranks as processes, with NCCL on the GPU or with its stand-in on the simulator.

namespace test {

enum class nccl_kind : bool { stand_in, real };

inline std::string stand_in_file() { return program_folder() / "libkiln_nccl_stand_in.so"; }

/// What a rank's process needs. `meeting` is a folder that all of them share.
inline environment rank_environment(nccl_kind kind, const scratch_folder& meeting, int rank, environment more = {}) {
    more["MEETING"] = meeting.path();
    more["RANK"] = std::to_string(rank);
    if (kind == nccl_kind::stand_in) {
        more["KILN_NCCL"] = stand_in_file();
        return on_simulator(more);
    }
    // NCCL lets ranks share a GPU if it takes them for different hosts. They talk over the loopback interface.
    more.insert({{"NCCL_HOSTID", "kiln-rank-" + std::to_string(rank)},
                 {"NCCL_SOCKET_IFNAME", "=lo"},
                 {"NCCL_IB_DISABLE", "1"},
                 {"NCCL_RAS_ENABLE", "0"},
                 {"NCCL_COMM_ID", std::nullopt}});
    return more;
}

/// A child that runs as several ranks.
struct job {
    std::string name;
    int ranks;
    environment more = {};
};

/// Runs all ranks of all jobs at once, and fails with the output of each that does not pass.
inline void pass_ranks(nccl_kind kind, const std::vector<job>& jobs) {
    const std::vector<scratch_folder> meetings(jobs.size());
    std::map<std::string, outcome> outcomes;
    std::vector<std::thread> waiting;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        for (int rank = 0; rank < jobs[i].ranks; ++rank) {
            waiting.emplace_back([&, i, rank, own = &outcomes[jobs[i].name + ", rank " + std::to_string(rank)]] {
                *own = run_child(jobs[i].name, rank_environment(kind, meetings[i], rank, jobs[i].more));
            });
        }
    }
    for (std::thread& each : waiting) each.join();
    for (const auto& [name, each] : outcomes) {
        INFO(name << '\n' << each.out << each.err);
        CHECK(each.status == 0);
    }
}

/// In a rank's process, which from now on has a minute to live.
inline int own_rank() {
    alarm(60);
    return std::stoi(std::string{kiln::detail::environment("RANK")});
}

inline std::string meeting_file(const std::string& name) {
    return std::string{kiln::detail::environment("MEETING")} + "/" + name;
}

/// These two order the ranks without NCCL.
inline void announce(const std::string& name, const kiln::nccl::unique_id& id = {}) {
    std::ofstream{meeting_file("draft-" + name), std::ios::binary}.write(reinterpret_cast<const char*>(&id), sizeof id);
    std::filesystem::rename(meeting_file("draft-" + name), meeting_file(name));
}
inline kiln::nccl::unique_id await(const std::string& name) {
    while (!std::filesystem::exists(meeting_file(name))) std::this_thread::sleep_for(std::chrono::milliseconds{2});
    kiln::nccl::unique_id id{};
    std::ifstream{meeting_file(name), std::ios::binary}.read(reinterpret_cast<char*>(&id), sizeof id);
    return id;
}

/// A communicator of two ranks. Each that a test makes has a name of its own.
inline kiln::nccl::communicator join_pair(const std::string& name) {
    if (own_rank() == 0) announce(name, kiln::nccl::make_unique_id());
    return {await(name), own_rank(), 2, {.timeout = std::chrono::seconds{30}}};
}

}  // namespace test
