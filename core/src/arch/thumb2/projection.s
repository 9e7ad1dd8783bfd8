@ Multiplies staged inputs by tiles, and requantises the sums to halfwords.
@
@ r0  the tiles       r2, r3  inputs             r8-r11  sums   lr  the end of the inputs
@ r1  the inputs      r4-r7   a word of weights  r12     spare  sp  r1, the loop's entry, the results
@                             for each row                          and their end
@
@ At the start r2 is the steps that the loop's first turn skips, and r3 and r4 bound the results.

.macro row sum, word
    sxtb16  r12, \word
    sxtb16  \word, \word, ror #8
    smlad   \sum, r12, r2, \sum
    smlad   \sum, \word, r3, \sum
.endm

    mov.w   r5, #(4f - 3f) / {unroll}
    adr.w   r12, 3f
    mla     r2, r5, r2, r12
    push    {{r1-r4, r6, r7}}

2:  ldr     r1, [sp]
    ldr     r2, [sp, #4]
    ldm     r0!, {{r8-r11}}
    mov     pc, r2
    .p2align 2
3:  .rept {unroll}
    ldr     r2, [r1], #4
    ldr     r3, [r1], #4
    ldr     r5, [r0, #4]
    ldr     r6, [r0, #8]
    ldr.w   r7, [r0, #12]
    ldr     r4, [r0], #16
    row     r8, r4
    row     r9, r5
    row     r10, r6
    row     r11, r7
    .endr
4:  cmp     r1, lr
    bne     3b

    @ r4 is the mantissa, r5 the right shift, and r6 half of its divisor.
    ldr     r2, [sp, #8]
    ldr     r3, [sp, #12]
    ldr     r7, [r0, #4]
    ldr     r4, [r0], #8
    movs    r6, #1
.if {bits} == 8
    @ Twice the mantissa wraps, which adding the sum once more undoes.
    lsls    r4, #1
    mvns    r5, r7
    bmi     6f
    lsls    r6, r5
    adds    r5, #1
    .irp sum, r8, r9, r10, r11
    add     r1, r6, \sum, asr #31   @ One less if negative, so that ties go away from zero.
    add     r1, \sum
    smmlar  \sum, \sum, r4, r1
    asr     \sum, \sum, r5
    .endr
.else
    mvns    r5, r7
    lsls    r6, r5
    lsrs    r6, #1
    .irp sum, r8, r9, r10, r11
    smmla   \sum, \sum, r4, r6
    asr     \sum, \sum, r5
    .endr
.endif
5:  .irp sum, r8, r9, r10, r11
    ssat    \sum, #16, \sum
    strh    \sum, [r2], #2
    .endr
    str     r2, [sp, #8]
    cmp     r2, r3
    bne     2b
.if {bits} == 8
    b       7f

    @ A multiplier of a half or more shifts left, and rounds once.
6:  .irp sum, r8, r9, r10, r11
    lsl     \sum, \sum, r7
    smmlar  \sum, \sum, r4, \sum
    .endr
    b       5b
.endif
7:  pop     {{r1-r4, r6, r7}}
.purgem row
