@ Multiplies patches by a matrix of the `vectors` packing. r0 points to a `Frame`.
@
@ Sums can only be made in even registers, so everything else is in the odd ones.
@
@ r0, r2, r4, r6    a pixel's four sums    r1  the weights            q0, q1  inputs, then results
@ r8, r10, r12, lr  its neighbour's        r3  the pixel's inputs     q2      weights
@ r9   where the loop is entered           r5  its neighbour's        q4, q5  mantissas, exponents
@ r7   the outputs                         r11 the tile's `Scales`    q6, q7  the outputs' bounds
@
@ A pixel without a neighbour has r5 for the channels left, r8 for the number 1, r10 for the zero
@ point, r11 for its patch, r12 for the turns of the loop and lr for those left.

.macro channel sum, neighbour
    vldrb.s8    q2, [r1], #16
    vmladava.s8 \sum, q0, q2
    .if {pixels} == 2
    vmladava.s8 \neighbour, q1, q2
    .endif
.endm

@ The loop is unrolled. Its first turn skips the steps that would be too many.
.macro steps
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
4:
.endm

.macro collect vector, a, b, c, d
    vmov        \vector[2], \vector[0], \a, \c
    vmov        \vector[3], \vector[1], \b, \d
.endm

.macro requantise x, one, zero_point
    vqrdmulh.s32 \x, \x, q4
    vqdmlah.s32 \x, \x, \one    @ One less if negative, so that ties go away from zero.
    vrshl.s32   \x, \x, q5
    vadd.i32    \x, \x, \zero_point
    vmax.s32    \x, \x, q6
    vmin.s32    \x, \x, q7
.endm

    push        {{r4-r11}}
    ldm         r0, {{r1-r12}}
    vdup.32     q6, r10
    vdup.32     q7, r11
    mov.w       r0, #(4f - 3f) / {unroll}
    adr.w       r10, 3f
    mla         r12, r0, r12, r10

.if {pixels} == 2
    push        {{r1-r8}}
    mov         r1, r9
    mov         r9, r12

    @ A tile.
1:  add         r0, sp, #{depth}
    ldm         r0, {{r2-r6}}
    mov         r7, r5
    vctp.32     r6
    adds        r5, #4
    subs        r6, #4
    strd        r5, r6, [sp, #{output}]
    add         r11, r1, r2, lsl #2
    add         r11, #16
    mov         r0, r11
    vldrw.u32   q4, [r0]
    vldrb.s32   q5, [r0, #16]
    mov         r3, r4
    add         r5, r4, r2

    @ Two pixels.
2:  ldm         r1, {{r0, r2, r4, r6}}
    ldm         r1!, {{r8, r10, r12, lr}}
    mov         pc, r9
    steps
    cmp         r1, r11
    bne         3b
    collect     q0, r0, r2, r4, r6
    collect     q1, r8, r10, r12, lr
    ldm         sp, {{r0, r2, r4, r6, r8}}
    requantise  q0, r0, r2
    requantise  q1, r0, r2
    add         r0, r7, r4
    vpstt
    vstrbt.32   q0, [r7]
    vstrbt.32   q1, [r0]
    add         r7, r0, r4
    sub         r1, r1, r6, lsl #2
    subs        r1, #16
    mov         r3, r5
    add         r5, r6
    cmp         r3, r8
    bne         2b

    ldr         r0, [sp, #{channels}]
    add         r1, r11, #20
    cmp         r0, #0
    bgt         1b
    add         sp, #8 * 4
.else
    mov         r10, r2
    mov         r11, r6
    mov         r5, r8
    mov         r8, r1
    mov         r1, r9
    mov         r9, r12
    add         r12, r4, #16 * ({unroll} - 1)
    lsr         r12, #{log_turn}
    b           2f

    @ A tile. Only the last can be short, so it is stored apart.
1:  vstrb.32    q0, [r7], #4
2:  ldm         r1!, {{r0, r2, r4, r6}}
    mov         r3, r11
    dls         lr, r12
    mov         pc, r9
    steps
    le          lr, 3b
    vldrw.u32   q4, [r1], #16
    collect     q0, r0, r2, r4, r6
    vldrb.s32   q5, [r1], #4
    requantise  q0, r8, r10
    subs        r5, #4
    bgt         1b
    adds        r5, #4
    vctp.32     r5
    vpst
    vstrbt.32   q0, [r7]
.endif
    pop         {{r4-r11}}

.irp name, channel, steps, collect, requantise
.purgem \name
.endr
