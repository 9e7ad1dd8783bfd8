@ Checks the `Im2colBlock` at r0 as `fits` does, in a third of the time. r1 and r2 are the source and
@ its length, and r3 and lr the panel and the elements that it has room for. If `paired`, a patch has
@ room only together with its partner. A block that does not fit leaves at the label 9.
@
@ r0  the source    r4  pixels    r6  length        r8  row step    r10  depth     r12  pitch
@ r1  the panel     r5  rows      r7  pixel step    r9  patch       r11  offset
.macro open_block paired
    push    {{r1, r3, r6, r7}}
    ldm     r0, {{r4-r12}}
    adds    r0, r9, r4
    .if \paired
    it      cc
    addscc  r0, #1
    bic     r0, #1
    .endif
    bcs     9f
    umull   r0, r1, r0, r10
    expect_within lr

    adds    r0, r6, r11
    bcs     9f
    subs    r3, r5, #1
    bcc     9f
    umlal   r0, r1, r3, r12
    expect_within r10

    movs    r0, r6
    beq     9f
    umlal   r0, r1, r3, r8
    subs    r3, r4, #1
    bcc     9f
    cmp     r1, #0
    it      eq
    umlaleq r0, r1, r3, r7
    expect_within r2
    ldrd    r0, r1, [sp]
.endm

@ Leaves unless the 64 bits of r0 and r1 are at most `limit`.
.macro expect_within limit
    cmp     r1, #0
    it      eq
    cmpeq   r0, \limit
    bhi     9f
.endm

@ Readies two loops for a copy of elements of `size` bytes, with the longer inside. r1 moves to the
@ first run, and all distances become bytes.
@
@ r5  the inner count    r8, r12  its steps in the source and the panel
@ r4  the outer count    r7, r10  what it adds after the inner loop
.macro order_block size
    mla     r9, r9, r10, r11
    .if \size > 1
    movs    r2, #\size
    .irp distance, r6, r7, r8, r9, r10, r12
    mul     \distance, \distance, r2
    .endr
    .endif
    add     r1, r9
    cmp     r4, r5
    bls     8f
    exchange r4, r5
    exchange r7, r8
    exchange r10, r12
8:  mls     r7, r5, r8, r7
    mls     r10, r5, r12, r10
.endm

.macro exchange first, second
    mov     r2, \first
    mov     \first, \second
    mov     \second, r2
.endm

@ r0 says whether the block fitted.
.macro close_block
    movs    r0, #1
    b       8f
9:  movs    r0, #0
8:  pop     {{r1, r3, r6, r7}}
    .irp name, open_block, expect_within, order_block, exchange
    .purgem \name
    .endr
.endm
