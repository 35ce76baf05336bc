#pragma once

#include <kiln/array/operations.hpp>
#include <kiln/core/detail/containers/shared_ptr.hpp>
#include <kiln/core/detail/containers/vector.hpp>
#include <kiln/driver/detail/ordering/recorder.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

// How far a generator has got, also when graphs draw from it.

namespace kiln::detail {

/// A generator's state, which the graphs that draw from it share.
class random_sequence {
public:
    struct mark {
        std::uint64_t key;
        std::uint64_t position;
    };

    explicit random_sequence(mark start) noexcept : next_{start} {}

    /// Moves past `count` counters, and returns the first.
    [[nodiscard]] mark take(std::uint64_t count) {
        const std::lock_guard lock{mutex_};
        if (counted_.memory != nullptr) catch_up();
        return {next_.key, std::exchange(next_.position, next_.position + count)};
    }

    void set(mark next) {
        const std::lock_guard lock{mutex_};
        next_ = next;
        counted_.memory = nullptr;
    }

    /// Only the device knows the position: it is what queued work leaves in `counted`, and `more`.
    void continue_from(const any_view& counted, std::uint64_t more) {
        const std::lock_guard lock{mutex_};
        next_.position = more;
        counted_ = counted;
    }

    /// Keeps other threads from drawing.
    [[nodiscard]] std::recursive_mutex& mutex() noexcept { return mutex_; }

private:
    [[KILN_COLD]] void catch_up() {
        std::uint64_t counted = 0;
        const device_span from = bytes_of(counted_);
        const stream_ptr stream = stream_for(from.resource->context);
        enqueue(stream, access{from.resource, false},
                [&](CUstream on) { api::cuMemcpyDtoHAsync(&counted, from.address, sizeof counted, on); });
        next_.position += counted;  // a copy to ordinary memory has ended when the call returns
        counted_.memory = nullptr;
    }

    std::recursive_mutex mutex_;
    mark next_;
    any_view counted_;
};

/// The key and the first counter of a draw, each of no axes.
struct draw_start {
    expression<std::uint64_t> key;
    expression<std::uint64_t> position;
};

[[nodiscard]] inline draw_start start_at(random_sequence::mark at) {
    const auto scalar = [](std::uint64_t value) {
        return expression<std::uint64_t>{scalar_node(number{value}, dtype_of<std::uint64_t>)};
    };
    return {scalar(at.key), scalar(at.position)};
}

/// What a graph draws from one generator.
///
/// Its kernels read the key and the start from the device, where each launch puts them, and add an offset that was
/// fixed in the capture. How often a body runs is not known, so each run adds what it drew to a running position.
class captured_draws final : public capture_part {
public:
    explicit captured_draws(const shared_ptr<random_sequence>& sequence) noexcept : sequence_{sequence} {}

    [[nodiscard]] static captured_draws& of(recorder& capture, const shared_ptr<random_sequence>& sequence) {
        return capture.part<captured_draws>(sequence.get(), sequence);
    }

    /// The generator was made at the current level. If it also ends there, each run of that level starts it anew.
    void set_home(const recorder& capture) noexcept { home_ = capture.depth(); }

    [[nodiscard, KILN_COLD]] draw_start take(recorder& capture, std::uint64_t count) {
        if (words_ == nullptr) words_ = allocate_now(capture.context(), word_count * sizeof(std::uint64_t));
        drawn_.resize(capture.depth() + 1);
        std::uint64_t offset = 0;
        for (const std::uint64_t each : drawn_) offset += each;
        drawn_.back() += count;
        has_drawn_in_body_ = has_drawn_in_body_ || capture.depth() > 0;
        // A draw keeps its values, so it needs a copy of what goes on changing.
        const any_view base = has_drawn_in_body_ ? evaluated(load_node(place_of(running))) : place_of(start);
        return {value_in(place_of(key)), value_in(base) + offset};
    }

    [[KILN_COLD]] void end_level(recorder& capture) override {
        const std::size_t level = capture.depth();
        if (home_ == level) {
            restarts_ = sequence_.use_count() == 1;
            home_ = restarts_ || level == 0 ? outside : level - 1;
            if (restarts_ && level > 0 && words_ != nullptr) write(running, value_in(place_of(start)));
        }
        if (level == 0 || level >= drawn_.size()) return;
        if (!restarts_ && drawn_[level] != 0) write(running, value_in(place_of(running)) + drawn_[level]);
        drawn_.resize(level);
    }

    void commit() noexcept override { committed_ = total(); }

    void undo() noexcept override {
        if (!drawn_.empty()) drawn_.front() = committed_;
    }

    /// Until `after_launch`, nobody knows where the next draw starts.
    [[nodiscard]] std::recursive_mutex* launch_mutex() const noexcept override {
        return has_drawn_in_body_ ? &sequence_->mutex() : nullptr;
    }

    void before_launch() override {
        if (words_ == nullptr) return;
        const random_sequence::mark next = sequence_->take(restarts_ ? 0 : total());
        const std::uint64_t words[word_count] = {next.key, next.position, next.position};
        // The driver has copied ordinary memory by the time that it returns.
        enqueue(stream_for(words_->context), access{words_.get(), true, true},
                [&](CUstream on) { api::cuMemcpyHtoDAsync(words_->address, words, sizeof words, on); });
    }

    void after_launch() override {
        if (has_drawn_in_body_ && !restarts_) sequence_->continue_from(place_of(running), total());
    }

    [[KILN_COLD]] void before_embedding(recorder& parent) override {
        if (words_ == nullptr) return;
        const draw_start next = restarts_ ? start_at(sequence_->take(0)) : of(parent, sequence_).take(parent, total());
        const any_view places[] = {place_of(key), place_of(start)};
        const node_ptr values[] = {graph_of(next.key), graph_of(next.position)};
        assign(places, values);
    }

private:
    enum word : std::uint8_t { key, start, running, word_count };

    static constexpr std::size_t outside = ~std::size_t{0};

    [[nodiscard]] std::uint64_t total() const noexcept { return drawn_.empty() ? 0 : drawn_.front(); }

    [[nodiscard]] any_view place_of(word which) const {
        return {words_, words_->address + which * sizeof(std::uint64_t), dtype_of<std::uint64_t>, {}};
    }

    [[nodiscard]] static expression<std::uint64_t> value_in(const any_view& place) {
        return expression<std::uint64_t>{load_node(place)};
    }

    void write(word which, const expression<std::uint64_t>& value) const {
        const any_view place = place_of(which);
        assign({&place, 1}, {&graph_of(value), 1});
    }

    shared_ptr<random_sequence> sequence_;
    allocation_ptr words_;
    vector<std::uint64_t> drawn_;  // so far, at each open level
    std::uint64_t committed_ = 0;
    std::size_t home_ = outside;
    bool has_drawn_in_body_ = false;
    bool restarts_ = false;
};

[[nodiscard]] KILN_BOUNDARY shared_ptr<random_sequence> new_sequence(random_sequence::mark start) {
    auto sequence = make_counted<random_sequence>(start);
    if (recorder* const capture = recorder::current()) captured_draws::of(*capture, sequence).set_home(*capture);
    return sequence;
}

/// Reserves `count` counters: now, or at each launch of the graph that is being captured.
[[nodiscard]] KILN_BOUNDARY draw_start reserve(const shared_ptr<random_sequence>& sequence, std::uint64_t count) {
    recorder* const capture = recorder::current();
    if (capture == nullptr) return start_at(sequence->take(count));
    return captured_draws::of(*capture, sequence).take(*capture, count);
}

}  // namespace kiln::detail
