@ The steps of requantisation that GEMM and depthwise share.

@ r0 = r0 * m >> 32, from four products of halves. r4 points to `m`, which is unsigned and at least
@ 2^30. If `rounded`, the product is rounded, and is 1 less if it is negative. Uses r1 to r3.
.macro high_word rounded
    ldrh    r1, [r4]
    uxth    r2, r0
    asrs    r0, #16
    movs    r3, r2
    muls    r3, r1
    lsrs    r3, #16
    muls    r1, r0
    adds    r1, r3
    ldrh    r3, [r4, #2]
    muls    r2, r3
    muls    r0, r3
    .if \rounded
    asrs    r3, r0, #31
    adds    r0, r3
    .endif
    uxth    r3, r1
    adds    r2, r3
    asrs    r1, #16
    adds    r0, r1
    lsrs    r2, #16                     @ Carries bit 31 of the product.
    .if \rounded
    adcs    r0, r2
    .else
    adds    r0, r2
    .endif
.endm

@ r1 = r0, held between the two words that are `at` bytes after `base`.
.macro clamp base, at
    ldr     r1, [\base, #\at]
    cmp     r0, r1
    ble     19f
    ldr     r1, [\base, #\at + 4]
    cmp     r0, r1
    bge     19f
    movs    r1, r0
19:
.endm
