@ The maxima of a row of windows, in one or two vectors of channels.
@
@ q0, q1  the maxima    q2, q3  the bounds    q4, q5  a cell    left  rows still to do

    vdup.8      q2, {cell}
    vdup.8      q3, {left}
    vctp.8      {spare}
2:  vmov        q0, q2
    .if {vectors} == 2
    vmov        q1, q2
    .endif
    mov         {cell}, {first}
    ldr         {left}, [{windows}, #{rows}]
3:  dls         lr, {columns}
4:  .if {vectors} == 2
    vldrb.u8    q4, [{cell}]
    vmax.s8     q0, q0, q4
    vldrb.u8    q5, [{cell}, #16]
    vmax.s8     q1, q1, q5
    .else
    vpst
    vldrbt.u8   q4, [{cell}]
    vmax.s8     q0, q0, q4
    .endif
    add         {cell}, {column_step}
    le          lr, 4b
    add         {cell}, {row_skip}
    subs        {left}, #1
    bne         3b

    vmin.s8     q0, q0, q3
    .if {vectors} == 2
    vstrb.8     q0, [{target}]
    vmin.s8     q1, q1, q3
    vstrb.8     q1, [{target}, #16]
    .else
    vpst
    vstrbt.8    q0, [{target}]
    .endif
    ldrd        {left}, {spare}, [{windows}, #{step}]
    add         {first}, {left}
    add         {target}, {spare}
    subs        {count}, #1
    bne         2b
