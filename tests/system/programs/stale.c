/* With -DREBUILT, a function that never ran sits where `hot` was. */
#include "spin.h"

#ifdef REBUILT
NOINLINE void added_later(void) { SPIN(100); }
#endif

NOINLINE void hot(void) { SPIN(100); }

int main(void) {
  hot();
  return 0;
}
