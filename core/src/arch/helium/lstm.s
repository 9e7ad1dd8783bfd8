@ The arithmetic of `portable::lstm`, in lanes of 32 bits.
@
@ r0  the scales    r1, r2  the sums    r3  the cell states    r4  the hidden vector
@ r5  the table     r8  its second entry    r9  the quads, then 1
@ q0-q2  values     q3-q5  spare    q6  the gates' factor    q7  the last position of a sigmoid

@ A gate's two sums, as an argument of the table.
.macro gate x, index
    vldrh.u32       \x, [r1, #8 * \index]
    vldrh.u32       q3, [r2, #8 * \index]
    vqadd.s16       \x, \x, q3
    vmullb.s16      \x, \x, q6
.endm

@ q4 = the table at |x| / 2^bits, times 2^bits. Its last interval ends on the saturated result.
.macro interpolate x, bits
    vabs.s32        q3, \x
    .if \bits == 9
    vmin.u32        q3, q3, q7
    .else
    vshr.u32        q4, q7, #1
    vmin.u32        q3, q3, q4
    .endif
    vshr.u32        q2, q3, #\bits
    vldrh.u32       q4, [r5, q2, uxtw #1]
    vldrh.u32       q5, [r8, q2, uxtw #1]
    vshl.i32        q2, q2, #\bits
    vsub.i32        q3, q3, q2
    vsub.i32        q5, q5, q4
    vmul.i32        q5, q5, q3
    vshl.i32        q4, q4, #\bits
    vadd.i32        q4, q4, q5
.endm

.macro sigmoid x
    interpolate     \x, 9
    vcmp.s32        lt, \x, zr
    vrshr.u32       \x, q4, #10
    vmov.i32        q3, #1 << 15
    vpst
    vsubt.i32       \x, q3, \x
.endm

.macro tanh x
    interpolate     \x, 8
    vcmp.s32        lt, \x, zr
    vrshr.u32       q4, q4, #8
    vmov.i32        q3, #1 << 15
    vsub.i32        \x, q4, q3
    vpst
    vnegt.s32       \x, \x
.endm

@ Applies the `ProductScale` at this offset.
.macro scale x, at
    ldr             r10, [r0, #\at]
    ldr             r11, [r0, #\at + 8]
    rsb             r11, r11, #0
    vqrdmulh.s32    \x, \x, r10
    vqdmlah.s32     \x, \x, r9      @ One less if negative, so that ties go away from zero.
    vrshl.s32       \x, r11
.endm

.macro within x, at
    ldrd            r10, r11, [r0, #\at]
    vdup.32         q3, r10
    vmax.s32        \x, \x, q3
    vdup.32         q3, r11
    vmin.s32        \x, \x, q3
.endm

    ldr             r10, [r0, #{gate_factor}]
    vdup.32         q6, r10
    mov             r10, #255 << 9
    sub             r10, #1
    vdup.32         q7, r10
    wls             lr, r9, 3f
    mov             r9, #1

2:  gate            q0, 0
    sigmoid         q0
    gate            q1, 3
    tanh            q1
    vmul.i32        q0, q0, q1
    scale           q0, {to_cell}
    vqmovnb.s32     q0, q0
    vmovlb.s16      q0, q0

    gate            q1, 2
    sigmoid         q1
    vldrh.s32       q3, [r3]
    vmul.i32        q1, q1, q3
    vrshr.s32       q1, q1, #1
    vqdmlah.s32     q1, q1, r9
    vrshr.s32       q1, q1, #14
    vadd.i32        q0, q0, q1
    within          q0, {cell_bounds}
    vstrh.32        q0, [r3], #8

    ldrd            r10, r11, [r0, #{from_cell}]
    ldr             r12, [r0, #{from_cell} + 8]
    rsb             r12, r12, #0
    vmul.i32        q0, q0, r10
    vadd.i32        q0, q0, r11
    vshl.s32        q0, r12
    tanh            q0
    gate            q1, 1
    sigmoid         q1
    vmul.i32        q0, q0, q1
    scale           q0, {to_hidden}
    ldr             r10, [r0, #{zero_point}]
    vadd.i32        q0, q0, r10
    within          q0, {hidden_bounds}
    vstrh.32        q0, [r4], #8
    adds            r1, #32
    adds            r2, #32
    le              lr, 2b
3:
.irp name, gate, interpolate, sigmoid, tanh, scale, within
.purgem \name
.endr
