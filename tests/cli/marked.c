/* Each MARK is an instruction with a symbol, so that tests know the line of an address. Tests count these lines. */
#define MARK(name) __asm__ volatile(#name ": nop")

static inline __attribute__((always_inline)) void inner(void) {
    MARK(in_inner);
}

static inline __attribute__((always_inline)) void middle(void) {
    MARK(in_middle);
    inner();
}

__attribute__((noinline)) void leaf(void) {
    MARK(in_leaf);
}

int main(void) {
    MARK(first); MARK(second);
    middle();
    leaf();
    MARK(last);
    return 0;
}
