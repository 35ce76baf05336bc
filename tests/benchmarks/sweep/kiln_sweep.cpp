// kiln's side of the sweep. bench.py runs it beside the peers, and it can be run alone to tune a kernel.

#include "../native/worker.hpp"
#include "cases.hpp"
#include "operations.hpp"

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using bench::sweep_case;

constexpr const char* usage = R"(usage: kiln_sweep [options] [TEXT...]
Times the cases whose names contain any TEXT, or all. Each line has the name, the microseconds a call, the share of the
floor's bandwidth and the digest of the result.
  --at-most N  shrinks each case to N elements, as for the simulator
  --part I/N   takes every Nth case, from the Ith, counting from 0
  --compile    only compiles, to fill the cache
  --list       describes the cases, and needs no GPU
  --serve      answers bench.py
)";

constexpr double floor_bytes_per_second = 3.05e12;

struct options {
    std::string mode;
    std::vector<sweep_case> cases;
};

options parse(const std::vector<std::string>& words) {
    options chosen;
    std::vector<std::string> texts;
    std::int64_t limit = std::numeric_limits<std::int64_t>::max();
    std::size_t part = 0, parts = 1;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string& word = words[i];
        const bool has_value = i + 1 < words.size();
        if (word == "--compile" || word == "--list" || word == "--serve") {
            chosen.mode = word;
        } else if (word == "--at-most" && has_value) {
            limit = std::stoll(words[++i]);
        } else if (word == "--part" && has_value && words[i + 1].find('/') != std::string::npos) {
            part = std::stoul(words[++i]);
            parts = std::stoul(words[i].substr(words[i].find('/') + 1));
        } else if (word.starts_with("-")) {
            throw std::invalid_argument{usage};
        } else {
            texts.push_back(word);
        }
    }
    if (limit < 1 || part >= parts) throw std::invalid_argument{usage};

    std::size_t matches = 0;
    for (const sweep_case& each : bench::sweep_cases()) {
        const auto is_in_name = [&](const std::string& text) { return each.name().find(text) != std::string::npos; };
        if ((texts.empty() || std::ranges::any_of(texts, is_in_name)) && matches++ % parts == part)
            chosen.cases.push_back(each.shrunk(limit));
    }
    if (matches == 0) throw std::invalid_argument{"no case has such a name: see --list"};
    return chosen;
}

/// harness/protocol.py defines the format.
std::string description(const sweep_case& of) {
    return of.name() + '|' + of.operation + '|' + of.type + '|' + bench::joined(of.shape, " ") + '|' +
           bench::joined(of.offsets, " ") + '|' + bench::joined(of.order, " ") + '|' +
           std::to_string(bench::fewest_bytes(of));
}

/// Seconds per call, for each batch. peers/sweep.py has the same rule, and explains it.
std::vector<double> time_case(const bench::prepared_case& ready) {
    const auto timed = [&, context = kiln::context::current()](const bench::method& how) {
        return bench::time_batches([&] { context.synchronize(); }, {{"kiln", ready.run, {}, {}}}, how)[0];
    };
    const double one_call = std::ranges::min(timed({.batches = 3, .calls = 1}));
    if (one_call > 0.01) return {one_call};
    return timed({.warm_up_batches = 1, .batches = 9, .calls = std::max(1, static_cast<int>(0.004 / one_call))});
}

/// A capture compiles its kernels, and runs none.
void compile(const sweep_case& wanted) {
    (void)kiln::capture([&] { bench::prepare(wanted).run(1); });
}

void print_line(const sweep_case& wanted) {
    const bench::prepared_case ready = bench::prepare(wanted);
    std::vector<double> seconds = time_case(ready);
    std::ranges::sort(seconds);
    const double median = seconds[seconds.size() / 2];
    const double share = static_cast<double>(bench::fewest_bytes(wanted)) / median / floor_bytes_per_second;
    std::printf("%-48s %10.2f us %6.1f%% %18.12g\n", wanted.name().c_str(), median * 1e6, share * 100,
                ready.digest_of_result().value);
    std::fflush(stdout);
}

void answer(const sweep_case& wanted) {
    const bench::prepared_case ready = bench::prepare(wanted);
    const std::vector<double> seconds = time_case(ready);
    const bench::digest digest = ready.digest_of_result();
    std::cout << "kiln|" << ready.size << '|';
    for (const double each : seconds) std::cout << ' ' << each;
    std::cout << '|' << digest.value << ' ' << digest.scale << '\n';
}

/// Whether `work` succeeded. Throws if the context is lost, since no later case could run.
bool attempt(void (*work)(const sweep_case&), const sweep_case& wanted) {
    try {
        work(wanted);
        return true;
    } catch (const std::exception& problem) {
        std::cerr << wanted.name() << ": " << problem.what() << '\n';
        kiln::context::current().synchronize();
        return false;
    }
}

void serve(const std::vector<sweep_case>& cases) {
    kiln::context::current().synchronize();
    std::cout.precision(std::numeric_limits<double>::max_digits10);
    std::cout << KILN_BENCHMARKED_VERSION << "|\n";
    // Reading std::cin flushes std::cout.
    for (std::string line; std::getline(std::cin, line);) {
        const auto found = std::ranges::find(cases, line, description);
        if (found == cases.end()) throw std::invalid_argument{"no case is described by " + line};
        if (!attempt(answer, *found)) std::cout << "failed\n";
    }
}

}  // namespace

int main(int argc, char** argv) try {
    const auto [mode, cases] = parse({argv + 1, argv + argc});
    bool all_ran = true;
    if (mode == "--serve") {
        serve(cases);
    } else if (mode == "--list") {
        for (const sweep_case& each : cases) std::cout << description(each) << '\n';
    } else {
        for (const sweep_case& each : cases) all_ran &= attempt(mode == "--compile" ? compile : print_line, each);
    }
    return all_ran ? 0 : 1;
} catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
}
