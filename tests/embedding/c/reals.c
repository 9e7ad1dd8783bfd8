/* The header's constants and its helpers for real numbers, as C and as C++. The image's "expected"
 * is from TensorFlow Lite Micro. */

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tazzina.h"

static uint64_t arena[TAZZINA_ARENA_WORDS];
static tazzina_handle model;

static void rounds_and_saturates(void) {
    const float reals[] = {0.25f, -0.25f, 0.24999999f, 1e30f, -INFINITY, NAN};
    const int8_t expected[] = {4, 2, 3, 127, -128, 3};
    int16_t levels[6];
    float back;
    tazzina_tensor tensor;
    memset(&tensor, 0, sizeof tensor);
    tensor.elements = 6, tensor.scale = 0.5f, tensor.zero_point = 3, tensor.type = TAZZINA_I8;
    assert(tazzina_quantise(&tensor, 0, reals, 6) == TAZZINA_ERROR_NOT_READY);

    tensor.data = levels;
    assert(tazzina_quantise(&tensor, 0, reals, 6) == TAZZINA_OK && memcmp(levels, expected, 6) == 0);
    assert(tazzina_quantise(&tensor, 1, reals, 6) == TAZZINA_ERROR_WRONG_SIZE);
    tensor.type = TAZZINA_U8;
    assert(tazzina_quantise(&tensor, 0, reals, 6) == TAZZINA_OK && memcmp(levels, "\4\2\3\377\0\3", 6) == 0);
    tensor.type = TAZZINA_I16;
    assert(tazzina_quantise(&tensor, 0, reals, 6) == TAZZINA_OK && levels[3] == 32767 && levels[4] == -32768);
    assert(tazzina_dequantise(&tensor, 3, &back, 1) == TAZZINA_OK && back == 16382.0f);
    tensor.type = TAZZINA_I64;
    assert(tazzina_dequantise(&tensor, 0, &back, 1) == TAZZINA_ERROR_WRONG_TYPE);
}

int main(void) {
    const size_t shape[TAZZINA_QUANTISED_INPUT_0_RANK] = TAZZINA_QUANTISED_INPUT_0_SHAPE;
    tazzina_tensor input, output, example, expected;
    char text[12];
    float real;

    rounds_and_saturates();
    assert(tazzina_run(&model) && strcmp(tazzina_error_text(&model, text, sizeof text), "no image is") == 0);
    assert(tazzina_open(&model, tazzina_quantised_image, TAZZINA_QUANTISED_IMAGE_BYTES) == TAZZINA_OK);
    assert(tazzina_set_arena(&model, arena, sizeof arena) == TAZZINA_OK);
    assert(!tazzina_input(&model, 0, &input) && !tazzina_output(&model, 0, &output));
    assert(input.type == TAZZINA_QUANTISED_INPUT_0_TYPE && memcmp(input.shape, shape, sizeof shape) == 0);
    assert(input.scale == TAZZINA_QUANTISED_INPUT_0_SCALE && output.scale == TAZZINA_QUANTISED_OUTPUT_0_SCALE);
    printf("%d classes\n", TAZZINA_QUANTISED_CLASSES);
    if (input.type != TAZZINA_I8) return 0;

    assert(!tazzina_find_tensor(&model, "example", &example) && !tazzina_find_tensor(&model, "expected", &expected));
    for (size_t at = 0; at < input.elements; at++) {
        const int steps = ((const int8_t *)example.data)[at] - TAZZINA_QUANTISED_INPUT_0_ZERO_POINT;
        real = TAZZINA_QUANTISED_INPUT_0_SCALE * (float)steps;
        assert(tazzina_quantise(&input, at, &real, 1) == TAZZINA_OK);
    }
    assert(tazzina_run(&model) == TAZZINA_OK && memcmp(output.data, expected.data, expected.bytes) == 0);
    /* The greatest score is 43, the scale 0.18713926 and the zero point -2. */
    assert(tazzina_dequantise(&output, 297, &real, 1) == TAZZINA_OK && real > 8.4212f && real < 8.4213f);
    puts("all hold");
    return 0;
}
