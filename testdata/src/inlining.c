/* `mix` runs a quarter of the time in each of two hosts, and a quarter as its out-of-line copy.
   The last quarter is `load`'s own. */
#include "spin.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void mix(void) { SPIN(80); }

INLINE void checksum(void) {
  mix();
  KEEP_FRAME();
}

NOINLINE void load(void) {
  checksum();
  SPIN(80);
}

NOINLINE void store(void) {
  mix();
  KEEP_FRAME();
}

void (*volatile out_of_line)(void) = mix;

int main(void) {
  load();
  store();
  out_of_line();
  return 0;
}
