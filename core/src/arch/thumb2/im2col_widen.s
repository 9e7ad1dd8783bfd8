@ Widens a block into a wide panel: two patches at a time, and alone one whose partner is in another
@ block. Three words on the stack are the rows, and the hops of r0 and r1 from the end of a patch to
@ the next patch and the next pair.
@
@ r0  the source    r2     the end of the run    r8       a run's length     r11  the pixels' step
@ r1  the panel     r3     runs left             r9, r10  gaps after a run   r12  patches left
@                   r4-r7  words                 lr       spare

@ Stores the bytes of `word` as two pairs of halfwords, `at` bytes after r1. If `at` is 0, r1 then
@ moves on by `advance`. The M3 loads only the low byte of each halfword, and so leaves the other.
.macro widen_word word, at, advance
    .if {dsp}
    sxtb16  lr, \word, ror #8
    sxtb16  \word, \word
    .else
    lsr     lr, \word, #8
    .endif
    str     lr, [r1, #\at + 8]
    .if \at
    str     \word, [r1, #\at]
    .else
    str     \word, [r1], #\advance
    .endif
.endm

@ Widens one or two words of each pixel, and moves on.
.macro widen_words paired, words
    .if \paired
    ldr     r5, [r0, r11]
    .endif
    ldr     r4, [r0], #4
    .if \words == 2
    .if \paired
    ldr     r7, [r0, r11]
    .endif
    ldr     r6, [r0], #4
    .if \paired
    widen_word r7, 20
    .endif
    widen_word r6, 16
    .endif
    .if \paired
    widen_word r5, 4
    .endif
    widen_word r4, 0, (16 * \words)
.endm

.macro widen_runs paired
2:  add     r2, r0, r8
    tst     r8, #4
    beq     3f
    widen_words \paired, 1
    cmp     r0, r2
    beq     4f
    .p2align 2
3:  widen_words \paired, 2
    cmp     r0, r2
    bne     3b
4:  add     r0, r9
    add     r1, r10
    subs    r3, #1
    bne     2b
    ldm     sp, {{r3-r5}}
    add     r0, r4
    add     r1, r5
.endm

    open_block 1
    lsls    r2, r6, #30
    bne     9f
    and     r2, r9, #1
    lsr     r9, #1
    mla     r3, r9, r10, r11
    add     r3, r2
    add     r1, r1, r3, lsl #2
    mov     r3, r5
    mls     r5, r3, r12, r10
    lsls    r5, #2
    sub     r10, r12, r6
    lsl     r10, #2
    mov     r12, r4
    mls     r4, r3, r8, r7
    sub     r9, r8, r6
    mov     r8, r6
    mov     r11, r7
    push    {{r3-r5}}
    cmp     r2, #0
    beq     7f
5:  widen_runs 0
    subs    r1, #4
    sub     r12, #1
    b       7f
6:  widen_runs 1
    add     r0, r11
    sub     r12, #2
7:  cmp     r12, #1
    bgt     6b
    beq     5b
    add     sp, #12
    close_block

.irp name, widen_runs, widen_words, widen_word, close_block
.purgem \name
.endr
