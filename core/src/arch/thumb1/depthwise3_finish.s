@ Requantises r1 sums from r0 on by the `Line` at r4, and stores them r2 bytes apart from r5 on.

    push    {{r6, r7}}
    movs    r6, r0
    movs    r7, r1
    mov     r12, r2
2:  ldm     r6!, {{r0}}
    high_word {twice}
    ldr     r1, [r4, #{shift}]
    ldr     r2, [r4, #{zero_point}]
    asrs    r0, r1                      @ Carries the half.
    adcs    r0, r2
    clamp   r4, {bounds}
    strb    r1, [r5]
    add     r5, r12
    subs    r7, #1
    bne     2b
    pop     {{r6, r7}}
