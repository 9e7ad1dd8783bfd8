/* The least that starts newlib on QEMU's MPS2 boards. A real project has its vendor's. */

#include <stdint.h>

extern char __stack[];
void _start(void);

static void reset(void) {
#ifdef __ARM_FP
    volatile uint32_t *const cpacr = (uint32_t *)0xe000ed88;
    *cpacr |= 0xf << 20; /* Full access to the FPU. */
    __asm__ volatile("dsb; isb");
#endif
    _start();
}

/* With no handlers, a fault locks the core up, which ends QEMU with an error. */
__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[15])(void);
} vectors = {__stack, {reset}};
