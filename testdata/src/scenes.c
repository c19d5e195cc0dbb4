/* Stacks that need the C library. The argument picks a scene; sharing one static binary saves space. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "spin.h"

NOINLINE void work(int milliseconds) { SPIN(milliseconds); }

/* Two threads named "worker" spend 1:3 in the same function. */
NOINLINE void *light_worker(void *unused) {
  prctl(PR_SET_NAME, "worker");
  work(80);
  return unused;
}

NOINLINE void *heavy_worker(void *unused) {
  prctl(PR_SET_NAME, "worker");
  work(240);
  return unused;
}

NOINLINE void run_threads(void) {
  pthread_t light, heavy;
  pthread_create(&light, NULL, light_worker, NULL);
  pthread_create(&heavy, NULL, heavy_worker, NULL);
  pthread_join(light, NULL);
  pthread_join(heavy, NULL);
}

/* The callers of a handler lie beyond the kernel's signal frame. */
NOINLINE void on_signal(int number) {
  work(100);
  KEEP_FRAME();
}

NOINLINE void interrupted(void) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  KEEP_FRAME();
}

/* An over-aligned local beside a variable-length array makes gcc describe the frame by an expression that
   reads memory. */
NOINLINE void realigned(int length) {
  char aligned[64] __attribute__((aligned(64)));
  char variable[length];
  __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
  work(100);
  KEEP_FRAME();
}

/* 64 frames of over 256 bytes each outgrow a small stack copy. */
NOINLINE void descend(int depth) {
  char padding[256];
  __asm__ volatile("" : : "r"(padding) : "memory");
  if (depth > 1) descend(depth - 1);
  else work(100);
  KEEP_FRAME();
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  if (!strcmp(argv[1], "threads")) run_threads();
  if (!strcmp(argv[1], "signal")) interrupted();
  if (!strcmp(argv[1], "realigned")) realigned(argc * 8);
  if (!strcmp(argv[1], "deep")) {
    descend(64);
    work(100);
  }
  return 0;
}
