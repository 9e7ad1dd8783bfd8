/* A model with state and two regions shares RAM with another. Its answers are from TensorFlow Lite Micro. */

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "tazzina.h"

static uint64_t arena[TAZZINA_STATEFUL_ARENA_WORDS], shared[TAZZINA_SHARED_WORDS];
static uint64_t state[TAZZINA_STATEFUL_STATE_WORDS], fast[TAZZINA_STATEFUL_REGION_0_WORDS];
static tazzina_handle model, other;

/* The image holds all steps of a port in a tensor of the port's name. */
static const char *step_of(tazzina_tensor port, size_t step) {
    char name[32];
    tazzina_tensor all;
    sprintf(name, "%.*s", (int)port.name_bytes, port.name);
    assert(tazzina_find_tensor(&model, name, &all) == TAZZINA_OK);
    return (const char *)all.data + step * port.bytes;
}

/* Whether the next inference is that step of the sequence. */
static bool gives(size_t step) {
    tazzina_tensor input, output;
    assert(tazzina_input(&model, 0, &input) == TAZZINA_OK);
    assert(tazzina_set_input(&model, 0, step_of(input, step), input.bytes) == TAZZINA_OK);
    assert(tazzina_run(&model) == TAZZINA_OK && tazzina_output(&model, 0, &output) == TAZZINA_OK);
    return memcmp(output.data, step_of(output, step), output.bytes) == 0;
}

static void state_lies_in_the_arena(void) {
    bool done;
    memset(arena, 0xA5, sizeof arena);
    assert(tazzina_set_arena(&model, arena, sizeof arena) == TAZZINA_OK);
    assert(gives(0) && gives(1) && !gives(0));
    tazzina_reset(&model);
    assert(gives(0));
    tazzina_restart(&model);
    assert(gives(1) && tazzina_step(&model, 1, &done) == TAZZINA_OK && !done);
    tazzina_restart(&model);
    assert(gives(0));
}

static void state_lies_apart(void) {
    const size_t rest = TAZZINA_STATEFUL_ARENA_BYTES - sizeof state;
    assert(tazzina_set_arena(&model, shared, rest) == TAZZINA_ERROR_ARENA_TOO_SMALL);
    assert(tazzina_set_state(&model, state, sizeof state - 1) == TAZZINA_ERROR_ARENA_TOO_SMALL);
    memset(state, 0xA5, sizeof state);
    assert(tazzina_set_state(&model, state, sizeof state) == TAZZINA_OK);
    assert(tazzina_set_arena(&other, shared, sizeof shared) == TAZZINA_OK);
    for (size_t step = 0; step < 7; step++) {
        const tazzina_buffer regions[] = {{fast, sizeof fast}, {shared, rest - sizeof fast}};
        assert(tazzina_set_regions(&model, regions, 1) == TAZZINA_ERROR_ARENA_TOO_SMALL);
        assert(tazzina_set_regions(&model, regions, 2) == TAZZINA_OK && gives(step));
        memset(shared, 0x5A, sizeof shared);
        assert(tazzina_run(&other) == TAZZINA_OK);
    }
}

int main(void) {
    assert(tazzina_open(&model, tazzina_stateful_image, TAZZINA_STATEFUL_IMAGE_BYTES) == TAZZINA_OK);
    assert(tazzina_open(&other, tazzina_quantised_image, TAZZINA_QUANTISED_IMAGE_BYTES) == TAZZINA_OK);
    assert(tazzina_state_bytes(&model) == sizeof state && tazzina_state_bytes(&other) == 0);
    assert(tazzina_region_count(&model) == 2 && tazzina_region_bytes(&model, 2) == 0);
    assert(tazzina_region_bytes(&model, 1) == TAZZINA_STATEFUL_REGION_1_BYTES);
    state_lies_in_the_arena();
    state_lies_apart();
    puts("all hold");
}
