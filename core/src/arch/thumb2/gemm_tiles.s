@ Every tile of a fused matrix, for one or two pixels at a time. r0-r5 and r8-r12 hold a `Frame`.
@
@ r0       the patches, and then the output        r6-r9        the first pixel's sums
@ r1       the filters                             r10-r12, lr  the second pixel's
@ r2-r5    operands                                sp           the frame
@
@ That is every register. So the loop over the depth has no counter: it is unrolled, entered in the
@ middle, and left at an address that the frame gives. With one pixel, lr holds that address.

@ Does `operation` to a channel of each pixel.
.macro each operation, first, second, operands:vararg
    \operation \first, \operands
    .if {pixels} == 2
    \operation \second, \operands
    .endif
.endm

.macro step index, advance
    .if {pixels} == 2
    pair_step {paired}, \index, \advance
    .else
    single_step {paired}, \index, \advance
    .endif
.endm

.macro scale x, mantissa, addend
    .if {rectified}
    scale_down \x, \mantissa, \addend
    .elseif {shifted}
    lsrs    r0, \x, \mantissa           @ Carries if the whole part is odd.
    adc     \x, \x, \addend
    .else
    scale_rounded \x, \mantissa, \addend
    .endif
.endm

@ Loads r2-r5 from the filters.
.macro load_four at
    ldr     r2, [r1, #\at]
    ldr     r3, [r1, #\at + 4]
    ldr     r4, [r1, #\at + 8]
    ldr     r5, [r1, #\at + 12]
.endm

@ Paired, leaves 256 times the odd channel's sum in `both`. A signed tile then doubles and biases
@ the two sums.
.macro separate even, both, even_bias, odd_bias
    .if {paired}
    sub     \both, \even
    .endif
    .if !{rectified}
    add     \even, \even_bias, \even, lsl #1
    .if {paired}
    add     \both, \odd_bias, \both, asr #7
    .else
    add     \both, \odd_bias, \both, lsl #1
    .endif
    .endif
.endm

.macro narrow x, shift
    asr     \x, \shift
    ssat    \x, #8, \x
.endm

@ Starts a sum: at its bias, which follows the last tile's scales, or at zero.
.macro start sum, channel
    .if {rectified}
    ldr     \sum, [r1, #4 + {scales_bytes} + 4 * \channel]
    .else
    mov     \sum, #0
    .endif
.endm

    push    {{r6, r7}}
    adr     r6, 2f
    adr     r7, 3f
    subs    r7, r6
    mla     r2, r2, r7, r6              @ From a number of steps to an address.
    .if {pixels} == 2
    push    {{r0-r5, r8-r12}}
    mov     r2, r11
    b       7f
    .else
    push    {{r0-r5}}
    mov     r1, r8
    mov     lr, r3
    b       6f
    .endif

    .balign 4                           @ `adr` is only right in code that is aligned as assembled.
2:  step 0
3:  .set .Lindex, 1
    .rept {unroll} - 2
    step .Lindex
    .set .Lindex, .Lindex + 1
    .endr
    step .Lindex, !
    .if {pixels} == 2
    ldr     r2, [sp, #{end}]
    cmp     r0, r2
    .else
    cmp     r0, lr
    .endif
    bne     2b

    @ r1 is at the tile's last weights.
    .if {rectified}
    .set .Lscales, 4
    .else
    .set .Lscales, 20
    load_four 4
    .endif
    separate r6, r7, r2, r3
    separate r8, r9, r4, r5
    .if {pixels} == 2
    separate r10, r11, r2, r3
    separate r12, lr, r4, r5
    .endif
    load_four .Lscales
    each scale, r6, r10, r2, r3
    each scale, r7, r11, r4, r5
    load_four (.Lscales + 16)
    each scale, r8, r12, r2, r3
    each scale, r9, lr, r4, r5
    ldr     r2, [r1, #.Lscales + 32]
    ldr     r0, [sp, #{output}]
    ldr     r3, [sp, #{last}]
    .if {pixels} == 2
    ldr     r4, [sp, #{step}]
    add     r4, r0
    .endif
    each narrow, r6, r10, r2            @ A shift heeds only its register's lowest byte.
    lsrs    r2, #8
    each narrow, r7, r11, r2
    lsrs    r2, #8
    each narrow, r8, r12, r2
    lsrs    r2, #8
    each narrow, r9, lr, r2

    @ The second pixel goes first, so that the first overwrites it if it is not a real one.
    .if {pixels} == 2
    strb    r10, [r4]
    strb    r11, [r4, #1]
    strb    r12, [r4, #2]
    strb    lr, [r4, #3]
    .endif
    strb    r7, [r0, #1]
    strb    r8, [r0, #2]
    strb    r9, [r0, #3]
    strb    r6, [r0], #4
    cmp     r0, r3
    bhi     5f

4:  @ The next tile, whose output is at r0.
    str     r0, [sp, #{output}]
6:  ldr     r0, [sp, #{patches}]
    ldr     r2, [sp, #{hop}]
    ldr     r3, [sp, #{entry}]
    each start, r6, r10, 0
    each start, r7, r11, 1
    each start, r8, r12, 2
    each start, r9, lr, 3
    add     r1, r2
    mov     pc, r3

5:  @ Fewer than four channels are left. If there are any, one more tile ends with them.
    subs    r2, r0, #4
    mov     r0, r3
    cmp     r2, r3
    bne     4b

    .if {pixels} == 2
    @ The next pixels.
    ldr     r2, [sp, #{left}]
    ldr     r4, [sp, #{step}]
    ldr     r5, [sp, #{patch_bytes}]
    ldr     r6, [sp, #{patches}]
    ldr     r7, [sp, #{end}]
    add     r3, r3, r4, lsl #1
    add     r6, r5
    add     r7, r5
    subs    r2, #2
    str     r2, [sp, #{left}]
    str     r3, [sp, #{last}]
    str     r6, [sp, #{patches}]
    str     r7, [sp, #{end}]
    ble     8f
7:  ldr     r0, [sp, #{last}]
    ldr     r3, [sp, #{span}]
    ldr     r1, [sp, #{filters}]
    subs    r0, r3
    subs    r2, #1
    bne     4b
    str     r2, [sp, #{step}]           @ A lone pixel's partner is stored in its place.
    b       4b
    .endif

8:  add     sp, #{frame_bytes}
    pop     {{r6, r7}}

.irp name, each, step, scale, load_four, separate, narrow, start
.purgem \name
.endr
