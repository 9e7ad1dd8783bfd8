@ The maxima of r5 channels, four at a time from the last. r0 is the source, r1 the target, r2 and r3
@ the bounds, and r4 points to the cells' `Strided2d`.
@
@ r0      the cell                    r6, r7   columns and rows left      r12  the column step
@ r5      the first of four channels  r8-r11   maxima, in the top byte    lr   the row skip

.macro greater best, channel
    .if {thumb2}
    cmp     \best, r2, lsl #24 - 8 * \channel
    it      lt
    lsllt   \best, r2, #24 - 8 * \channel
    .else
    ldrb    r2, [r0, #\channel]
    lsls    r2, #24
    cmp     \best, r2
    bge     5f
    mov     \best, r2
5:
    .endif
.endm

.macro store best, channel
    .if {thumb2}
    asr     r2, \best, #24
    .else
    mov     r2, \best
    asrs    r2, #24
    .endif
    cmp     r2, r3
    ble     5f
    movs    r2, r3
5:  strb    r2, [r0, #\channel]
.endm

    push    {{r0-r2, r6, r7}}
    ldr     r0, [r4, #4]
    ldr     r1, [r4, #8]
    ldr     r2, [r4, #12]
    mov     r12, r2
    muls    r2, r0
    subs    r1, r2
    mov     lr, r1
2:  subs    r5, #4
    bpl     6f
    movs    r5, #0                      @ These overlap the four before.
6:  ldr     r0, [sp]
    ldr     r2, [sp, #8]
    ldr     r7, [r4]
    adds    r0, r5
    .irp best, r8, r9, r10, r11
    mov     \best, r2
    .endr
3:  ldr     r6, [r4, #4]
4:  .if {thumb2}
    ldr     r2, [r0]
    .endif
    greater r8, 0
    greater r9, 1
    greater r10, 2
    greater r11, 3
    add     r0, r12
    subs    r6, #1
    bne     4b
    add     r0, lr
    subs    r7, #1
    bne     3b
    ldr     r0, [sp, #4]
    adds    r0, r5
    store   r8, 0
    store   r9, 1
    store   r10, 2
    store   r11, 3
    cmp     r5, #0
    bne     2b
    add     sp, #12
    pop     {{r6, r7}}

.purgem greater
.purgem store
