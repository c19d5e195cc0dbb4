/* Half of the time in main;parse;scan, a quarter in main;render;scan, a quarter in main;render. */
#include "spin.h"

NOINLINE void scan(int milliseconds) { SPIN(milliseconds); }

NOINLINE void parse(void) {
  scan(160);
  KEEP_FRAME();
}

NOINLINE void render(void) {
  scan(80);
  SPIN(80);
}

int main(void) {
  parse();
  render();
  return 0;
}
