/* Burns a fixed amount of CPU time, so that shares hold on a slow or busy machine. These are macros, and make
   the system call themselves, so that every sample lands in the function that spins, with no frame below it. */
#ifndef SPIN_H
#define SPIN_H

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump, which would drop the caller's frame. */
#define KEEP_FRAME() __asm__ volatile("")

/* clock_gettime(CLOCK_THREAD_CPUTIME_ID) on x86-64. */
#define THREAD_MICROSECONDS()                                                                     \
  ({                                                                                              \
    long time_[2], call_ = 228;                                                                   \
    __asm__ volatile("syscall" : "+a"(call_) : "D"(3L), "S"(time_) : "rcx", "r11", "memory");     \
    time_[0] * 1000000 + time_[1] / 1000;                                                         \
  })

#define SPIN(milliseconds)                                                                        \
  do {                                                                                            \
    long end_ = THREAD_MICROSECONDS() + (milliseconds) * 1000L;                                   \
    do {                                                                                          \
      for (int turn_ = 0; turn_ < 400000; turn_++) __asm__ volatile("" : "+r"(turn_));            \
    } while (THREAD_MICROSECONDS() < end_);                                                       \
  } while (0)

#endif
