#include "../mix.h"
static __attribute__((noinline)) void helper(int milliseconds) { SPIN(3 * milliseconds); }

void run_x(int milliseconds) {
  helper(milliseconds);
  mix(milliseconds);
}
