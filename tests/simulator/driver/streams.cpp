#include "driver/streams.hpp"

#include "driver/state.hpp"

#include <algorithm>
#include <chrono>

namespace kiln::simulator {

bool mark::is_reached() const noexcept { return in->finished >= time; }

void prerequisites::add(const mark& place) {
    if (place.is_reached()) return;
    const auto known = std::ranges::find(marks_, place.in, &mark::in);
    if (known == marks_.end()) {
        marks_.push_back(place);
    } else {
        known->time = std::max(known->time, place.time);
    }
}

void prerequisites::add(const prerequisites& others) {
    for (const mark& place : others.marks_) add(place);
}

bool prerequisites::includes(const mark& place) const noexcept {
    const auto known = std::ranges::find(marks_, place.in, &mark::in);
    return known != marks_.end() && known->time >= place.time;
}

bool prerequisites::are_met() const noexcept { return std::ranges::all_of(marks_, &mark::is_reached); }

prerequisites stream::tail() const {
    prerequisites all;
    if (pending.empty()) return all;
    all.add(pending.back().after);
    all.add(pending.back().place);
    return all;
}

action reading_clock(std::shared_ptr<double> milliseconds) {
    return [time = std::move(milliseconds)](const operation&) {
        *time = std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now().time_since_epoch()}.count();
    };
}

prerequisites scheduler::next_after(const stream& on) const {
    prerequisites after = on.tail();
    if (on.kind == stream_kind::blocking) after.add(on.owner->legacy_stream->tail());
    if (on.kind == stream_kind::legacy) {
        for (const auto& other : busy_) {
            if (other->owner == on.owner && other->kind == stream_kind::blocking) after.add(other->tail());
        }
    }
    return after;
}

mark scheduler::enqueue(stream& on, action run, const prerequisites& also_after) {
    prerequisites after = next_after(on);
    after.add(also_after);
    last_queued_ = ++clock_;
    if (on.pending.empty()) busy_.push_back(on.shared_from_this());
    on.pending.push_back({{on.shared_from_this(), last_queued_}, std::move(after), std::move(run)});
    return on.pending.back().place;
}

prerequisites scheduler::work_of(const context& owner) const {
    prerequisites all;
    for (const auto& each : busy_) {
        if (each->owner.get() == &owner) all.add(each->tail());
    }
    return all;
}

void scheduler::finish(const prerequisites& goal) {
    // A dependency that the program forgot is one of a later operation on an earlier one. So of the operations that
    // are free to run, the latest goes first.
    for (;;) {
        const operation* latest = nullptr;
        for (const mark& place : goal.marks()) {
            if (place.is_reached()) continue;
            const operation& front = place.in->pending.front();
            if ((latest == nullptr || front.place.time > latest->place.time) && front.after.are_met()) latest = &front;
        }
        if (latest == nullptr) return;
        run_front(*latest->place.in);
    }
}

void scheduler::run_front(stream& of) {
    const operation next = std::move(of.pending.front());
    of.pending.pop_front();
    of.finished = next.place.time;
    if (of.pending.empty()) {
        of.polls = {};
        std::erase(busy_, next.place.in);
    }
    if (!next.run || of.owner->fault) return;
    try {
        next.run(next);
    } catch (const failure& fault) {
        report(fault.what());
        of.owner->fault = fault;
    }
}

bool scheduler::poll(const prerequisites& goal, poll_counter& polls) {
    if (!goal.are_met() && polls.is_waiting(last_queued_)) finish(goal);
    return goal.are_met();
}

}  // namespace kiln::simulator
