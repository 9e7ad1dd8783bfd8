/* Times each call of many flash images in one run of QEMU, with the library of every kernel.
 *
 * A line of jobs.txt is a file, the inferences that warm it up, whether to time it whole, and its
 * kernels' count and places in the library's list. Each gets a line in ticks.txt: the SysTick ticks of
 * each call, and then the most bytes of stack that the library took. */

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "tazzina.h"

#define ROOM (8 << 20)
#define MOST_KERNELS 256
#define PAINT 0x5a17c3e9u
#define PAINTED_WORDS 1024

static volatile uint32_t *const systick = (uint32_t *)0xe000e010;
static uint8_t *const image = (uint8_t *)LARGE_RAM, *const arena = (uint8_t *)LARGE_RAM + ROOM;

struct kernel {
    uint32_t words[3];
};
extern const struct {
    struct kernel *entries;
    size_t count;
} chosen_kernels;

/* Newlib's own wants its heap below the stack, which QEMU's M55 puts in the code's memory. */
void *_sbrk(ptrdiff_t bytes) {
    static uint64_t heap[4096];
    static size_t used;
    used += bytes;
    assert(used <= sizeof heap);
    return (char *)heap + used - bytes;
}

/* The cycle estimator counts between these two. */
__attribute__((noipa)) void bench_start(void) { systick[2] = 0; }
__attribute__((noipa)) uint32_t bench_stop(void) { return -systick[2] & 0xffffff; }

/* Both are inlined, so that their caller's frame ends where the paint starts. */
__attribute__((always_inline)) static inline volatile uint32_t *paint(void) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (volatile uint32_t *word = top - PAINTED_WORDS; word < top; word++) *word = PAINT;
    return top;
}

__attribute__((always_inline)) static inline unsigned deeper(unsigned bytes, volatile uint32_t *top) {
    volatile uint32_t *word = top - PAINTED_WORDS;
    while (*word == PAINT) word++;
    return (top - word) * 4u > bytes ? (top - word) * 4u : bytes;
}

/* As the firmware's benchmark makes it. Read as a float, a word lies between -2 and 2. */
static void fill_inputs(tazzina_handle *model) {
    uint32_t state = 1;
    tazzina_tensor input;
    for (size_t index = 0; tazzina_input(model, index, &input) == TAZZINA_OK; index++) {
        for (size_t at = 0; at < input.bytes; at += 4) {
            state = state * 1664525 + 1013904223;
            const uint32_t word = (__builtin_bswap32(state) & ~(31u << 26)) | 15u << 26;
            memcpy((uint8_t *)input.data + at, &word, input.bytes - at < 4 ? input.bytes - at : 4);
        }
    }
}

int main(void) {
    static struct kernel all[MOST_KERNELS];
    static tazzina_handle model;
    FILE *jobs = fopen("jobs.txt", "r"), *ticks = fopen("ticks.txt", "w");
    char name[100];
    unsigned warm_up, is_whole, count, place;

    systick[1] = 0xffffff;
    systick[0] = 5;
    assert(chosen_kernels.count <= MOST_KERNELS);
    memcpy(all, chosen_kernels.entries, chosen_kernels.count * sizeof *all);
    while (fscanf(jobs, "%99s %u %u %u", name, &warm_up, &is_whole, &count) == 4) {
        /* Each call searches the list, and a real program's is short. QEMU's flash is RAM. */
        for (unsigned at = 0; at < count && fscanf(jobs, "%u", &place) == 1; at++) {
            chosen_kernels.entries[at] = all[place];
        }
        memcpy(chosen_kernels.entries + count, all + count, (chosen_kernels.count - count) * sizeof *all);

        FILE *file = fopen(name, "rb");
        const size_t bytes = fread(image, 1, ROOM, file);
        fclose(file);
        volatile uint32_t *const top = paint();
        assert(tazzina_open(&model, image, bytes) == TAZZINA_OK);
        unsigned stack = deeper(0, top);
        assert(tazzina_set_arena(&model, arena, ROOM) == TAZZINA_OK);
        for (fill_inputs(&model); warm_up > 0; warm_up--, fill_inputs(&model)) {
            assert(tazzina_run(&model) == TAZZINA_OK);
        }
        for (bool done = is_whole, more = true; more; more = !done) {
            paint();
            bench_start();
            const tazzina_status status = is_whole ? tazzina_run(&model) : tazzina_step(&model, SIZE_MAX, &done);
            const uint32_t spent = bench_stop();
            stack = deeper(stack, top);
            assert(status == TAZZINA_OK);
            fprintf(ticks, "%lu ", (unsigned long)spent);
        }
        fprintf(ticks, "%u\n", stack);
    }
    return fclose(ticks);
}
