/* Holds the library to its header. Each image's "expected" is from TensorFlow Lite Micro. */

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tazzina.h"

static uint64_t arena[TAZZINA_ARENA_WORDS + 1];
static tazzina_handle quantised, floating;

static bool says(const tazzina_handle *handle, const char *words) {
    char text[100];
    return strstr(tazzina_error_text(handle, text, sizeof text), words) != NULL;
}

static tazzina_tensor tensor(tazzina_handle *handle, const char *name) {
    tazzina_tensor found;
    assert(tazzina_find_tensor(handle, name, &found) == TAZZINA_OK);
    return found;
}

static void refuses_bad_images(void) {
    static tazzina_handle handle;
    static uint64_t copy[TAZZINA_QUANTISED_IMAGE_BYTES / 8 + 1];
    const size_t bytes = TAZZINA_QUANTISED_IMAGE_BYTES;
    char cut[9];

    assert(tazzina_run(&handle) == TAZZINA_ERROR_NOT_READY && says(&handle, "tazzina_open"));
    assert(strcmp(tazzina_error_text(&handle, cut, sizeof cut), "no image") == 0);
    assert(tazzina_open(&handle, copy, sizeof copy) == TAZZINA_ERROR_NOT_AN_IMAGE);
    memcpy((char *)copy + 4, tazzina_quantised_image, bytes);
    assert(tazzina_open(&handle, (char *)copy + 4, bytes) == TAZZINA_ERROR_MISALIGNED);
    memcpy(copy, tazzina_quantised_image, bytes);
    assert(tazzina_open(&handle, copy, sizeof copy) == TAZZINA_OK);
    assert(tazzina_open(&handle, copy, SIZE_MAX) == TAZZINA_OK);
    assert(tazzina_open(&handle, copy, 10) == TAZZINA_ERROR_DAMAGED && says(&handle, "has 10"));
    assert(tazzina_open(&handle, NULL, bytes) == TAZZINA_ERROR_NOT_AN_IMAGE);
    assert(tazzina_open(&handle, copy, 100) == TAZZINA_ERROR_DAMAGED && says(&handle, "has 100"));
    copy[20] ^= 1;
    assert(tazzina_open(&handle, copy, bytes) == TAZZINA_ERROR_DAMAGED && says(&handle, "checksum"));
    assert(tazzina_arena_bytes(&handle) == 0);
}

/* Stands for a chip's CRC unit, and counts its uses. */
static uint32_t crc_unit(void *uses, const void *data, size_t bytes) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < bytes; i++) {
        crc ^= ((const uint8_t *)data)[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
    }
    ++*(int *)uses;
    return ~crc;
}

static uint32_t remembered(void *checksum, const void *data, size_t bytes) {
    (void)data, (void)bytes;
    return *(uint32_t *)checksum;
}

static void takes_the_checksum_from_the_program(void) {
    static uint64_t copy[TAZZINA_QUANTISED_IMAGE_BYTES / 8 + 1];
    tazzina_handle handle;
    tazzina_info info;
    int uses = 0;

    memcpy(copy, tazzina_quantised_image, TAZZINA_QUANTISED_IMAGE_BYTES);
    assert(tazzina_open_with(&handle, copy, sizeof copy, crc_unit, &uses) == TAZZINA_OK && uses == 1);
    assert(tazzina_image_info(&handle, &info) == TAZZINA_OK);
    assert(tazzina_open_with(&handle, copy, sizeof copy, remembered, &info.checksum) == TAZZINA_OK);
    assert(tazzina_arena_bytes(&handle) == TAZZINA_QUANTISED_ARENA_BYTES);
    assert(tazzina_open_with(&handle, tazzina_floating_image, SIZE_MAX, remembered, &info.checksum)
           == TAZZINA_ERROR_DAMAGED);
    copy[20] ^= 1;
    assert(tazzina_open_with(&handle, copy, sizeof copy, crc_unit, &uses) == TAZZINA_ERROR_DAMAGED);
}

