/* Three equal bodies, which --icf=all folds into one. Time goes 3:1 to the two that run. */
#include "spin.h"

NOINLINE void never_called(int milliseconds) { SPIN(milliseconds); }
NOINLINE void tokenize(int milliseconds) { SPIN(milliseconds); }
NOINLINE void compress(int milliseconds) { SPIN(milliseconds); }

int main(int argc, char **argv) {
  if (argc > 1) never_called(argc);
  tokenize(300 * argc);
  compress(100 * argc);
  return 0;
}
