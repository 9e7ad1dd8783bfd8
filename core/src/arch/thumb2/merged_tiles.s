@ Every unpaired tile of a matrix, half a tile by two pixels at a time. r0 points to a `Frame`.
@
@ r0     the patches              r6, r7  weights and their products       r12  `LIFT`
@ r1     the filters, less 5      r8-r11  each channel's total, and its    sp   a copy of the frame
@ r2-r5  a quad of inputs                 second pixel's sum
@
@ The last load of the loop moves r1 on, which is why r1 lags.

@ Two inputs of both pixels, for the channel whose first weight is `at` bytes into the filters.
.macro accumulate total, second, x, y, at, advance
    ldrsb   r6, [r1, #5 + \at]
    ldrsb   r7, [r1, #5 + \at + 2]\advance
    mla     r6, r6, \x, r12
    mla     r6, r7, \y, r6
    add     \total, r6
    add     \second, \second, r6, lsr #16
.endm

.macro quad index, advance
    ldm     r0!, {{r2-r5}}
    accumulate r8, r9, r2, r3, (16 * \index)
    accumulate r10, r11, r2, r3, (16 * \index + 1)
    accumulate r8, r9, r4, r5, (16 * \index + 8)
    accumulate r10, r11, r4, r5, (16 * \index + 9), \advance
.endm

.macro output sum
    add     \sum, r2, \sum, lsl #1
    .if {shifted}
    lsrs    r0, \sum, r3                @ Carries if the whole part is odd.
    adc     \sum, \sum, r4
    .else
    scale_rounded \sum, r3, r4
    .endif
    asr     \sum, r5
    ssat    \sum, #8, \sum
.endm

@ The second pixel goes first, so that the first overwrites it if it is not a real one.
.macro finish channel, total, second
    .set .Lbiases, 5 - 4 * (\channel / 2)
    ldr     r2, [r1, #.Lbiases + 4 * \channel]
    ldr     r3, [r1, #.Lbiases + 16 + 8 * \channel]
    ldr     r4, [r1, #.Lbiases + 20 + 8 * \channel]
    ldrb    r5, [r1, #.Lbiases + 16 + {shifts} + \channel]
    sub     \total, \total, \second, lsl #16
    output  \second
    output  \total
    strb    \second, [r7, #\channel]
    strb    \total, [r6, #\channel]
.endm

.macro half channel, hop
    ldm     sp, {{r0, r2-r4, r8-r11}}
    add     r1, \hop
    blx     r4
    ldrd    r6, r7, [sp, #{output}]     @ The step follows the output.
    add     r7, r6
    finish  \channel, r8, r9
    finish  (\channel + 1), r10, r11
.endm

    push    {{r6, r7}}
    adds    r0, #{frame_bytes}
    .rept {frame_bytes} / 32
    ldmdb   r0!, {{r1-r8}}
    push    {{r1-r8}}
    .endr
    adr     r0, 2f
    adr     r1, 3f
    subs    r1, r0
    mla     r4, r4, r1, r0              @ From a number of quads to an address.
    adds    r4, #1
    str     r4, [sp, #{entry}]
    ldr     r2, [sp, #{left}]
    b       7f

    .balign 4                           @ `adr` is only right in code that is aligned as assembled.
2:  quad    0
3:  .set .Lindex, 1
    .rept {unroll} - 2
    quad    .Lindex
    .set .Lindex, .Lindex + 1
    .endr
    quad    .Lindex, !
    ldr     r2, [sp, #{end}]
    cmp     r0, r2
    bne     2b
    bx      lr

4:  @ The next tile, whose output is at r0.
    str     r0, [sp, #{output}]
    half    0, r2
    half    2, r3
    ldr     r3, [sp, #{last}]
    adds    r0, r6, #4
    cmp     r0, r3
    bls     4b

    @ Fewer than four channels are left. If there are any, one more tile ends with them.
    mov     r0, r3
    cmp     r6, r3
    bne     4b

    @ The next pixels.
    ldr     r2, [sp, #{left}]
    ldr     r4, [sp, #{step}]
    ldr     r5, [sp, #{patch_bytes}]
    ldr     r6, [sp, #{end}]
    add     r3, r3, r4, lsl #1
    add     r5, r6
    subs    r2, #2
    str     r2, [sp, #{left}]
    str     r3, [sp, #{last}]
    str     r6, [sp, #{patches}]
    str     r5, [sp, #{end}]
    ble     8f
7:  ldr     r0, [sp, #{last}]
    ldr     r3, [sp, #{span}]
    ldr     r1, [sp, #{filters}]
    subs    r0, r3
    subs    r1, #5
    subs    r2, #1
    bne     4b
    str     r2, [sp, #{step}]           @ A lone pixel's partner is stored in its place.
    b       4b

8:  add     sp, #{frame_bytes}
    pop     {{r6, r7}}

.irp name, accumulate, quad, output, finish, half
.purgem \name
.endr
