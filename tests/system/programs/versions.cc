// Two versions of `pick` with a body each, which take 3 and 1 units.

#include <ctime>

#define SPIN(units)                                                        \
  for (clock_t end = clock() + (units) * CLOCKS_PER_SEC / 10; clock() < end;) \
    for (int turn = 0; turn < 400000; turn++) asm volatile("")

__attribute__((noinline, target("default"))) void pick() { SPIN(3); }
__attribute__((noinline, target("sse4.2"))) void pick() { SPIN(1); }

int main() {
  // The dispatcher would run only one of them.
  void (*plain)(), (*tuned)();
  asm("lea _Z4pickv(%%rip), %0; lea _Z4pickv.sse4.2(%%rip), %1" : "=r"(plain), "=r"(tuned));
  plain();
  tuned();
}
