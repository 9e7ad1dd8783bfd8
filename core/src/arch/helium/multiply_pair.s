@ The innermost loop of thumb2/gemm_pairs.s, with Helium. It is tail-predicated in place of being
@ unrolled {unroll} times, so it ignores the frame's word at {entry}.

.macro accumulate even, odd, patch
    vldrh.u16    q2, [\patch], #16
    vmladava.s16 \even, q0, q2
    vmladava.s16 \odd, q1, q2
.endm

.macro find_entry
.endm

.macro multiply_pair
    ldr          r0, [sp]
    ldr          r9, [sp, #{end}]
    sub          r9, r0
    lsr          lr, r9, #1
    mov          r11, r1
    add          r1, r9
    .if {pixels} > 1
    adds         r5, r0, r3
    adds         r7, r5, r3
    .endif
    dlstp.16     lr, lr
3:  vldrh.u16    q1, [r11], #16
    vmovlb.s8    q0, q1
    vmovlt.s8    q1, q1
    accumulate   r2, r4, r0
    .if {pixels} > 1
    accumulate   r6, r8, r5
    .endif
    .if {pixels} > 2
    accumulate   r10, r12, r7
    .endif
    letp         lr, 3b
    .purgem accumulate
.endm
