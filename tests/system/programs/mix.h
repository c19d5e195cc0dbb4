#include "spin.h"
/* One source function, of which each unit gets a copy. */
static __attribute__((noinline)) void mix(int milliseconds) { SPIN(milliseconds); }
