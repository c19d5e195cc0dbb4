/* Spends its time in the kernel, or with an argument in the vdso. */
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

NOINLINE void read_zeros(void) {
  static char buffer[1 << 20];
  int zeros = open("/dev/zero", O_RDONLY);
  while (THREAD_MICROSECONDS() < 300000 && read(zeros, buffer, sizeof buffer) > 0) continue;
}

NOINLINE void watch_clock(void) {
  struct timespec now;
  /* The coarse clock never falls back to a system call, whatever the machine's clock source. */
  while (THREAD_MICROSECONDS() < 300000)
    for (int turn = 0; turn < 100000; turn++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

int main(int argc, char **argv) {
  if (argc > 1) watch_clock();
  else read_zeros();
  return 0;
}
