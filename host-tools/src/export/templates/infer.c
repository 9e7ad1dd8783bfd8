/* Made by `tazzina export`, which overwrites it: copy it before you change it. */

#include <stdio.h>
#include <tazzina.h>

static uint64_t arena[TAZZINA_ARENA_WORDS];
static tazzina_handle model;
static char text[100];

/* Runs the model once, and says what came of it. */
static const char *example(void) {
    if (tazzina_open(&model, @IMAGE@, sizeof @IMAGE@) != TAZZINA_OK
        || tazzina_set_arena(&model, arena, sizeof arena) != TAZZINA_OK) {
        return tazzina_error_text(&model, text, sizeof text);
    }

    for (size_t index = 0; index < tazzina_input_count(&model); index++) {
        tazzina_tensor input;
        tazzina_input(&model, index, &input);
        for (size_t at = 0; at < input.elements; at++) {
            const float reading = 0.0f; /* Yours comes from a sensor. */
            tazzina_quantise(&input, at, &reading, 1);
        }
    }

    size_t best;
    if (tazzina_run(&model) != TAZZINA_OK || tazzina_best_class(&model, 0, &best) != TAZZINA_OK) {
        return tazzina_error_text(&model, text, sizeof text);
    }
    snprintf(text, sizeof text, "class %u", (unsigned)best);
    return text;
}
