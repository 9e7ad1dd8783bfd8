@ The maxima of some windows. r0 is the source, r1 the target, r2 and r3 the bounds in every byte, and
@ r12 points to the `Windows`.
@
@ Channels go two words at a time, from the last. The two may overlap each other, and those before.
@
@ r0      the cell     r4, r5  the maxima              r8  from one word to the other   r10  the row skip
@ r1      the pixel    r6, r7  columns and rows left   r9  the column step              lr   pixels left
@ r2, r3  bytes

@ Each byte of `to` becomes that of `chosen` where `a`'s is at least `b`'s, and else that of `other`.
.macro select to, a, b, chosen, other
    ssub8   r11, \a, \b
    sel     \to, \chosen, \other
.endm

    push    {{r0-r3, r6, r7}}
    ldm     r12, {{r4-r6, r9}}
    ldrd    r2, r3, [r12, #{count} + 4]
    mls     r10, r5, r9, r6
    mls     r2, r4, r6, r2
    sub     r8, r3, #4
    cmp     r8, #4
    it      hi
    movhi   r8, #4
    subs    r3, #4
    sub     r3, r8
    push    {{r2, r3}}                  @ From a window's end to the next, and the first channel.

2:  ldrd    r0, r1, [sp, #8]
    ldr     lr, [r12, #{count}]
    str     r3, [sp, #4]
    add     r0, r3
    add     r1, r3
3:  ldr     r4, [sp, #16]
    ldr     r7, [r12]
    mov     r5, r4
4:  ldr     r6, [r12, #4]
5:  ldr     r2, [r0]
    ldr     r3, [r0, r8]
    add     r0, r9
    select  r4, r2, r4, r2, r4
    select  r5, r3, r5, r3, r5
    subs    r6, #1
    bne     5b
    add     r0, r10
    subs    r7, #1
    bne     4b

    ldr     r2, [sp, #20]
    ldr     r3, [sp]
    ldr     r6, [r12, #{count} + 8]
    select  r4, r4, r2, r2, r4
    select  r5, r5, r2, r2, r5
    str     r4, [r1]
    str     r5, [r1, r8]
    add     r0, r3
    add     r1, r6
    subs    lr, #1
    bne     3b

    ldr     r2, [sp, #4]
    subs    r3, r2, #8
    bic     r3, r3, r3, asr #31
    cmp     r2, #0
    bne     2b
    add     sp, #24
    pop     {{r6, r7}}

.purgem select
