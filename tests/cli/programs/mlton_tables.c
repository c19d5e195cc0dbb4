/* Tables as MLton's generated C lays them out, for the code in mlton_code.S.
   LABELS names the table of labels of an old release. Without it the code stores indexes, as today. */
#include <stdint.h>

#define KEPT __attribute__((used)) static const

char gcState[2048];

KEPT char *const sourceNames[] = {
    "<unknown>", "<gc>", "<main>", "outer\tsrc/a.sml: 3", "outer.cold\tsrc/a.sml: 5", "helper\tb.sml: 7",
};

/* The last is a second copy of `outer.cold`. */
KEPT struct { uint32_t name, successors; } sources[] = {{0}, {1}, {2}, {3}, {4}, {5}, {4}};

#define SEQUENCE(...) (const uint32_t[]){__VA_ARGS__}
KEPT uint32_t *const sourceSeqs[] = {
    SEQUENCE(1, 0),       SEQUENCE(1, 1), SEQUENCE(1, 2),       SEQUENCE(2, 2, 3),
    SEQUENCE(3, 2, 3, 4), SEQUENCE(1, 5), SEQUENCE(3, 2, 3, 6),
    /* Damaged: a source that does not exist, and a length beyond the file. */
    SEQUENCE(1, 99),      SEQUENCE(0xffffffff, 2),
};

KEPT struct { int kind; const uint16_t *offsets; uint16_t size; uint32_t sequence; } frameInfos[] = {
    {0, 0, 8, 2},
    {0, 0, 8, 3},
};

#ifdef LABELS
extern char MLtonProfile0[], MLtonProfile1[], MLtonProfile2[], MLtonProfile3[], MLtonProfile4[];

/* MLton sorts this only when the program starts. */
KEPT struct { char *label; uint32_t sequence; } LABELS[] = {
    {MLtonProfile0, 5}, {MLtonProfile1, 4}, {MLtonProfile2, 2}, {MLtonProfile3, 0}, {MLtonProfile4, 3},
};
#endif

/* Not the SML function of that name. */
void helper(void) {}
