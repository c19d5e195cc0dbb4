// One template. A linker that folds identical code makes one of its first two instances.
#include "spin.h"

template <class T> NOINLINE T wait_for(T milliseconds) {
  SPIN(milliseconds);
  return milliseconds;
}

long (*volatile signed_instance)(long) = wait_for<long>;

int main() { return signed_instance(100) + wait_for<unsigned long>(100) + wait_for<double>(100) == 0; }
