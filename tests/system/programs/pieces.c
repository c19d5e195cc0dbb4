/* Compilers cut, clone and rename these functions. `split` takes 40% of the time, and the others 20% each. */
#include "spin.h"

struct job {
  long milliseconds, unused[8];
};

volatile int failures;

__attribute__((cold, noinline)) void complain(void) { failures++; }

NOINLINE void split(int unlikely) {
  SPIN(100);
  if (__builtin_expect(unlikely, 0)) {
    complain();
    SPIN(100);
    complain();
  }
  KEEP_FRAME();
}

/* Not NOINLINE, which would also forbid the clone. */
static __attribute__((noinline)) void specialised(const struct job *job, int factor) {
  long milliseconds = job->milliseconds * factor;
  SPIN(milliseconds);
}

__attribute__((target_clones("default", "avx2", "sse4.2"))) void versioned(int milliseconds) { SPIN(milliseconds); }

NOINLINE void parallel(void) {
#pragma omp parallel num_threads(1)
  SPIN(100);
}

int main(int argc, char **argv) {
  struct job job = {argc * 50};
  split(argc);
  specialised(&job, 2);
  versioned(100);
  parallel();
  return 0;
}