static void refuses_bad_calls(tazzina_handle *model) {
    const size_t needed = tazzina_arena_bytes(model);
    tazzina_tensor found;
    char number[16];
    sprintf(number, "needs %u", (unsigned)needed);

    assert(tazzina_set_arena(model, arena, needed - 1) == TAZZINA_ERROR_ARENA_TOO_SMALL);
    assert(says(model, number));
    assert(tazzina_set_arena(model, (char *)arena + 4, needed) == TAZZINA_ERROR_MISALIGNED);
    assert(tazzina_run(model) == TAZZINA_ERROR_NOT_READY && says(model, "tazzina_set_arena"));
    assert(tazzina_input(model, 0, &found) == TAZZINA_OK && found.data == NULL);
    assert(tazzina_input(model, 1, &found) == TAZZINA_ERROR_NOT_FOUND);
    assert(tazzina_set_input(model, 0, arena, 1) == TAZZINA_ERROR_WRONG_SIZE);
    assert(tazzina_find_tensor(model, "gain", &found) == TAZZINA_ERROR_NOT_FOUND);
    assert(says(model, "\"gain\""));
}

static void describes_the_models(void) {
    tazzina_tensor input;
    const char *name;
    size_t name_bytes;

    assert(sizeof input == 96 && tazzina_input(&quantised, 0, &input) == TAZZINA_OK);
    assert(input.type == TAZZINA_I8 && input.rank == 4 && input.shape[1] == 20 && input.shape[3] == 3);
    assert(input.elements == 1020 && input.bytes == TAZZINA_QUANTISED_INPUT_0_BYTES);
    assert(input.name_bytes == 19 && memcmp(input.name, "serving_default_x:0", 19) == 0);
    assert(input.scale > 0 && input.scale < 1 && tensor(&floating, "example").type == TAZZINA_F32);
    assert(tazzina_input_count(&floating) == 1 && tazzina_output_count(&floating) == 2);
    assert(tazzina_arena_bytes(&floating) == TAZZINA_FLOATING_ARENA_BYTES);
    assert(tazzina_class_name(&floating, 9, &name, &name_bytes) == TAZZINA_OK);
    assert(name_bytes == 1 && *name == 'j');
    assert(tazzina_class_name(&floating, 10, &name, &name_bytes) == TAZZINA_ERROR_NOT_FOUND);
}

/* Starts an inference and abandons it, then takes another in small steps. */
static tazzina_tensor stepped(tazzina_handle *model) {
    const tazzina_tensor example = tensor(model, "example");
    tazzina_tensor input, output;
    bool done = false;
    int steps = 0;

    assert(tazzina_step(model, 1, &done) == TAZZINA_OK && !done);
    tazzina_restart(model);
    assert(tazzina_input(model, 0, &input) == TAZZINA_OK);
    memcpy(input.data, example.data, input.bytes);
    for (; !done; steps++) assert(tazzina_step(model, 1000, &done) == TAZZINA_OK);
    assert(steps > 10); /* Neither model has more layers, so it paused inside some. */
    assert(tazzina_output(model, 0, &output) == TAZZINA_OK);
    return output;
}

int main(void) {
    refuses_bad_images();
    takes_the_checksum_from_the_program();
    assert(tazzina_open(&quantised, tazzina_quantised_image, TAZZINA_QUANTISED_IMAGE_BYTES) == TAZZINA_OK);
    assert(tazzina_open(&floating, tazzina_floating_image, TAZZINA_FLOATING_IMAGE_BYTES) == TAZZINA_OK);
    refuses_bad_calls(&quantised);
    describes_the_models();

    assert(tazzina_set_arena(&quantised, arena, TAZZINA_ARENA_BYTES) == TAZZINA_OK);
    assert(tazzina_set_arena(&floating, arena, TAZZINA_ARENA_BYTES) == TAZZINA_OK);
    for (int turn = 0; turn < 2; turn++) {
        const tazzina_tensor integers = stepped(&quantised);
        /* Giving an arena leaves it as it is. */
        assert(tazzina_set_arena(&floating, arena, SIZE_MAX) == TAZZINA_OK);
        assert(memcmp(integers.data, tensor(&quantised, "expected").data, integers.bytes) == 0);
        const float *got = stepped(&floating).data, *want = tensor(&floating, "expected").data;
        for (int i = 0; i < 10; i++) assert(fabsf(got[i] - want[i]) <= 1e-4f + 1e-4f * fabsf(want[i]));
    }
    puts("all hold");
}
