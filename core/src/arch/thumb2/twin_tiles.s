@ r4 channels of the tiles at r1, eight at a time, times the r2 bytes at r0. The outputs go to r3.
@
@ r0      the patch, less 1                 r3      an input      r6-r9        the first tile's sums
@ r1, r2  each tile's weights, less 2       r4, r5  weights       r10-r12, lr  the second's
@
@ The last loads of the loop move the pointers on, which is why they lag. On the stack are the
@ first r0, the depth, the output, the channels left, and the last r0.

.macro two_channels even, odd, weights, at, advance
    .if {paired}
    ldrsh   r5, [\weights, #2 + \at]
    .else
    ldrsb   r5, [\weights, #3 + \at]
    .endif
    ldrsb   r4, [\weights, #2 + \at]\advance
    mla     \odd, r5, r3, \odd
    mla     \even, r4, r3, \even
.endm

.macro one_input index, input, advance
    .set .Lweights, 16 * \index + 8 * (\input & 1) + (\input & 2)
    ldrsb   r3, [r0, #1 + 4 * \index + \input]\advance
    two_channels r6, r7, r1, .Lweights
    two_channels r8, r9, r1, (.Lweights + 4), \advance
    two_channels r10, r11, r2, .Lweights
    two_channels r12, lr, r2, (.Lweights + 4), \advance
.endm

.macro quad index, advance
    one_input \index, 0
    one_input \index, 1
    one_input \index, 2
    one_input \index, 3, \advance
.endm

@ `end` is 2 bytes before the end of the tile's weights, and r3 is the tile's output.
.macro output end, channel, x
    .set .Lscales, 2 + 16 * !{rectified}
    ldr     r4, [\end, #.Lscales + 8 * \channel]
    ldr     r5, [\end, #.Lscales + 8 * \channel + 4]
    .if {rectified}
    scale_down \x, r4, r5
    .else
    scale_rounded \x, r4, r5
    .endif
    ldrb    r4, [\end, #.Lscales + 32 + \channel]
    asr     \x, r4
    ssat    \x, #8, \x
    strb    \x, [r3], #1
.endm

.macro finish end, channel, even, odd
    .if {paired}
    sub     \odd, \even
    .endif
    .if !{rectified}
    ldr     r4, [\end, #2 + 4 * \channel]
    ldr     r5, [\end, #6 + 4 * \channel]
    add     \even, r4, \even, lsl #1
    .if {paired}
    add     \odd, r5, \odd, asr #7
    .else
    add     \odd, r5, \odd, lsl #1
    .endif
    .endif
    output  \end, \channel, \even
    output  \end, (\channel + 1), \odd
.endm

    subs    r0, #1
    adds    r5, r0, r2
    push    {{r0, r2-r7}}
4:  ldrd    r0, r3, [sp]
    add     r2, r1, r3, lsl #2
    adds    r2, #16 + {scales_bytes}
    .if {rectified}
    ldm     r1!, {{r6-r9}}
    ldm     r2!, {{r10-r12, lr}}
    .else
    .irp sum, r6, r7, r8, r9, r10, r11, r12, lr
    mov     \sum, #0
    .endr
    .endif
    ands    r3, #4                      @ An odd number of quads starts with the second.
    sub     r0, r0, r3
    mvn     r3, r3, lsl #2
    sub     r3, r3, #1
    add     r1, r3
    add     r2, r3
    bne     3f
2:  quad    0
3:  quad    1, !
    ldr     r3, [sp, #16]
    cmp     r0, r3
    bne     2b

    ldr     r3, [sp, #8]
    finish  r1, 0, r6, r7
    finish  r1, 2, r8, r9
    finish  r2, 0, r10, r11
    finish  r2, 2, r12, lr
    add     r1, r2, #.Lscales + {scales_bytes}
    ldr     r4, [sp, #12]
    subs    r4, #8
    strd    r3, r4, [sp, #8]
    bne     4b
    add     sp, #20
    pop     {{r6, r7}}

.irp name, two_channels, one_input, quad, output, finish
.purgem \name
.endr
