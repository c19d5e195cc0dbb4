#include "../mix.h"
/* Not the helper of x/util.c. The odd millisecond keeps gcc from folding it into `mix`. */
static __attribute__((noinline)) void helper(int milliseconds) { SPIN(milliseconds + 1); }

void run_y(int milliseconds) {
  helper(milliseconds);
  mix(milliseconds);
}
