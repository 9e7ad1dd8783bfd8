@ Every tile of a matrix, for one or two pixels at a time. r0 points to a `Frame`, r1 and r2 are the
@ output's bounds, r3 is how far a tile's biases are before its scales, and r4 is `LIFT`.
@
@ r0  the patches      r2-r7   operands      r12  `LIFT`
@ r1  the filters      r8-r11  sums          sp   a copy of the frame, and then of r1 to r3
@
@ One pixel takes a whole tile at a time, and has a sum for each channel. Two pixels take half a
@ tile, and have a total and the second pixel's sum for each.

.set .Lbounds, {frame_bytes}
.set .Lbefore_scales, {frame_bytes} + 8

.macro product sum, weight, input
    muls    \weight, \input
    add     \sum, \weight
.endm

@ Adds a word of weights times the inputs r5 and r6 to the sums of two channels.
.macro single_word weights, even, odd
    sxtb    r4, \weights
    product \even, r4, r5
    .if {paired}
    sxth    r4, \weights
    product \odd, r4, r5
    asrs    \weights, #16
    sxtb    r4, \weights
    product \even, r4, r6
    product \odd, \weights, r6
    .else
    asrs    r4, \weights, #24
    product \odd, r4, r6
    rev16   \weights, \weights
    sxtb    r4, \weights
    product \odd, r4, r5
    asrs    \weights, #24
    product \even, \weights, r6
    .endif
.endm

@ Two inputs of one pixel, for four channels. r0 is the end of the patch, and r7 counts up to it.
.macro single_step
    ldrsb   r5, [r0, r7]
    adds    r7, #2
    ldrsb   r6, [r0, r7]
    ldm     r1!, {{r2, r3}}
    single_word r2, r8, r9
    single_word r3, r10, r11
.endm

.macro accumulate total, second, products, more
    adds    \products, \more
    add     \products, r12
    add     \total, \products
    lsrs    \products, #16
    add     \second, \products
.endm

