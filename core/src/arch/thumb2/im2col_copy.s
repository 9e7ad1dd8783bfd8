@ Copies a block. A run's pieces may overlap.
@
@ r9  runs left    lr  a place in the run    r2, r3, r11  values

.macro start_runs
2:  mov     r9, r5
3:
.endm

.macro end_runs
    add     r0, r8
    add     r1, r12
    subs    r9, #1
    bne     3b
    add     r0, r7
    add     r1, r10
    subs    r4, #1
    bne     2b
.endm

    open_block 0
    order_block {size}
    subs    r6, #4
    bmi     5f
    beq     10f

    @ The first word, and then the rest from the end backwards.
    start_runs
    ldr     r2, [r0]
    ldr     r3, [r0, r6]
    str     r3, [r1, r6]
    str     r2, [r1]
    subs    lr, r6, #4
    ble     6f
4:  ldr     r2, [r0, lr]
    str     r2, [r1, lr]
    subs    lr, #4
    bgt     4b
6:  end_runs
    b       7f

    @ One word.
10: start_runs
    ldr     r2, [r0]
    str     r2, [r1]
    end_runs
    b       7f

    @ One byte.
11: start_runs
    ldrb    r2, [r0]
    strb    r2, [r1]
    end_runs
    b       7f

    @ Two or three: the first two, and the last.
5:  adds    r6, #3
    beq     11b
    start_runs
    ldrb    r2, [r0]
    ldrb    r3, [r0, #1]
    ldrb    r11, [r0, r6]
    strb    r11, [r1, r6]
    strb    r2, [r1]
    strb    r3, [r1, #1]
    end_runs
7:  close_block

.irp name, start_runs, end_runs, close_block
.purgem \name
.endr
