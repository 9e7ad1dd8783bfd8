@ The innermost loop of gemm_pairs.s, with the DSP extension. Loads stay together, where they take
@ one cycle each.

@ Splits a word of weights into the even channel's two, in place, and the odd one's, in lr.
.macro unpack weights
    sxtb16  lr, \weights, ror #8
    sxtb16  \weights, \weights
.endm

.macro accumulate even, odd, weights, inputs
    smlad   \even, \weights, \inputs, \even
    smlad   \odd, lr, \inputs, \odd
.endm

@ Four inputs of each pixel.
.macro step
    .if {pixels} == 1
    ldr     r5, [r0], #4
    ldr     r9, [r1], #4
    ldr     r7, [r0], #4
    ldr     r11, [r1], #4
    unpack  r9
    accumulate r2, r4, r9, r5
    unpack  r11
    accumulate r2, r4, r11, r7
    .else
    .rept 2
    ldr     r7, [r0, r3]
    .if {pixels} == 3
    ldr     r9, [r0, r3, lsl #1]
    .endif
    ldr     r5, [r0], #4
    ldr     r11, [r1], #4
    unpack  r11
    accumulate r2, r4, r11, r5
    accumulate r6, r8, r11, r7
    .if {pixels} == 3
    accumulate r10, r12, r11, r9
    .endif
    .endr
    .endif
.endm

@ Turns the frame's `entry`, in r11, from a number of steps into an address.
.macro find_entry
    adr.w   r2, 3f
    mov.w   r12, #(4f - 3f) / {unroll}
    mla     r11, r11, r12, r2
.endm

.macro multiply_pair
    ldr     lr, [sp, #{entry}]
    ldr     r0, [sp]
    mov     pc, lr
    .balign 4                           @ `adr` is only right in code that is aligned as assembled.
3:  .rept {unroll}
    step
    .endr
4:  ldr     r5, [sp, #{end}]
    cmp     r0, r5
    bne     3b
    .irp name, unpack, accumulate, step
    .purgem \name
    .endr
.endm
