@ Makes the sums of six neighbouring pixels of a channel, and stores them at r4. r0 points to the
@ `Plan`, and r3 is the bias.
@
@ r0  the triples left in the strip      r3-r5   a triple's weights      r8-r12, lr  the sums
@ r1  the cell                           r6, r7  operands
@ r2  the weights                        sp      the plan's `taps`, of which the strips count down

@ Adds a product of the cell to a sum, if there is one. The cell is kept if any `later` sum needs it.
.macro term sum, weight, later
    .ifnb \sum
    .ifnb \later
    movs    r7, r6
    muls    r7, \weight
    add     \sum, r7
    .else
    muls    r6, \weight
    add     \sum, r6
    .endif
    .endif
.endm

@ Loads a cell, and adds it to the sums whose last, middle and first tap it is.
.macro pass cell, ended, middle, started
    ldrb    r6, [r1, #2 * \cell]
    sxtb    r6, r6
    term    \ended, r5, \middle\started
    term    \middle, r4, \started
    term    \started, r3
.endm

.macro stride_1
    pass    0,    ,    , r8
    pass    1,    , r8,  r9
    pass    2, r8,  r9,  r10
    pass    3, r9,  r10, r11
    pass    4, r10, r11, r12
    pass    5, r11, r12, lr
    pass    6, r12, lr
    pass    7, lr
.endm

.macro stride_2
    pass    0,    ,    , r8
    pass    1,    , r8
    pass    2, r8,     , r9
    pass    3,    , r9
    pass    4, r9,     , r10
    pass    5,    , r10
    pass    6, r10,    , r11
    pass    7,    , r11
    pass    8, r11,    , r12
    pass    9,    , r12
    pass   10, r12,    , lr
    pass   11,    , lr
    pass   12, lr
.endm

.macro window stride
2:  ldr     r0, [sp, #4]
3:  ldrb    r3, [r2]
    ldrb    r4, [r2, #1]
    ldrb    r5, [r2, #3]
    sxtb    r3, r3
    sxtb    r4, r4
    sxtb    r5, r5
    stride_\stride
    ldr     r6, [sp, #8]
    adds    r1, r6
    adds    r2, #4
    subs    r0, #1
    bne     3b
    ldr     r6, [sp, #12]
    adds    r1, r6
    ldr     r6, [sp]
    subs    r6, #1
    str     r6, [sp]
    bne     2b
.endm

    push    {{r4, r6, r7}}
    .irp sum, r8, r9, r10, r11, r12, lr
    mov     \sum, r3
    .endr
    ldr     r3, [r0, #{stride}]
    adds    r0, #{taps}
    ldm     r0!, {{r4-r7}}
    push    {{r4-r7}}
    cmp     r3, #1
    beq     4f
    window  2
    b       5f
4:  window  1
5:  add     sp, #16
    pop     {{r7}}
    mov     r0, r8
    mov     r1, r9
    mov     r2, r10
    mov     r3, r11
    mov     r4, r12
    mov     r5, lr
    stm     r7!, {{r0-r5}}
    pop     {{r6, r7}}

.irp name, term, pass, stride_1, stride_2, window
.purgem \name
.endr
