@ Eight channels of two neighbouring pixels at a time, which share their cells. r0 points to a `Frame`,
@ r1 to the `LaneHead`, r2 to the cells and r3 to the output. r12 is how many channels are real.
@
@ r1          the weights              r5       pixels left in the row    q0, q1  the first pixel's sums,
@ r2, r3, r6  the window's three rows  r7       rows left                         of even and odd channels
@ r4          the output               r8, r9   the pixel step and        q2, q3  the second's
@ r10, r11    what a row's end skips            the zero point            q4-q7   operands

@ Adds the products of `cells` and q4 to one pair of sums, and gives another.
.macro multiply cells, even, odd, to_even, to_odd
    vmullb.s16  q6, \cells, q4
    vadd.i32    \to_even, \even, q6
    vmullt.s16  q6, \cells, q4
    vadd.i32    \to_odd, \odd, q6
.endm

@ The second pixel's sums start from `even` and `odd`.
.macro tap index, first, second, even=q2, odd=q3
    vldrb.s16   q4, [r1, #8 * \index]
    multiply    \second, \even, \odd, q2, q3
    multiply    \first, q0, q1, q0, q1
.endm

.macro row index, cell, even=q2, odd=q3
    vldrb.s16   q5, [\cell]
    vldrb.s16   q7, [\cell, #8]
    tap         (3 * \index), q5, q7, \even, \odd
    vldrb.s16   q5, [\cell, #16]!
    tap         (3 * \index + 1), q7, q5
    vldrb.s16   q7, [\cell, #8]
    tap         (3 * \index + 2), q5, q7
.endm

.macro scale parity, first, second
    vldrw.u32   q4, [r0, #64 + 16 * \parity]
    vldrw.u32   q5, [r0, #96 + 16 * \parity]
    .irp sum, \first, \second
    vqrdmulh.s32 \sum, \sum, q4
    vqrdmlash.s32 \sum, q5, r9
    .endr
.endm

.macro store even, odd
    vqmovnb.s32 \even, \even
    vqmovnt.s32 \even, \odd
    vmax.s16    \even, \even, q4
    vmin.s16    \even, \even, q5
    vpst
    vstrbt.16   \even, [r4]
    add         r4, r8
    subs        r5, #1
.endm

    push        {{r4-r11}}
    vctp.16     r12
    mov         r4, r3
    .irp offset, 0, 64
    vld20.32    {{q0, q1}}, [r1]
    vld21.32    {{q0, q1}}, [r1]!
    vstrw.32    q0, [r0, #\offset]
    vstrw.32    q1, [r0, #\offset + 16]
    .endr
    @ Each exponent becomes one more than 2 to its power, with 31 bits of fraction.
    vldrb.s16   q0, [r1]
    vmovlt.s16  q1, q0
    vmovlb.s16  q0, q0
    vmov.i32    q2, #1 << 31
    .irp half, 0, 1
    vshl.u32    q\half, q2, q\half
    vorr.i32    q\half, #1
    vstrw.32    q\half, [r0, #96 + 16 * \half]
    .endr
    ldr         r1, [r0, #{weights}]
    ldr         r6, [r0, #{tap_skip}]
    ldr         r7, [r0, #{rows}]
    ldrd        r8, r9, [r0, #{pixel_step}]
    ldrd        r10, r11, [r0, #{window_skip}]
    adds        r6, #24
    adds        r3, r2, r6
    add         r6, r3

2:  ldr         r5, [r0, #{columns}]
3:  vldrw.u32   q0, [r0]
    vldrw.u32   q1, [r0, #16]
    row         0, r2, q0, q1
    row         1, r3
    row         2, r6
    scale       0, q0, q2
    scale       1, q1, q3
    vldrh.u16   q4, [r0, #{bounds}]
    vldrh.u16   q5, [r0, #{bounds} + 16]
    store       q0, q1
    beq         4f
    store       q2, q3
    bne         3b
4:  .irp cell, r2, r3, r6
    add         \cell, r10
    .endr
    add         r4, r11
    subs        r7, #1
    bne         2b
    pop         {{r4-r11}}

.irp name, multiply, tap, row, scale, store
.purgem \name
.endr
