@ Places the runs of a pair of pixels, each of one quad or more. A word's low byte is its first pixel's.
@ That pixel may be placed `alone`, or may have been `placed` already.

.macro input word, index, at
    .if {placed}
    ldrsb   \word, [{to}, #4 * \index]
    .elseif \at
    ldrsb   \word, [{first}, #\at]
    .else
    ldrsb   \word, [{first}], #4
    .endif
    .if !{alone}
    .if \at
    ldrsb   {spare}, [{second}, #\at]
    .else
    ldrsb   {spare}, [{second}], #4
    .endif
    add     \word, \word, {spare}, lsl #16
    .endif
.endm

.macro quad
    input   r3, 1, 2
    input   r4, 2, 1
    input   r5, 3, 3
    input   r2, 0, 0
    stm     {to}!, {{r2-r5}}
.endm

    @ The loop takes two quads, and is entered in its middle for an odd one.
2:  lsrs    {count}, {length}, #3
    bcc     3f
    adds    {count}, #1
    b       4f
3:  quad
4:  quad
    subs    {count}, #1
    bne     3b
    add     {first}, {from_gap}
    add     {second}, {from_gap}
    add     {to}, {to_gap}
    subs    {rows}, #1
    bne     2b

.purgem quad
.purgem input
