@ One pixel's sums for one tile of paired weights.
@
@ r0, r1   one word before the patch and the weights, and at the end the first two sums
@ r12      the number of quads
@ r2-r11   as `single_step` has them

    push    {{r6, r7}}
    .irp sum, r6, r7, r8, r9
    mov     \sum, #0
    .endr
    b       3f
2:  single_step 0
    single_step 1
    single_step 2
    single_step 3, !
3:  subs    r12, #4
    bhs     2b
    adds    r12, #4
    beq     5f
4:  single_step 0, !
    subs    r12, #1
    bne     4b
5:  mov     r0, r6
    mov     r1, r7
    pop     {{r6, r7}}
