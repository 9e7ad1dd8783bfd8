@ Widens a block into a wide panel: two patches at a time, and alone one whose partner is in another
@ block. r2 starts as 1 if the first is such a one. r3 to r5 start as the three words on the stack:
@ the rows, and the hops of r0 and r1 from the end of a patch to the next patch and the next pair.
@
@ r0  the source    r2      bytes left in the run    r8       a run's length     r11  the pixels' step
@ r1  the panel     r3      runs left                r9, r10  gaps after a run   r12  patches left
@                   r4, r5  words                    lr       spare

@ The loop takes two words, and is entered in its middle for an odd one.
.macro widen_runs paired
2:  mov     r2, r8
    lsls    r4, r2, #29
    bpl     3f
    subs    r1, #16
    b       4f
3:  .irp at, 0, 16
    .if \at
4:
    .endif
    .if \paired
    ldr     r5, [r0, r11]
    .endif
    ldr     r4, [r0], #4
    widen_word r4, lr, r1, \at
    .if \paired
    widen_word r5, lr, r1, (\at + 4)
    .endif
    .endr
    adds    r1, #32
    subs    r2, #8
    bgt     3b
    add     r0, r9
    add     r1, r10
    subs    r3, #1
    bne     2b
    ldm     sp, {{r3-r5}}
    add     r0, r4
    add     r1, r5
.endm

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

.purgem widen_runs
