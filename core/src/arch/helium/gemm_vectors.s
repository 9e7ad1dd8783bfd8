@ Multiplies patches by a matrix of the `vectors` packing. r0 points to a `Frame`, and r12 is the
@ steps that the loop's first turn skips.
@
@ Sums can only be made in even registers, so everything else is in the odd ones. The first four
@ sums are a tile's for a pixel. The second four are the same tile's for the next pixel or, if there
@ is only one pixel, the next tile's.
@
@ r0, r2, r4, r6    the first sums      r1  their weights           q0, q1  inputs, then results
@ r8, r10, r12, lr  the second sums     r3  their inputs            q2, q3  weights, tie bits or 2^31
@ r7   the outputs                      r5  the second's inputs,    q4, q5  mantissas, exponents
@ r9   where the loop is entered            or their weights        q6, q7  the outputs' bounds
@ r11  where the shared pointer ends    sp  the frame's first eight words

.macro channel first, second
    vldrb.s8    q2, [r1], #16
    vmladava.s8 \first, q0, q2
    .if {pixels} == 2
    vmladava.s8 \second, q1, q2
    .else
    vldrb.s8    q2, [r5], #16
    vmladava.s8 \second, q0, q2
    .endif
.endm

@ Adds all products to the sums, and moves those to q0 and q1. The loop is unrolled, and its first
@ turn skips the steps that would be too many.
.macro multiply shared
    mov         pc, r9
    .p2align    2
3:  .rept {unroll}
    vldrb.s8    q0, [r3], #16
    .if {pixels} == 2
    vldrb.s8    q1, [r5], #16
    .endif
    channel     r0, r8
    channel     r2, r10
    channel     r4, r12
    channel     r6, lr
    .endr
4:  cmp         \shared, r11
    bne         3b
    vmov        q0[2], q0[0], r0, r4
    vmov        q0[3], q0[1], r2, r6
    vmov        q1[2], q1[0], r8, r12
    vmov        q1[3], q1[1], r10, lr
.endm

@ Moves the pointer past the `Scales` that it loads.
.macro load_scales pointer
    vldrw.u32   q4, [\pointer], #16
    vldrb.s32   q5, [\pointer], #4
    .if {even}
    vmov.i32    q3, #{bits}
    vadd.i32    q5, q5, q3
    tie_bits    q3, q4, {bits}
    .else
    vshl.u32    q5, q3, q5      @ 2 to the exponent's power, with 31 bits of fraction.
    .endif
.endm

@ r0 is the frame's `unit`, and r2 the zero point.
.macro requantise x
    .if {even}
    round_even  \x, q5, q4, q3, q2, r0, {bits}
    vadd.i32    \x, \x, r2
    .else
    vqrdmulh.s32 \x, \x, q4
    vqdmlah.s32 \x, \x, r0      @ One less if negative, so that ties go away from zero.
    vqrdmlash.s32 \x, q5, r2
    .endif
    vmax.s32    \x, \x, q6
    vmin.s32    \x, \x, q7
.endm

    push        {{r4-r11}}
    ldm         r0, {{r1-r11}}
    push        {{r1-r8}}
    vdup.32     q6, r10
    vdup.32     q7, r11
    vmov.i32    q3, #1 << 31
    mov         r1, r9
    mov.w       r0, #(4f - 3f) / {unroll}
    adr.w       r9, 3f
    mla         r9, r0, r12, r9

.if {pixels} == 2
    @ A tile.
1:  add         r0, sp, #{depth}
    ldm         r0, {{r2-r6}}
    mov         r7, r5
    vctp.32     r6
    adds        r5, #4
    subs        r6, #4
    strd        r5, r6, [sp, #{output}]
    adds        r1, #16
    add         r11, r1, r2, lsl #2
    mov         r0, r11
    load_scales r0
    mov         r3, r4
    add         r5, r4, r2

    @ Two pixels.
2:  ldmdb       r1, {{r0, r2, r4, r6}}
    ldmdb       r1, {{r8, r10, r12, lr}}
    multiply    r1
    ldm         sp, {{r0, r2, r4, r6, r8}}
    requantise  q0
    requantise  q1
    add         r0, r7, r4
    vpstt
    vstrbt.32   q0, [r7]
    vstrbt.32   q1, [r0]
    add         r7, r0, r4
    sub         r1, r1, r6, lsl #2
    mov         r3, r5
    add         r5, r6
    cmp         r3, r8
    bne         2b

    ldr         r0, [sp, #{channels}]
    add         r1, r11, #20
    cmp         r0, #0
    bgt         1b
.else
    @ The frame's next three words become a tile's bytes, the patch, and the outputs' end less 13.
    add         r11, r6, r4
    lsls        r4, #2
    adds        r4, #36
    add         r0, r7, r8
    subs        r0, #13
    strd        r4, r6, [sp, #{step}]
    str         r0, [sp, #{step} + 8]
    mov         r5, r1
    cmp         r8, #4
    it          hi
    addhi       r5, r4
    b           2f

    @ Two tiles. If the second is missing, the first stands in for it.
1:  vstrb.32    q0, [r7], #4
    vstrb.32    q1, [r7], #4
    mov         r1, r5
    add         r5, r4
2:  mov         r3, r6
    ldm         r1!, {{r0, r2, r4, r6}}
    ldm         r5!, {{r8, r10, r12, lr}}
    multiply    r3
    ldm         sp, {{r0, r2, r4, r6, r8}}
    load_scales r1
    requantise  q0
    load_scales r5
    requantise  q1
    subs        r8, r7
    bpl         1b          @ Five or more channels follow.
    movs        r4, #0
    adds        r8, #4
    bpl         1b          @ One to four do.

    @ Only the last two can be short.
    add         r8, #9
    vctp.32     r8
    vpst
    vstrbt.32   q0, [r7]
    subs        r8, #4
    ble         6f
    vctp.32     r8
    vpst
    vstrbt.32   q1, [r7, #4]
6:
.endif
    add         sp, #8 * 4
    pop         {{r4-r11}}

.irp name, channel, multiply, load_scales, requantise, tie_bits, round_even
.purgem \name
.endr
