/* Spots words in a recording, which semihosting reads from the host. */

#include <stdio.h>
#include <stdlib.h>

#include "tazzina.h"

#define WAV_HEADER_BYTES 44
/* The most multiply-accumulates before the main loop gets its turn again. */
#define WORK 5000

static uint64_t arena[TAZZINA_ARENA_WORDS];
static tazzina_handle model;
static tazzina_stream stream;

static void check(tazzina_status status) {
    if (status == TAZZINA_OK) return;
    char text[100];
    printf("model: %s\n", tazzina_error_text(&model, text, sizeof text));
    printf("stream: %s\n", tazzina_stream_error_text(&stream, text, sizeof text));
    exit(1);
}

/* Takes one buffer of samples, as a microphone's DMA interrupt hands it over. */
static void hear(const uint8_t *piece, size_t bytes) {
    tazzina_poll poll;
    do {
        size_t taken;
        check(tazzina_stream_push(&stream, piece, bytes, &taken));
        piece += taken;
        bytes -= taken;
        check(tazzina_stream_poll(&stream, WORK, &poll));
        if (poll.has_event) {
            const char *word;
            size_t length;
            check(tazzina_class_name(&model, poll.event_class, &word, &length));
            printf("%.*s in answer %u\n", (int)length, word, (unsigned)poll.step);
        }
    } while (bytes > 0 || !poll.needs_input);
}

int main(void) {
    tazzina_stream_info info;
    check(tazzina_open(&model, tazzina_words_image, TAZZINA_WORDS_IMAGE_BYTES));
    check(tazzina_set_arena(&model, arena, sizeof arena));
    check(tazzina_stream_open(&stream, &model));
    check(tazzina_stream_describe(&stream, &info));
    printf("listening at %u Hz\n", (unsigned)info.rate);

    FILE *recording = fopen("recording.wav", "rb");
    if (!recording || fseek(recording, WAV_HEADER_BYTES, SEEK_SET)) return 1;
    uint8_t piece[256];
    for (size_t bytes; (bytes = fread(piece, 1, sizeof piece, recording)) > 0;) hear(piece, bytes);
}
