// Structs as kernel arguments: an array of them, and one by value. Fires a ball at each angle, and finds which goes
// furthest on the Earth and on the Moon.

#include "example.hpp"

#include <cmath>
#include <numbers>

// Defines types for the host, and keeps their text for the device, so that the two cannot differ.
#define SHARE_WITH_DEVICE(...)                                                                                         \
    __VA_ARGS__                                                                                                        \
    constexpr const char* shared_types = #__VA_ARGS__;

namespace {

// clang-format off
SHARE_WITH_DEVICE(
    struct ball { double x, y, speed_x, speed_y; };
    struct world { double gravity, time_step; };
)
// clang-format on

constexpr const char* source = R"(
    #include "types.h"

    __global__ void fly(ball* balls, world w) {
        ball b = balls[threadIdx.x];
        do {
            b.x += b.speed_x * w.time_step;
            b.y += (b.speed_y - w.gravity * w.time_step / 2) * w.time_step;
            b.speed_y -= w.gravity * w.time_step;
        } while (b.y > 0);
        balls[threadIdx.x] = b;
    }
)";

constexpr double speed = 20;  // in metres a second

bool try_each_angle(const kiln::kernel& fly, const char* place, const world& conditions) {
    const auto angle = kiln::arange(90) * (std::numbers::pi / 180);
    auto balls = kiln::zeros<ball>(angle.shape());
    field(balls, &ball::speed_x) = speed * cos(angle);  // a view of one member of each struct
    field(balls, &ball::speed_y) = speed * sin(angle);

    fly({.block = balls.size()}, balls, conditions);

    const auto range = field(balls, &ball::x);
    const auto best = argmax(range).item();
    const ball winner = balls(best).item();
    std::printf("On the %s, %jd degrees goes furthest: %.1f m\n", place, std::intmax_t{best}, winner.x);

    // Galileo's range, which a ball overshoots by at most one step.
    const auto overshoot = range - speed * speed * sin(2 * angle) / conditions.gravity;
    return best == 45 && all(overshoot > -1e-9 && overshoot < speed * conditions.time_step + 1e-9).item();
}

bool run() {
    const kiln::kernel fly = kiln::source_module{source, {.headers = {{"types.h", shared_types}}}}.get_kernel("fly");
    return try_each_angle(fly, "Earth", {.gravity = 9.81, .time_step = 2e-4}) &&
           try_each_angle(fly, "Moon", {.gravity = 1.62, .time_step = 1e-3});
}

}  // namespace

int main() { return example::exit_status(run); }
