@ The arithmetic of the inner loops, with the DSP extension.
@
@ In both steps, r0 and r1 point one word before the patches and the weights of step 0. The last
@ step of a loop gets `!` for `advance`, and moves them on. Loads stay together, where they take one
@ cycle each.

@ Two inputs of a wide panel, for four channels of two pixels.
@ r2, r3: the pixels' inputs.  r4, r5: weights.  r6-r9 and r10-r12, lr: the pixels' sums.
.macro pair_step paired, index, advance
    ldr     r2, [r0, #8 * \index + 4]
    ldr     r3, [r0, #8 * \index + 8]\advance
    ldr     r4, [r1, #8 * \index + 4]
    .if \paired
    ldr     r5, [r1, #8 * \index + 8]\advance
    smlad   r7, r4, r2, r7
    smlad   r11, r4, r3, r11
    smlad   r9, r5, r2, r9
    smlad   lr, r5, r3, lr
    sxtb16  r4, r4
    sxtb16  r5, r5
    smlad   r6, r4, r2, r6
    smlad   r10, r4, r3, r10
    smlad   r8, r5, r2, r8
    smlad   r12, r5, r3, r12
    .else
    sxtb16  r5, r4, ror #8
    sxtb16  r4, r4
    smlad   r6, r4, r2, r6
    smlad   r10, r4, r3, r10
    smlad   r7, r5, r2, r7
    smlad   r11, r5, r3, r11
    ldr     r4, [r1, #8 * \index + 8]\advance
    sxtb16  r5, r4, ror #8
    sxtb16  r4, r4
    smlad   r8, r4, r2, r8
    smlad   r12, r4, r3, r12
    smlad   r9, r5, r2, r9
    smlad   lr, r5, r3, lr
    .endif
.endm

@ Adds a word of weights times two inputs to the sums of two channels. Uses r12.
.macro multiply_word paired, even, odd, weights, inputs
    .if \paired
    smlad   \odd, \weights, \inputs, \odd
    .else
    sxtb16  r12, \weights, ror #8
    smlad   \odd, r12, \inputs, \odd
    .endif
    sxtb16  \weights, \weights
    smlad   \even, \weights, \inputs, \even
.endm

@ Four inputs of a patch of bytes, for four channels.
@ r2, r3: inputs.  r4, r5, r10, r11: weights.  r6-r9: sums.
.macro single_step paired, index, advance
    ldr     r3, [r0, #4 * \index + 4]\advance
    ldr     r4, [r1, #16 * \index + 4]
    ldr     r5, [r1, #16 * \index + 8]
    ldr     r10, [r1, #16 * \index + 12]
    ldr     r11, [r1, #16 * \index + 16]\advance
    sxtb16  r2, r3
    sxtb16  r3, r3, ror #8
    multiply_word \paired, r6, r7, r4, r2
    multiply_word \paired, r8, r9, r5, r2
    multiply_word \paired, r6, r7, r10, r3
    multiply_word \paired, r8, r9, r11, r3
.endm

@ x = (x * mantissa >> 32) + addend.
.macro scale_down x, mantissa, addend
    smmla   \x, \x, \mantissa, \addend
.endm

@ The same with the product rounded, and 1 less if x is negative. Uses r0.
.macro scale_rounded x, mantissa, addend
    add     r0, \addend, \x, asr #31
    smmlar  \x, \x, \mantissa, r0
.endm
