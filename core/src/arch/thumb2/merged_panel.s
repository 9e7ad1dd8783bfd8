@ Merges the runs of two pixels, each of one quad or more. A word's low byte is its first pixel's.

2:  mov     {count}, {length}
3:  .irp input, 0, 1
    .if {placed}
    ldrsb   {a}, [{to}]
    ldrsb   {b}, [{to}, #4]
    .else
    ldrsb   {b}, [{first}, #2]
    ldrsb   {a}, [{first}], #1 + 2 * \input
    .endif
    ldrsb   {spare}, [{second}, #2]
    add     {b}, {b}, {spare}, lsl #16
    ldrsb   {spare}, [{second}], #1 + 2 * \input
    add     {a}, {a}, {spare}, lsl #16
    strd    {a}, {b}, [{to}], #8
    .endr
    subs    {count}, #4
    bne     3b
    add     {first}, {from_gap}
    add     {second}, {from_gap}
    add     {to}, {to_gap}
    subs    {rows}, #1
    bne     2b
