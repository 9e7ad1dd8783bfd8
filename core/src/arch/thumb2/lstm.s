@ The arithmetic of `portable::lstm`, a cell at a time.
@
@ r0-r3  values     r5, r6  the sums           r8  the hidden vector   r10, r11  the table's addends
@ r4  the scales    r7  the cell states        r9  the table           r12  the gates' factor
@ lr  the cells that are left. At the start r0 and r1 have r6's and r7's values.

@ A gate's two sums, as an argument of the table.
.macro gate x, index
    ldrh    \x, [r5, #8 * \index]
    ldrh    r2, [r6, #8 * \index]
    qadd16  \x, \x, r2
    smulbb  \x, \x, r12
.endm

@ x = the table at |x| / 2^bits, times 2^bits, plus the addend. The flags keep the sign of x.
.macro interpolate x, bits, addend
    cmp     \x, #0
    it      mi
    rsbmi   \x, \x, #0
    usat    \x, #8 + \bits, \x
    lsr     r2, \x, #\bits
    ubfx    \x, \x, #0, #\bits
    ldr     r2, [r9, r2, lsl #1]
    rsb     \x, \x, \x, lsl #16     @ The shares of the two entries, as halfwords.
    add     \x, \x, #1 << \bits
    smlad   \x, \x, r2, \addend
.endm

.macro sigmoid x
    interpolate \x, 9, r10
    usat    \x, #15, \x, asr #10
    it      mi
    rsbmi   \x, \x, #1 << 15
.endm

.macro tanh x
    interpolate \x, 8, r11
    asr     \x, \x, #8
    it      mi
    rsbmi   \x, \x, #0
.endm

.macro load_scale at
    ldr     r1, [r4, #\at]
    ldr     r2, [r4, #\at + 4]
    ldr     r3, [r4, #\at + 8]
.endm

@ r0 = r0 times r1, by the `ProductScale` at this offset.
.macro scaled_product at
    muls    r0, r1, r0
    load_scale \at
    lsls    r0, #1
    add     r2, r2, r0, asr #31     @ One less if negative, so that ties go away from zero.
    smmlar  r0, r0, r1, r2
    asrs    r0, r3
.endm

@ Clamps r0 to r2 and r3.
.macro within
    cmp     r0, r2
    it      lt
    movlt   r0, r2
    cmp     r0, r3
    it      gt
    movgt   r0, r3
.endm

    push    {{r6, r7}}
    mov     r6, r0
    mov     r7, r1

2:  gate    r0, 0
    sigmoid r0
    gate    r1, 3
    tanh    r1
    scaled_product {to_cell}
    ssat    r0, #16, r0

    gate    r1, 2
    sigmoid r1
    ldrsh   r2, [r7]
    muls    r1, r2, r1
    adds    r1, #1
    asrs    r1, #1
    add     r1, r1, r1, asr #31
    add     r1, r1, #1 << 13
    add     r0, r0, r1, asr #14
    ldrd    r2, r3, [r4, #{cell_bounds}]
    within
    strh    r0, [r7], #2

    load_scale {from_cell}
    mla     r0, r0, r1, r2
    asrs    r0, r3
    tanh    r0
    gate    r1, 1
    adds    r5, #2
    adds    r6, #2
    sigmoid r1
    scaled_product {to_hidden}
    ldr     r1, [r4, #{zero_point}]
    ldr     r2, [r4, #{hidden_bounds}]
    ldr     r3, [r4, #{hidden_bounds} + 4]
    adds    r0, r1
    within
    strh    r0, [r8], #2

    sub     lr, #1
    tst     lr, #3
    bne     2b
    adds    r5, #24
    adds    r6, #24
    cmp     lr, #0
    bne     2b
    pop     {{r6, r7}}

.irp name, gate, interpolate, sigmoid, tanh, load_scale, scaled_product, within
.purgem \name
.endr
