@ The macros of dsp.s, with the same registers, for cores without the DSP extension.

@ Loads the weights of an even and an odd channel from the halfword `at` bytes after r1.
.macro load_weights paired, even, odd, at
    ldrsb   \even, [r1, #\at]
    .if \paired
    ldrsh   \odd, [r1, #\at]
    .else
    ldrsb   \odd, [r1, #\at + 1]
    .endif
.endm

.macro pair_step paired, index, advance
    .irp input, 0, 2
    ldrsb   r2, [r0, #8 * \index + 4 + \input]
    ldrsb   r3, [r0, #8 * \index + 8 + \input]
    load_weights \paired, r4, r5, (8 * \index + 4 + \input)
    mla     r6, r4, r2, r6
    mla     r7, r5, r2, r7
    mla     r10, r4, r3, r10
    mla     r11, r5, r3, r11
    load_weights \paired, r4, r5, (8 * \index + 8 + \input)
    mla     r8, r4, r2, r8
    mla     r9, r5, r2, r9
    mla     r12, r4, r3, r12
    mla     lr, r5, r3, lr
    .endr
    .ifnb \advance
    adds    r0, #8 * \index + 8
    adds    r1, #8 * \index + 8
    .endif
.endm

.macro single_step paired, index, advance
    .irp input, 0, 1, 2, 3
    .set .Lweights, 16 * \index + 4 + 8 * (\input & 1) + (\input & 2)
    ldrsb   r2, [r0, #4 * \index + 4 + \input]
    load_weights \paired, r4, r5, .Lweights
    load_weights \paired, r10, r11, (.Lweights + 4)
    mla     r6, r4, r2, r6
    mla     r7, r5, r2, r7
    mla     r8, r10, r2, r8
    mla     r9, r11, r2, r9
    .endr
    .ifnb \advance
    adds    r0, #4 * \index + 4
    adds    r1, #16 * \index + 16
    .endif
.endm

.macro scale_down x, mantissa, addend
    smull   r0, \x, \x, \mantissa
    add     \x, \addend
.endm

@ The mantissa is positive, so the product has the sign of x.
.macro scale_rounded x, mantissa, addend
    smull   r0, \x, \x, \mantissa
    add     \x, \x, \x, asr #31
    add     \x, \x, r0, lsr #31
    add     \x, \addend
.endm
