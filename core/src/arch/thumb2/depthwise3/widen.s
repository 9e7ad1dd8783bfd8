@ Copies four channels of some pixels to their planes. r1 points to the pixels' `Strided2d`, and r3
@ is the cells in a plane.
@
@ r0     the pixel                r6-r8  values       r11  from a row's end to the next, in pixels
@ r1     pixels left in the row   r9     rows left    r12  the same in cells
@ r2-r5  a cell of each plane     r10    pixel step   lr   columns
@
@ Pixels go in pairs, to make whole words. A row's first and last may have to go alone.

.macro alone
    ldr     r6, [r0]
    add     r0, r10
    lsr     r8, r6, #16
    widen   strh, 2, r6, r2, r3
    widen   strh, 2, r8, r4, r5
.endm

.macro pair
    ldr     r6, [r0]
    ldr     r7, [r0, r10]
    add     r0, r0, r10, lsl #1
    regroup
    widen   str, 4, r6, r2, r3
    widen   str, 4, r8, r4, r5
.endm

    push    {{r4-r11}}
    ldrd    r9, lr, [r1]
    ldrd    r11, r10, [r1, #8]
    mls     r11, lr, r10, r11
    add     r4, r2, r3, lsl #2
    add     r5, r4, r3, lsl #1
    add     r3, r2, r3, lsl #1

2:  mov     r1, lr
    lsls    r6, r2, #30
    bpl     3f
    alone
    subs    r1, #1
3:  subs    r1, #4
    bmi     5f
    .p2align 2
4:  pair
    pair
    subs    r1, #4
    bpl     4b
5:  lsls    r1, #31                     @ Carries if a pair is left, and is negative if a pixel is.
    bcc     7f
    pair
7:  bpl     6f
    alone
6:  add     r0, r11
    .irp cell, r2, r3, r4, r5
    add     \cell, r12
    .endr
    subs    r9, #1
    bne     2b
    pop     {{r4-r11}}

.purgem alone
.purgem pair
