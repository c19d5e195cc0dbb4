// The first overload of `area` takes 30% of the time, and each other function 10%.
#include <coroutine>

#include "spin.h"

namespace shapes {
NOINLINE void area(int) { SPIN(180); }
NOINLINE void area(double) { SPIN(60); }
NOINLINE void alone(int, char) { SPIN(60); }

struct Grid {
  NOINLINE void cell() { SPIN(60); }
  NOINLINE void cell() const { SPIN(60); }
};

template <class Number> NOINLINE void scale(Number) { SPIN(60); }
}  // namespace shapes

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

NOINLINE Task produce() {
  SPIN(60);
  co_return;
}

int main() {
  shapes::area(1);
  shapes::area(1.0);
  shapes::alone(1, 'a');
  shapes::Grid grid;
  grid.cell();
  static_cast<const shapes::Grid &>(grid).cell();
  shapes::scale(1);
  shapes::scale(1.0f);
  produce().handle.resume();
}
