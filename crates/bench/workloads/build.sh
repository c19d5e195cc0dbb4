# Thousands of short processes, so that fork, exec and mmap records matter.
for unit in {1..1200}; do
  printf '#include <stdlib.h>\nlong scale%d(char *text) { return atol(text) * %d; }\n' "$unit" "$unit" >"unit$unit.c"
done
"$@" bash -ec 'printf "%s\n" *.c | xargs -P2 -n1 gcc -O2 -c'
