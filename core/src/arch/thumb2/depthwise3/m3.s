@ The macros of dsp.s, with the same registers, for cores without the DSP extension.

.macro regroup
    lsr     r8, r6, #16
    bfi     r6, r7, #16, #16
    lsr     r7, #16
    bfi     r8, r7, #16, #16
.endm

@ Only the low byte of a cell is read here, so the high one may hold anything.
.macro widen store, size, word, even, odd
    \store  \word, [\even], #\size
    lsr     \word, #8
    \store  \word, [\odd], #\size
.endm

@ r6 to r8: the weights of the triple.
.macro load_triple
    ldrsb   r7, [r11, #1]
    ldrsb   r8, [r11, #3]
    ldrsb   r6, [r11], #4
.endm

@ Loads a cell, and adds it to the sums whose last, middle and first tap it is.
.macro pass cell, ended, middle, started, from, advance
    ldrsb   r9, [r10, #2 * \cell]\advance
    .ifnb \ended
    mla     \ended, r9, r8, \ended
    .endif
    .ifnb \middle
    mla     \middle, r9, r7, \middle
    .endif
    .ifnb \started
    mla     \started, r9, r6, \from
    .endif
.endm

.macro stride_1 advance, a=r0, b=r1, c=r2, d=r3, e=r4
    load_triple
    pass    0,   ,   , r0, \a
    pass    1,   , r0, r1, \b
    pass    2, r0, r1, r2, \c
    pass    3, r1, r2, r3, \d
    pass    4, r2, r3, r4, \e
    pass    5, r3, r4, r5, r5
    pass    7, r5
    pass    6, r4, r5, advance=\advance
.endm

.macro stride_2
    load_triple
    pass    0,   ,   , r0, r0
    pass    1,   , r0
    pass    2, r0,   , r1, r1
    pass    3,   , r1
    pass    4, r1,   , r2, r2
    pass    5,   , r2
    pass    6, r2,   , r3, r3
    pass    7,   , r3
    pass    8, r3,   , r4, r4
    pass    9,   , r4
    pass   10, r4,   , r5, r5
    pass   11,   , r5
    pass   12, r5
.endm

@ Uses r9.
.macro high_product x, truncated
    .if \truncated
    mov.w   r9, #0
    .else
    mov     r9, #1 << 31
    .endif
    smlal   r9, \x, \x, r6
.endm

@ One less than the shift.
.macro shifter shifter, exponent
    mvn     \shifter, \exponent
.endm

@ r11 is twice the zero point, and 1 to round.
.macro narrow x
    asr.w   \x, \x, r7
    add.w   \x, \x, r11
    ssat    \x, #8, \x, asr #1
.endm

.macro repeat condition
    ldr\condition pc, [sp, #12]
.endm
