#pragma once

#include "support.hpp"

#include <deque>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

// Queued work. Nothing runs until the host waits for it, and then only what it waits for.

namespace kiln::simulator {

struct capture;
struct context;
struct stream;

/// A count that rises whenever an operation is queued or run.
using tick = std::uint64_t;

/// A place in a stream: the operation that was queued at `time`.
struct mark {
    std::shared_ptr<stream> in;
    tick time = 0;

    [[nodiscard]] bool is_reached() const noexcept;
};

/// All the unfinished work that something comes after, directly or not, as the latest such place in each stream.
class prerequisites {
public:
    void add(const mark& place);
    void add(const prerequisites& others);

    [[nodiscard]] bool includes(const mark& place) const noexcept;
    [[nodiscard]] bool are_met() const noexcept;
    [[nodiscard]] const std::vector<mark>& marks() const noexcept { return marks_; }

private:
    std::vector<mark> marks_;
};

/// An operation that has run.
struct occurrence {
    mark place;
    tick ran = 0;
};

struct operation;

/// A `failure` from one is a fault of its context.
using action = std::function<void(const operation&)>;

struct operation {
    mark place;
    prerequisites after;
    action run;  ///< empty for one that only orders others

    /// Whether the program made sure that `earlier` comes first, as opposed to its happening to.
    [[nodiscard]] bool follows(const occurrence& earlier) const noexcept {
        return earlier.ran < place.time || after.includes(earlier.place);
    }
};

/// Tells a loop that waits for work from a passing look at whether it is done. Were a look to run the work, it would
/// hide a missing dependency; were a loop not to, it would never end.
class poll_counter {
public:
    /// Counts a query, and returns whether the work should now run.
    bool is_waiting(tick last_queued) noexcept {
        score_ += std::exchange(last_queued_, last_queued) == last_queued ? idle_weight : 1;
        return score_ >= patience;
    }

private:
    static constexpr unsigned patience = 1024;
    static constexpr unsigned idle_weight = 32;  ///< of a query with nothing queued since the one before

    unsigned score_ = 0;
    tick last_queued_ = 0;
};

enum class stream_kind : std::uint8_t { legacy, blocking, non_blocking };

struct stream : std::enable_shared_from_this<stream> {
    stream(std::shared_ptr<context> in, stream_kind of_kind) noexcept : owner{std::move(in)}, kind{of_kind} {}

    /// Everything queued so far.
    [[nodiscard]] prerequisites tail() const;

    std::shared_ptr<context> owner;
    stream_kind kind;
    int priority = 0;
    std::deque<operation> pending;
    tick finished = 0;  ///< when the last operation to have run was queued
    poll_counter polls;
    std::shared_ptr<capture> capturing;
    std::vector<std::size_t> last_nodes;  ///< what the next captured node depends on
};

struct event {
    std::shared_ptr<context> owner;
    bool is_timed = false;
    prerequisites work = {};
    std::shared_ptr<double> milliseconds = {};  ///< null until recorded, and set when the record runs
    poll_counter polls = {};
    std::shared_ptr<capture> captured_in = {};
    std::vector<std::size_t> nodes = {};
    bool is_shared = false;  ///< other processes may wait for it, so its work runs as soon as it is recorded

    [[nodiscard]] event unrecorded() const { return {.owner = owner, .is_timed = is_timed, .is_shared = is_shared}; }
};

/// What recording an event does when its turn comes.
[[nodiscard]] action reading_clock(std::shared_ptr<double> milliseconds);

class scheduler {
public:
    /// What an operation queued now would come after, the legacy stream's implicit ordering included.
    [[nodiscard]] prerequisites next_after(const stream& on) const;

    mark enqueue(stream& on, action run, const prerequisites& also_after = {});

    /// All unfinished work of a context.
    [[nodiscard]] prerequisites work_of(const context& owner) const;

    /// Runs `goal`, and nothing else.
    void finish(const prerequisites& goal);

    /// Whether `goal` has finished, which it does once the program seems to be waiting for it.
    [[nodiscard]] bool poll(const prerequisites& goal, poll_counter& polls);

    [[nodiscard]] occurrence now(const operation& running) noexcept { return {running.place, ++clock_}; }

private:
    void run_front(stream& of);

    tick clock_ = 0;
    tick last_queued_ = 0;
    std::vector<std::shared_ptr<stream>> busy_;  ///< which keeps a destroyed stream until its work has run
};

}  // namespace kiln::simulator
