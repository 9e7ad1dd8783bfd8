@ Copies some runs of `length` bytes. A run's pieces may overlap.

    subs    {length}, #4
    bmi     5f

    @ The first word, and then the rest from the end backwards.
2:  ldr     {a}, [{from}]
    ldr     {b}, [{from}, {length}]
    subs    {at}, {length}, #4
    str     {a}, [{to}]
    str     {b}, [{to}, {length}]
    ble     4f
3:  ldr     {a}, [{from}, {at}]
    str     {a}, [{to}, {at}]
    subs    {at}, #4
    bgt     3b
4:  add     {from}, {from_step}
    add     {to}, {to_step}
    subs    {runs}, #1
    bne     2b
    b       7f

    @ Up to three bytes: the first, the middle and the last.
5:  add     {length}, #3
    lsr     {at}, {length}, #1
6:  ldrb    {a}, [{from}]
    ldrb    {b}, [{from}, {at}]
    ldrb    {c}, [{from}, {length}]
    strb    {b}, [{to}, {at}]
    strb    {c}, [{to}, {length}]
    strb    {a}, [{to}]
    add     {from}, {from_step}
    add     {to}, {to_step}
    subs    {runs}, #1
    bne     6b
7:
