@ The sums of r3 groups of four channels, which go to r2. r0 points to the inputs, r1 to the weights,
@ and r12 to the `DirectTaps`.
@
@ r0  the input     r2-r5  operands    r10  the column step       r12  the end of a row's weights
@ r1  the weights   r6-r9  sums        r11  minus the zero point  lr   rows left
@
@ The stack has what a row's end adds to r0, r1 and r12. Then come the sums' place, the groups left,
@ what a group's end adds to r0 and to the weights, and the rows.

    push    {{r6, r7}}
    ldm     r12, {{r6-r12}}
    mul     r4, r6, r8
    rsb     r4, r4, #4
    mls     r5, r6, r10, r11
    lsls    r5, #2
    push    {{r2-r6}}
    mls     r2, r7, r9, r8
    lsl     r4, r10, #2
    sub     r3, r4, r7, lsl #2
    push    {{r2-r4}}
    mov     lr, r6
    mov     r10, r9
    rsb     r11, r12, #0
    pkhbt   r11, r11, r11, lsl #16
    add     r12, r1, r7, lsl #2

2:  .irp sum, r6, r7, r8, r9
    mov     \sum, #0
    .endr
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
    ldm     r2, {{r2-r5, lr}}
    stm     r2!, {{r6-r9}}
    add     r0, r4
    add     r1, r5
    add     r12, r5
    subs    r3, #1
    strd    r2, r3, [sp, #12]
    bne     2b
    add     sp, #32
    pop     {{r6, r7}}
