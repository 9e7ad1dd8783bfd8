@ Multiplies staged inputs by tiles, and requantises the sums to halfwords.
@
@ r0, r2, r4, r8  sums     r11  the inputs' start      r5   the results     q0-q3   rows of weights
@ r1  the tiles            r9   turns of the loop      r12  their end       q4, q5  inputs
@ r3  the inputs           r10  the bytes that it reads too many            q6      widened weights

.macro row sum, weights
    .if {bits} == 8
    vmladava.s8     \sum, q4, \weights
    .else
    vmovlb.s8       q6, \weights
    vmladava.s16    \sum, q4, q6
    vmovlt.s8       q6, \weights
    vmladava.s16    \sum, q5, q6
    .endif
.endm

2:  ldm             r1!, {{r0, r2, r4, r8}}
    mov             r3, r11
    dls             lr, r9
3:  .if {bits} == 8
    vldrb.s8        q4, [r3], #16
    .else
    vld20.16        {{q4, q5}}, [r3]
    vld21.16        {{q4, q5}}, [r3]!
    .endif
    vld40.32        {{q0, q1, q2, q3}}, [r1]
    vld41.32        {{q0, q1, q2, q3}}, [r1]
    vld42.32        {{q0, q1, q2, q3}}, [r1]
    vld43.32        {{q0, q1, q2, q3}}, [r1]!
    row             r0, q0
    row             r2, q1
    row             r4, q2
    row             r8, q3
    le              lr, 3b

    vmov            q0[2], q0[0], r0, r4
    vmov            q0[3], q0[1], r2, r8
    sub             r1, r10
    ldrd            r0, r2, [r1], #8
.if {bits} == 8
    lsrs            r4, r2, #31
    bne             4f
    vshl.s32        q0, r2
    movs            r2, #0
4:  vqrdmulh.s32    q0, q0, r0
    vqdmlah.s32     q0, q0, r4      @ Before a right shift one less if negative, for its ties.
.else
    vqdmulh.s32     q0, q0, r0
.endif
    vrshl.s32       q0, r2
    vqmovnb.s32     q0, q0
    vstrh.32        q0, [r5], #8
    cmp             r5, r12
    bne             2b
.purgem row
