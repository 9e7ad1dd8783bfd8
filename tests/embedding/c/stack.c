/* Prints the most stack that a small program's calls take, and the header's bound for that. */

#include <assert.h>
#include <stdio.h>

#include "tazzina.h"

#define PAINT 0x5a17c3e9u
#define PAINTED_WORDS 4096

static uint64_t arena[TAZZINA_ARENA_WORDS];
static tazzina_handle model;
static tazzina_tensor output;
static size_t best;

int main(void) {
    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = top - PAINTED_WORDS; word < top; word++) *word = PAINT;

    assert(tazzina_open(&model, IMAGE, sizeof IMAGE) == TAZZINA_OK);
    assert(tazzina_set_arena(&model, arena, sizeof arena) == TAZZINA_OK);
    tazzina_set_input(&model, 0, arena, 0);
    assert(tazzina_run(&model) == TAZZINA_OK);
    assert(tazzina_output(&model, 0, &output) == TAZZINA_OK);
    tazzina_best_class(&model, 0, &best);

    for (word = top - PAINTED_WORDS; *word == PAINT;) word++;
    printf("%u %u\n", (unsigned)(top - word) * 4, TAZZINA_STACK_BYTES);
}
