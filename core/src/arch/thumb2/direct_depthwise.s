@ The sums of groups of four channels, or if it `rounds` their bytes. They go from r3 up to r4. r0
@ points to the inputs, r1 to the weights, r2 to the `DirectHead`s and r12 to the `DirectTaps`. lr is
@ twice the output's zero point, and 1 to round.
@
@ r0  the input     r2-r5  operands    r10  the column step       r12  the end of a row's weights
@ r1  the weights   r6-r9  sums        r11  minus the zero point  lr   rows left
@
@ The stack has what a row's end adds to r0, r1 and r12. Then come r2, r3 and lr; and r4, what a
@ group's end adds to r0 and to the weights, and the rows.

    push    {{r6, r7}}
    ldm     r12, {{r6-r12}}
    push    {{r6}}
    mul     r5, r6, r8
    rsb     r5, r5, #4
    mls     r11, r6, r10, r11
    lsl     r11, #2
    push    {{r4, r5, r11}}
    push    {{r2, r3, lr}}
    mls     r4, r7, r9, r8
    lsl     r10, #2
    sub     r5, r10, r7, lsl #2
    push    {{r4, r5, r10}}
    mov     lr, r6
    mov     r10, r9
    rsb     r11, r12, #0
    pkhbt   r11, r11, r11, lsl #16
    add     r12, r1, r7, lsl #2

2:  .if {rounds}
    ldm     r2!, {{r6-r9}}
    .else
    .irp sum, r6, r7, r8, r9
    mov     \sum, #0
    .endr
    .endif
    strd    r2, r3, [sp, #12]
3:  ldr     r2, [r0]
    ldr     r3, [r1], #4
    add     r0, r10
    sxtab16 r4, r11, r2
    sxtb16  r5, r3
    smlabb  r6, r4, r5, r6
    smlatt  r8, r4, r5, r8
    sxtab16 r2, r11, r2, ror #8
    sxtb16  r3, r3, ror #8
    smlabb  r7, r2, r3, r7
    smlatt  r9, r2, r3, r9
    cmp     r1, r12
    bne     3b
    ldm     sp, {{r2-r4}}
    add     r0, r2
    add     r1, r3
    add     r12, r4
    subs    lr, #1
    bne     3b

    add     r2, sp, #12
    ldm     r2, {{r2, r3, lr}}
    .if {rounds}
    .irp sum, r6, r7, r8, r9
    ldrd    r4, r5, [r2], #8
    smmlar  \sum, \sum, r4, \sum        @ Twice the mantissa is 2^32 short, which adding the sum makes good.
    add     \sum, \sum, \sum, asr #31   @ One less if negative, so that ties go away from zero.
    asr     \sum, r5
    add     \sum, lr
    ssat    \sum, #8, \sum, asr #1
    strb    \sum, [r3], #1
    .endr
    .else
    stm     r3!, {{r6-r9}}
    .endif
    add     r4, sp, #24
    ldm     r4, {{r4-r6, lr}}
    add     r0, r5
    add     r1, r6
    add     r12, r6
    cmp     r3, r4
    bne     2b
    add     sp, #40
    pop     {{r6, r7}}
