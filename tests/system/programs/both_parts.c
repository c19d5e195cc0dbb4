/* Runs calls.c and inlining.c, each for half of the time. Their `main` functions are renamed. */
int without_dwarf(void);
int with_dwarf(void);

int main(void) { return without_dwarf() || with_dwarf(); }