@ Two inputs of two pixels, for the two channels whose weights are `at` bytes after r1.
.macro merged_step at
    ldm     r0!, {{r2, r3}}
    ldr     r4, [r1, #\at]
    sxtb    r5, r4                      @ r5 and r7: the even channel's weights.
    .if {paired}
    sxth    r6, r4                      @ r6 and r4: the odd one's.
    adds    r6, #128
    asrs    r6, #8
    asrs    r4, #16
    sxtb    r7, r4
    adds    r4, #128
    asrs    r4, #8
    .else
    rev16   r7, r4
    sxtb    r6, r7
    asrs    r7, #24
    asrs    r4, #24
    .endif
    muls    r5, r2
    muls    r6, r2
    muls    r7, r3
    muls    r4, r3
    accumulate r8, r9, r5, r7
    accumulate r10, r11, r6, r4
.endm

@ Points r4 to a channel's line, and loads its shift to r6 and its bias to r7. Before an even
@ channel, r1 is `past` bytes after the tile's weights.
.macro load_line channel, past
    .if \channel & 1 || ({pixels} == 1 && \channel)
    adds    r4, #8
    .else
    movs    r4, #16 * !{rectified} + 8 * \channel - \past
    adds    r4, r1
    .endif
    movs    r6, #{shifts} - 7 * \channel
    ldrb    r6, [r4, r6]
    ldr     r1, [sp, #.Lbefore_scales]
    .if \channel
    adds    r1, #4 * \channel
    .endif
    subs    r1, r4, r1
    .if {rectified} && \channel & 1
    ldr     r1, [r1]
    subs    r7, r1, r7
    .else
    ldr     r7, [r1]
    .endif
.endm

@ Stores a channel's output after r5. r0 is its sum, shifted left by `gain` bits.
.macro store_output channel, gain
    .if !{rectified}
    .set .Lshift, 1 - \gain
    .else
    .set .Lshift, 8 * (\channel & 1) - \gain
    .endif
    .if .Lshift > 0
    lsls    r0, #.Lshift
    .elseif .Lshift < 0
    asrs    r0, #-.Lshift
    .endif
    bl      20b
    strb    r1, [r5, #\channel]
.endm

.macro finish_single channel, even, odd
    load_line \channel, 0
    mov     r0, \even
    store_output \channel, 0
    load_line (\channel + 1)
    mov     r0, \odd
    .if {paired}
    mov     r1, \even
    subs    r0, r1
    .endif
    store_output (\channel + 1), (8 * {paired})
.endm

@ The second pixel goes first, so that the first overwrites it if it is not a real one.
.macro finish_merged channel, total, second
    load_line \channel, (2 * \channel)
    ldr     r1, [sp, #{step}]
    adds    r5, r1
    mov     r0, \second
    store_output \channel, 0
    ldr     r5, [sp, #{output}]
    mov     r0, \total
    mov     r1, \second
    lsls    r1, #16
    subs    r0, r1
    store_output \channel, 0
.endm

@ r1 goes from the tile's weights, through r4, to where the next half starts from.
.macro merged_half channel, hop
    ldr     r2, [sp, #\hop]
    bl      21b
    ldr     r5, [sp, #{output}]
    finish_merged \channel, r8, r9
    finish_merged (\channel + 1), r10, r11
    subs    r4, #16 * !{rectified} + 8 + 6 * \channel
    movs    r1, r4
.endm

    push    {{r1-r3, r6, r7}}
    mov     r12, r4
    sub     sp, #{frame_bytes}
    mov     r1, sp
    .rept {frame_bytes} / 16
    ldm     r0!, {{r2-r5}}
    stm     r1!, {{r2-r5}}
    .endr
    ldr     r2, [sp, #{left}]
    b       7f

20: @ A subroutine: r1 becomes the output for r0, by the line that `load_line` loaded.
    adds    r0, r7
    .if {shifted}
    ldm     r4!, {{r1, r2}}
    subs    r4, #8
    movs    r3, r0
    lsrs    r3, r1                      @ Carries if the whole part is odd.
    adcs    r0, r2
    .else
    high_word {rounded}
    ldr     r1, [r4, #4]
    adds    r0, r1
    .endif
    asrs    r0, r6
    clamp   sp, .Lbounds
    bx      lr

    .if {pixels} == 2
21: @ A subroutine: moves r1 on by r2, and makes the sums of half a tile.
    adds    r1, r2
    add     r0, sp, #{entry}
    ldm     r0!, {{r2-r4}}              @ The starts follow the entry.
    .if {starts} != {entry} + 4
    .error "the frame has changed"
    .endif
    mov     r8, r3
    mov     r9, r4
    mov     r10, r3
    mov     r11, r4
    ldr     r0, [sp, #{patches}]
    cmp     r2, #0
    bne     3f
2:  merged_step 0
    merged_step 8
3:  merged_step 16
    merged_step 24
    adds    r1, #32
    ldr     r2, [sp, #{end}]
    cmp     r0, r2
    bne     2b
    bx      lr
    .endif

4:  @ The next tile, whose output is at r0.
    str     r0, [sp, #{output}]
    .if {pixels} == 2
    merged_half 0, {to_first}
    merged_half 2, {to_second}
    .else
    adds    r1, #{scales_bytes} + 12
    ldr     r0, [sp, #{end}]
    ldr     r7, [sp, #{patches}]
    subs    r7, r0
    movs    r2, #0
    .irp sum, r8, r9, r10, r11
    mov     \sum, r2
    .endr
2:  single_step
    subs    r7, #1
    single_step
    adds    r7, #1
    bne     2b
    ldr     r5, [sp, #{output}]
    finish_single 0, r8, r9
    finish_single 2, r10, r11
    subs    r4, #16 * !{rectified} + 20
    movs    r1, r4
    .endif

    @ If fewer than four channels are left, one more tile ends with them.
    ldr     r0, [sp, #{last}]
    cmp     r5, r0
    beq     6f
    adds    r5, #4
    cmp     r5, r0
    bhi     5f
    movs    r0, r5
5:  b       4b

6:  @ The next pixels.
    ldr     r2, [sp, #{left}]
    subs    r2, #{pixels}
    ble     8f
    str     r2, [sp, #{left}]
    ldr     r3, [sp, #{step}]
    lsls    r3, #{pixels} - 1
    adds    r0, r3
    str     r0, [sp, #{last}]
    ldr     r0, [sp, #{end}]
    ldr     r3, [sp, #{patch_bytes}]
    str     r0, [sp, #{patches}]
    adds    r0, r3
    str     r0, [sp, #{end}]
7:  ldr     r0, [sp, #{last}]
    ldr     r3, [sp, #{span}]
    ldr     r1, [sp, #{filters}]
    subs    r0, r3
    subs    r2, #1
    bne     5b
    str     r2, [sp, #{step}]           @ A lone pixel's partner is stored in its place.
    b       4b

8:  add     sp, #{frame_bytes} + 12
    pop     {{r6, r7}}

.irp name, product, single_word, single_step, accumulate, merged_step, load_line, store_output
.purgem \name
.endr
.irp name, finish_single, finish_merged, merged_half
.purgem \name
.endr
