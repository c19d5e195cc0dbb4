#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 500, WORDS = 2000, ROUNDS = 30 };

static int compare(const void *left, const void *right) { return strcmp(left, right); }

static void *sort(void *number) {
  unsigned seed = (unsigned)(size_t)number;
  for (int round = 0; round < ROUNDS; round++) {
    char(*words)[16] = malloc(WORDS * sizeof *words);
    for (int word = 0; word < WORDS; word++) snprintf(words[word], sizeof *words, "%x", rand_r(&seed));
    qsort(words, WORDS, sizeof *words, compare);
    free(words);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (size_t index = 0; index < THREADS; index++) pthread_create(&threads[index], NULL, sort, (void *)index);
  for (size_t index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
}
