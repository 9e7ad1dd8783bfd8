/* Made by `tazzina export`, which overwrites it: copy it before you change it. */

#include <stdio.h>
#include <tazzina.h>

static uint64_t arena[TAZZINA_ARENA_WORDS];
static tazzina_handle model;
static tazzina_stream stream;
static char text[100];

/* Feeds the stream until its first answer, and says what that is. */
static const char *example(void) {
    if (tazzina_open(&model, @IMAGE@, sizeof @IMAGE@) != TAZZINA_OK
        || tazzina_set_arena(&model, arena, sizeof arena) != TAZZINA_OK) {
        return tazzina_error_text(&model, text, sizeof text);
    }
    if (tazzina_stream_open(&stream, &model) != TAZZINA_OK) {
        return tazzina_stream_error_text(&stream, text, sizeof text);
    }

    /* Yours come from a sensor. What a push does not take must be pushed again. */
    static const uint8_t readings[64] = {0};
    tazzina_poll poll;
    do {
        if (tazzina_stream_push(&stream, readings, sizeof readings, NULL) != TAZZINA_OK
            || tazzina_stream_poll(&stream, SIZE_MAX, &poll) != TAZZINA_OK) {
            return tazzina_stream_error_text(&stream, text, sizeof text);
        }
    } while (!poll.has_answer);

    size_t best;
    if (tazzina_best_class(&model, 0, &best) != TAZZINA_OK) return tazzina_error_text(&model, text, sizeof text);
    snprintf(text, sizeof text, "class %u", (unsigned)best);
    return text;
}
