@ The maxima or the averages of a row of windows, in one or two vectors of channels. Maxima have lanes
@ of bytes, and averages lanes of halfwords.
@
@ r0  a cell       q0, q1  the results    q4      the cell's values
@ r1  the target   q2, q3  the bounds     q6, q7  a reciprocal, and its shift

@ Takes in a vector of the cell. `t` makes it heed the predicate.
.macro take result, at, t
    .ifnb \t
    vpst
    .endif
    .if {averages}
    vldrb\t\().s16 q4, [r0, #8 * \at]
    vadd.i16    \result, \result, q4
    .else
    vldrb\t\().u8 q4, [r0, #16 * \at]
    vmax.s8     \result, \result, q4
    .endif
.endm

.macro finish result, at, t
    .if {averages}
    vadd.i16    \result, \result, \result
    vqdmulh.s16 \result, \result, q6
    vrshl.s16   \result, \result, q7
    vmax.s16    \result, \result, q2
    vmin.s16    \result, \result, q3
    .else
    vmin.s8     \result, \result, q3
    .endif
    .ifnb \t
    vpst
    .endif
    .if {averages}
    vstrb\t\().16 \result, [r1, #8 * \at]
    .else
    vstrb\t\().8 \result, [r1, #16 * \at]
    .endif
.endm

.macro start result, at, t
    .if {averages}
    vmov.i16    \result, #0
    .else
    vmov        \result, q2
    .endif
.endm

.macro each_vector operation
    .if {vectors} == 2
    \operation  q0, 0
    \operation  q1, 1
    .else
    \operation  q0, 0, t
    .endif
.endm

    .if {averages}
    vdup.16     q2, r0
    vdup.16     q3, {left}
    vctp.16     {spare}
    vdup.16     q6, {divider}
    asr         {spare}, {divider}, #16
    vdup.16     q7, {spare}
    .else
    vdup.8      q2, r0
    vdup.8      q3, {left}
    vctp.8      {spare}
    .endif

2:  each_vector start
    mov         r0, {first}
    ldr         {left}, [{windows}, #{rows}]
3:  dls         lr, {columns}
4:  each_vector take
    add         r0, {column_step}
    le          lr, 4b
    add         r0, {row_skip}
    subs        {left}, #1
    bne         3b

    each_vector finish
    ldrd        {left}, {spare}, [{windows}, #{step}]
    add         {first}, {left}
    add         r1, {spare}
    subs        {count}, #1
    bne         2b

.irp name, take, finish, start, each_vector
.purgem \name
.endr
