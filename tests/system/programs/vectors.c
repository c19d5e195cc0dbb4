/* A loop that is vectorised and unrolled, inlined twice on one line. */
static inline __attribute__((always_inline)) void add(int *restrict sums, const int *terms, int count) {
    for (int index = 0; index < count; index++)
        sums[index] += terms[index];
}

void add_twice(int *restrict sums, const int *terms, int count) {
    add(sums, terms, count); add(sums + 1, terms, count / 3);
}
