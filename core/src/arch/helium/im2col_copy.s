@ Copies a block. Both loops move their pointers by whole vectors.

.macro each_run
    add         r0, r8
    add         r1, r12
    subs        r9, #1
.endm

.macro each_turn
    add         r0, r7
    add         r1, r10
    subs        r4, #1
.endm

    open_block 0
    order_block {size}
    add         r2, r6, #15
    bic         r2, #15
    sub         r8, r2
    sub         r12, r2

    @ A run of up to twelve whole vectors takes as many of these pairs, and no count.
    cmp         r2, r6
    bne         5f
    rsbs        r2, #16 * 12
    blo         5f
    adr.w       r3, 4f
    add         r3, r3, r2, lsr #1
2:  mov         r9, r5
    mov         pc, r3
    .p2align    2
4:  .rept 12
    vldrb.u8    q0, [r0], #16
    vstrb.8     q0, [r1], #16
    .endr
    each_run
    it          ne
    movne       pc, r3
    each_turn
    bne         2b
    b           7f

    @ Any other is predicated to its length.
5:  mov         r9, r5
3:  dlstp.8     lr, r6
4:  vldrb.u8    q0, [r0], #16
    vstrb.8     q0, [r1], #16
    letp        lr, 4b
    each_run
    bne         3b
    each_turn
    bne         5b
7:  close_block

.irp name, each_run, each_turn, close_block
.purgem \name
.endr
