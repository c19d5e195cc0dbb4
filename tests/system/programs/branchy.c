/* Makes a text and scans it, with branches whose bias no compiler can see. Prints a checksum. */
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 1 << 12, BUCKETS = 64 };

struct scanner {
    const unsigned char *next, *end;
    unsigned long sum, words, numbers, strings, errors;
    unsigned long buckets[BUCKETS];
};

static unsigned long mix(unsigned long hash, unsigned char letter) {
    return hash * 33 + letter;
}

void complain(struct scanner *scanner, const char *what) {
    if (scanner->errors++ < 3)
        fprintf(stderr, "%s at %p\n", what, (const void *)scanner->next);
}

void scan_string(struct scanner *scanner) {
    unsigned long hash = 0;
    for (scanner->next++; scanner->next < scanner->end && *scanner->next != '"'; scanner->next++) {
        if (*scanner->next == '\\')
            scanner->next++;
        else if (*scanner->next == '\n')
            complain(scanner, "line end in a string");
        hash = mix(hash, *scanner->next);
    }
    scanner->next++;
    scanner->sum ^= hash;
    scanner->strings++;
}

void scan_number(struct scanner *scanner) {
    unsigned long value = 0, base = 10;
    for (; scanner->next < scanner->end; scanner->next++) {
        unsigned char letter = *scanner->next;
        if (letter == 'x')
            base = 16;
        else if (base == 16 && letter >= 'a' && letter <= 'f')
            value = value * base + letter - 'a' + 10;
        else if (letter >= '0' && letter <= '9')
            value = value * base + letter - '0';
        else
            break;
        if (value >> 40)
            complain(scanner, "large number");
    }
    scanner->sum += value;
    scanner->numbers++;
}

void scan_word(struct scanner *scanner) {
    unsigned long hash = 5381;
    for (; scanner->next < scanner->end; scanner->next++) {
        unsigned char letter = *scanner->next;
        if (letter >= 0xc0)
            complain(scanner, "foreign letter");
        else if (letter == '_')
            scanner->sum += hash % 1021;
        else if (letter >= 'A' && letter <= 'Z')
            scanner->buckets[letter % BUCKETS] += hash / 7;
        else if (letter < 'a' || letter > 'z')
            break;
        hash = mix(hash, letter);
    }
    scanner->buckets[hash % BUCKETS]++;
    scanner->words++;
}

__attribute__((noinline)) void scan(struct scanner *scanner) {
    while (scanner->next < scanner->end) {
        unsigned char letter = *scanner->next;
        if (letter == '"')
            scan_string(scanner);
        else if (letter >= '0' && letter <= '9')
            scan_number(scanner);
        else if (letter == '#')
            while (scanner->next < scanner->end && *scanner->next++ != '\n') {}
        else if (letter >= 'a' && letter <= 'z')
            scan_word(scanner);
        else
            scanner->next++;
    }
}

int main(int count, char **arguments) {
    static const char *const rare[] = {"\"a \\\" b\"", "0x1f", "snake_Case", "# remark\n", "4096"};
    static unsigned char text[SIZE + 32];
    unsigned long state = 1, size = 0;
    while (size < SIZE) {
        state = state * 6364136223846793005 + 1442695040888963407;
        if (state >> 59 == 0)
            size += sprintf((char *)text + size, "%s ", rare[(state >> 32) % 5]);
        else
            size += sprintf((char *)text + size, "%.*s ", (int)(state >> 62) + 3, &"profiled"[(state >> 40) % 3]);
    }
    struct scanner scanner = {0};
    for (long round = count > 1 ? atol(arguments[1]) : 100000; round > 0; round--) {
        scanner.next = text;
        scanner.end = text + size;
        scan(&scanner);
    }
    printf("%lu %lu\n", scanner.sum + scanner.buckets[7], scanner.words);
}
