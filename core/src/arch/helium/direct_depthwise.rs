//! Int8 depthwise convolution of one pixel, with no copy of the input.

use crate::arch::args::DirectTaps;
pub(crate) use crate::arch::portable::direct_depthwise::saturated;

/// As the portable `sums`, but there must be a tap and a group.
#[inline(never)]
pub(crate) fn sums(
    input: &[i8],
    weights: &[[i8; 4]],
    taps: &DirectTaps,
    sums: &mut [[i32; 4]],
) -> Option<()> {
    if !taps.fit(sums.len(), input.len(), weights.len()) {
        return None;
    }
    for (group, sums) in sums.iter_mut().enumerate() {
        // SAFETY: Each of this group's taps has four inputs and four weights.
        unsafe {
            helium!(
                "vmov.i32 q0, #0",
                "2: dls lr, {columns}",
                "3: vldrb.s32 q1, [r0]",
                "add r0, {column_step}",
                "vsub.i32 q1, q1, {zero_point}",
                "vldrb.s32 q2, [r1], #4",
                "vmul.i32 q1, q1, q2",
                "vadd.i32 q0, q0, q1",
                "le lr, 3b",
                "add r0, {row_skip}",
                "add r1, r1, {weight_skip}, lsl #2",
                "subs {rows}, #1",
                "bne 2b",
                "vstrw.32 q0, [{sums}]",
                rows = inout(reg) taps.inputs.rows => _,
                columns = in(reg) taps.inputs.columns,
                column_step = in(reg) taps.inputs.column_step,
                row_skip = in(reg) taps.inputs.row_skip(),
                weight_skip = in(reg) taps.width.wrapping_sub(taps.inputs.columns),
                zero_point = in(reg) taps.zero_point,
                sums = in(reg) sums.as_mut_ptr(),
                inout("r0") input.as_ptr().add(4 * group) => _,
                inout("r1") weights.as_ptr().add(group * taps.filter) => _,
            );
        }
    }
    Some(())
}
