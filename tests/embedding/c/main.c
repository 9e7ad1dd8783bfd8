/* Two models take turns with one arena. Each image also holds a tensor to try its model on. */

#include <stdio.h>
#include <stdlib.h>

#include "tazzina.h"

static uint64_t arena[TAZZINA_ARENA_WORDS];

static void check(const tazzina_handle *model, tazzina_status status) {
    if (status == TAZZINA_OK) return;
    char text[100];
    puts(tazzina_error_text(model, text, sizeof text));
    exit(1);
}

static void classify(const void *image, size_t bytes) {
    tazzina_handle model;
    tazzina_tensor example;
    size_t best;
    check(&model, tazzina_open(&model, image, bytes));
    check(&model, tazzina_set_arena(&model, arena, sizeof arena));
    check(&model, tazzina_find_tensor(&model, "example", &example));
    check(&model, tazzina_set_input(&model, 0, example.data, example.bytes));
    check(&model, tazzina_run(&model));
    check(&model, tazzina_best_class(&model, 0, &best));
    printf("class %u\n", (unsigned)best);
}

int main(void) {
    classify(tazzina_quantised_image, TAZZINA_QUANTISED_IMAGE_BYTES);
    classify(tazzina_floating_image, TAZZINA_FLOATING_IMAGE_BYTES);
}
