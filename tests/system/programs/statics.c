/* Time goes 3:2:1 to x's `helper`, `mix` and y's `helper`. */
void run_x(int milliseconds);
void run_y(int milliseconds);

int main(int argc, char **argv) {
  run_x(80 * argc);
  run_y(80 * argc);
  return 0;
}
