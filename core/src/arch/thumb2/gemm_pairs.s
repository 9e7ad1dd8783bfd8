@ The pairs of a matrix, for up to three pixels at a time. r0 points to a `Frame`.
@
@ r0   the first patch              r2, r4    the first pixel's sums, of an even and an odd channel
@ r1   the filters                  r6, r8    the second pixel's
@ r3   the bytes between patches    r10, r12  the third pixel's
@ sp   a copy of the frame          r5, r7, r9, r11, lr  operands
@
@ Sums are in even registers because Helium can make them only there. `multiply_pair` adds all of a
@ pair's products to them, and leaves r1 at its scalings.

@ Calls `operation` with each pixel's two sums.
.macro each operation, operands:vararg
    \operation r2, r4, \operands
    .if {pixels} > 1
    \operation r6, r8, \operands
    .endif
    .if {pixels} > 2
    \operation r10, r12, \operands
    .endif
.endm

.macro clear even, odd, unused
    movs    \even, #0
    movs    \odd, #0
.endm

@ r5, r7, r9 and r11 hold a `FusedScaling`.
.macro scale_sum x
    smull   r0, \x, \x, r9
    adds    r0, r0, r5
    adcs    \x, \x, r7
    asrs    \x, \x, r11
    ssat    \x, #16, \x
.endm

.macro scale even, odd, is_odd
    .if \is_odd
    scale_sum \odd
    .else
    scale_sum \even
    .endif
.endm

@ Packs both outputs into `even`, and clamps them to r9 and r11.
.macro clamp even, odd, unused
    pkhbt   \even, \even, \odd, lsl #16
    ssub16  \odd, \even, r9
    sel     \even, \even, r9
    ssub16  \odd, \even, r11
    sel     \even, r11, \even
.endm

@ r5 is the first pixel's place, and r0 the distance to the next one's.
.macro store instruction
    \instruction r2, [r5]
    .if {pixels} > 1
    \instruction r6, [r5, r0]
    .endif
    .if {pixels} > 2
    \instruction r10, [r5, r0, lsl #1]
    .endif
.endm

.macro store_sums even, odd, unused
    strd    \even, \odd, [r5], #8
.endm

    push    {{r4-r11}}
    ldm     r0, {{r4-r11}}
    find_entry
    push    {{r4-r11}}

2:  each    clear
    multiply_pair
.if {scaled}
    ldm     r1!, {{r5, r7, r9, r11}}
    each    scale, 0
    ldm     r1!, {{r5, r7, r9, r11}}
    each    scale, 1
    ldr     r9, [sp, #{bounds}]
    ldr     r11, [sp, #{bounds} + 4]
    ldr     r5, [sp, #{output}]
    ldr     r7, [sp, #{output} + 4]
    ldr     r0, [sp, #{output} + 8]
    each    clamp
    subs    r7, #2
    bmi     5f
    store   str
    add.w   r5, r5, #4                  @ This leaves the flags alone.
    str     r5, [sp, #{output}]
    str     r7, [sp, #{output} + 4]
    bne     2b
    b       6f
5:  store   strh                        @ The last channel of an odd number.
6:
.else
    ldr     r5, [sp, #{output}]
    each    store_sums
.endif
    add     sp, #{frame_bytes}
    pop     {{r4-r11}}

.irp name, each, clear, scale_sum, scale, clamp, store, store_sums, find_entry, multiply_pair
.purgem \name
.endr
