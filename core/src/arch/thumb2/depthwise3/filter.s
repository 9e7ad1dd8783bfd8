@ Makes the sums of six neighbouring pixels of a channel, rounds and stores them, and goes on to the
@ next pixels, rows and channels. r0 points to the `Steps`, r1 to r5 are the `Frame`'s five words
@ after those, and r12 is the loop: from 0 to 3.
@
@ r0-r5  the sums      r10  the cell      r12  the step between triples    sp  the frame
@ r6-r9  operands      r11  the weights   lr   pixels left in the row
@
@ The sums come from one of four loops: at 20 for three triples at stride 1, which is a 3 by 3
@ window, at 19 for the same if a row ends with only one or two pixels, at 21 for any window at
@ stride 1, and at 22 for any at stride 2.

.macro load_filter
    ldr     r11, [sp, #{weights}]
    ldr     r12, [sp, #{tap_step}]
    ldr     r5, [sp, #{bias}]
.endm

@ As `stride_1` with the DSP extension, for the first two sums. If `first` is r5, both start from it.
.macro two_pixels first
    load_triple
    .ifc \first, r5
    smlatb  r1, r8, r6, r5
    .else
    smlatb  r1, r8, r6, r1
    .endif
    smlad   r0, r8, r6, \first
    smlabt  r0, r9, r7, r0
    smlad   r1, r9, r7, r1
.endm

@ While this runs, lr is the end of a strip's weights.
.macro any_window stride
    load_filter
    ldr     r6, [sp, #{strip_bytes}]
    ldr     r7, [sp, #{filter_bytes}]
    add     r7, r11
    push    {{r7, r10, lr}}
    add     lr, r11, r6
    .irp sum, r0, r1, r2, r3, r4
    mov     \sum, r5
    .endr
    .p2align 2
8:  stride_\stride
    add     r10, r12
    cmp     r11, lr
    bne     8b
    ldr     r7, [sp]
    ldr     r6, [sp, #12 + {strip_bytes}]
    ldr     r8, [sp, #12 + {strip_skip}]
    add     lr, r6
    add     r10, r8
    cmp     r11, r7
    bne     8b
    pop     {{r7, r10, lr}}
    add     r10, #12 * \stride
    ldr     r6, [sp]
    cmp     r6, #0
    bne     3f
.endm

    push    {{r6-r11}}
    push    {{r1-r7}}
    ldm     r0, {{r1-r11}}
    push    {{r1-r11}}
    cmp     r12, #2
    adr     r4, 21f
    it      lo
    adrlo   r4, 20f
    it      hi
    adrhi   r4, 22f
    .if {dsp}
    cmp     r12, #1
    it      eq
    adreq   r4, 19f
    .endif
    adds    r4, #1
    push    {{r1-r4}}
    b       7f

    .p2align 2
22: any_window 2
    b       2f
    .p2align 2
21: any_window 1

    @ A multiplier that the finish cannot take is applied here, times 4. The finish then only divides
    @ by 4.
2:  push    {{r0-r5}}
    ldr     r0, [sp, #24 + {channel}]
    ldrd    r6, r2, [r0, #-8]
    .if {even}
    @ `Multiplier::apply_even`. r2 is its shift to the left, and r3 the one to the right.
    adds    r2, #3
    and     r3, r2, r2, asr #31
    subs    r2, r3
    rsb     r3, r3, #2
    adds    r4, r3, #1
    movs    r5, #1
    lsls    r5, r3
    subs    r5, #1
    lsrs    r5, #1
    movs    r1, #20
8:  ldr     r0, [sp, r1]
    cbz     r2, 23f
    ssat    r0, #16, r0
    lsls    r0, r2
23: smull   r7, r0, r0, r6
    cbz     r7, 24f
    orr     r0, #1
24: lsrs    r7, r0, r4                  @ Carries if the whole part is odd.
    adcs    r0, r5
    asrs    r0, r3
    ssat    r0, #16, r0
    lsls    r0, #2
    .else
    @ r2 is the shift to the left before the product. After it, r4 is the one to the right, which
    @ cuts towards zero by adding r5, and r3 the one to the left.
    lsls    r6, #1
    adds    r3, r2, #2
    negs    r4, r3
    usat    r2, #5, r2
    usat    r4, #5, r4
    subs    r3, r2
    add     r3, r4
    movs    r5, #1
    lsls    r5, r4
    subs    r5, #1
    movs    r1, #20
8:  ldr     r0, [sp, r1]
    lsls    r0, r2
    high_product r0, 0
    and     r7, r5, r0, asr #31
    add     r0, r7
    asrs    r0, r4
    ssat    r0, #16, r0
    lsls    r0, r3
    .endif
    str     r0, [sp, r1]
    subs    r1, #4
    bpl     8b
    pop     {{r0-r5}}
    b       3f

    .if {dsp}
18: load_filter
    two_pixels r5
    add     r10, r12
    two_pixels r0
    add     r10, r12
    two_pixels r0
    sub     r10, r10, r12, lsl #1
    add     r10, #12
    b       3f
    .p2align 2
19: cmp     lr, #2
    ble.w   18b
    .endif
    .p2align 2
20: load_filter
    stride_1 , r5, r5, r5, r5, r5
    add     r10, r12
    stride_1
    add     r10, r12
    stride_1 !
    sub     r10, r10, r12, lsl #1

    @ Finish from the last pixel to the first, so that a row's end can skip some.
3:  ldm     sp, {{r6-r9, r11, r12}}
    subs    lr, #6
    bmi     5f
    .p2align 2
4:  .irp sum, r5, r4, r3, r2, r1, r0
    high_product \sum, {even}
    .if !{even} && !{dsp}
    add.w   \sum, \sum, \sum, asr #31   @ One less if negative, so that ties go away from zero.
    .endif
    narrow  \sum
    strb.w  \sum, [r8]
    sub.w   r8, r8, r12
    .endr
14: mov.w   r0, #12
    mla     r8, r0, r12, r8
    ble     6f
    str     r8, [sp, #{output}]
    repeat
5:  mla     r8, lr, r12, r8
    mov.w   r5, #(14b - 4b) / 6
    mul     lr, r5, lr
    adr     r5, 4b
    sub     r5, r5, lr
    mov     pc, r5

    @ The next row.
6:  ldr     r0, [sp, #{rows_left}]
    ldr     r1, [sp, #{window_skip}]
    ldr     r2, [sp, #{output_skip}]
    ldr     lr, [sp, #{columns}]
    add     r10, r1
    add     r8, r2
    subs    r0, #1
    str     r0, [sp, #{rows_left}]
    str     r8, [sp, #{output}]
    it      ne
    repeat  ne

    @ The next channel.
    ldr     r0, [sp, #{weights}]
    ldr     r1, [sp, #{filter_bytes}]
    add     r0, r1
    str     r0, [sp, #{weights}]
7:  add     r0, sp, #{rows}
    ldm     r0, {{r1-r6}}
    subs    r4, #1
    bmi     9f
    str     r1, [sp, #{rows_left}]
    ldm     r3!, {{r7-r9}}
    ldr     r12, [sp, #{pixel_step}]
    ldr     lr, [sp, #{columns}]
    str     r7, [sp, #{bias}]
    mov     r10, r5
    add     r5, r2
    add     r12, r12, r12, lsl #2
    add     r12, r6
    adds    r6, #1
    stm     r0!, {{r1-r6}}
    lsl     r0, r8, #1
    .if {even}
    lsls    r1, r8, #10                 @ `Multiplier::meets_ties`
    it      eq
    moveq   r9, #0
    .endif
    add     r1, r9, #{longest_shift}
    cmp     r1, #{longest_shift} - 2
    bhi     10f
11: shifter r1, r9
    .if !{even} && {dsp}
    adds    r1, #1                      @ So a product is off a tie, away from zero.
    .endif
    stm     sp, {{r0, r1, r12}}
    ldr     pc, [sp, #{body}]

    @ The finish cannot take this multiplier. Only the loops for any window, which lie first, look
    @ for that.
10: ldr     r0, [sp, #{body}]
    adr.w   r1, 21b
    adds    r1, #1
    cmp     r0, r1
    it      hi
    strhi   r1, [sp, #{body}]
    movs    r0, #0
    mvn     r9, #1
    b       11b

9:  add     sp, #{size}
    pop     {{r6-r11}}

.purgem load_filter
.purgem any_window
.purgem two_pixels
