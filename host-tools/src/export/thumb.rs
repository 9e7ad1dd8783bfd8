//! What a function's Thumb instructions do to the stack. The encodings are those of the Armv7-M
//! Architecture Reference Manual.

/// For `MOV SP, Rm`, with which a function aligns its frame to 16 bytes.
const REALIGNMENT: usize = 16;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The sum of all that it takes from the stack pointer, on any path.
    pub bytes: usize,
    pub calls_through_pointers: bool,
}

impl Frame {
    /// `is_code` tells instructions from the literals and jump tables among them, by offset.
    pub fn of(function: &[u8], is_code: impl Fn(usize) -> bool) -> Self {
        let half =
            |at: usize| Some(u16::from_le_bytes(*function.get(at..)?.first_chunk()?) as usize);
        let (mut frame, mut at, mut literals) = (Self::default(), 0, [0; 16]);
        while let Some(first) = half(at) {
            let register = first >> 3 & 15;
            match first {
                _ if !is_code(at) => {}
                0xe800.. => {
                    at += 2;
                    frame.bytes += taken_by_wide(first, half(at).unwrap_or(0));
                }
                // PUSH, and SUB SP, #imm.
                0xb400..0xb600 => frame.bytes += 4 * (first & 0x1ff).count_ones() as usize,
                0xb080..0xb100 => frame.bytes += 4 * (first & 0x7f),
                // Armv6-M makes a large frame with LDR Rt, =-bytes and ADD SP, Rt.
                0x4800..0x5000 => {
                    let pool = (at + 4) / 4 * 4 + 4 * (first & 0xff);
                    literals[first >> 8 & 7] = half(pool).unwrap_or(0) as i16;
                }
                _ if first & 0xff87 == 0x4485 => {
                    frame.bytes += usize::from(literals[register].min(0).unsigned_abs());
                }
                _ if first & 0xff87 == 0x4685 => frame.bytes += REALIGNMENT,
                // BLX, and any BX but a return.
                0x4700..0x4800 => frame.calls_through_pointers |= first != 0x4770,
                _ => {}
            }
            at += 2;
        }
        frame
    }
}

fn taken_by_wide(first: usize, second: usize) -> usize {
    let immediate = (first >> 10 & 1) << 11 | (second >> 12 & 7) << 8 | second & 0xff;
    let writes_sp = second & 0x8f00 == 0x0d00;
    match first {
        // PUSH.W of several registers, and of one.
        0xe92d => 4 * second.count_ones() as usize,
        0xf84d if second & 0xf00 == 0xd00 => second & 0xff,
        // STRD to [SP, #-imm]!, and VPUSH.
        0xe96d | 0xed2d | 0xed6d => 4 * (second & 0xff),
        // SUBW, and SUB.W, whose larger constants are a byte rotated to the right.
        0xf2ad | 0xf6ad if writes_sp => immediate,
        0xf1ad | 0xf5ad if writes_sp && immediate < 0x400 => immediate,
        0xf1ad | 0xf5ad if writes_sp => {
            (0x80 | immediate as u32 & 0x7f).rotate_right(immediate as u32 >> 7) as usize
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The halfwords are from GNU as.
    #[test]
    fn every_way_to_take_stack_counts() {
        for (halfwords, bytes) in [
            (&[0xb5f0u16, 0xb084][..], 20 + 16), // push {r4-r7, lr}; sub sp, #16
            (&[0xe92d, 0x0f00, 0xf84d, 0xbd04], 16 + 4), // push.w {r8-r11}; str r11, [sp, #-4]!
            (&[0xed2d, 0x8b04, 0xe96d, 0x0102], 16 + 8), // vpush {d8-d9}; strd r0, r1, [sp, #-8]!
            (&[0xf5ad, 0x7d0e, 0xf2ad, 0x4d04], 568 + 1028), // sub.w sp, #568; subw sp, #1028
            (&[0x4e00, 0x44b5, 0xf800, 0xffff], 2048), // ldr r6, =-2048; add sp, r6
        ] {
            let code = Vec::from_iter(halfwords.iter().flat_map(|it| it.to_le_bytes()));
            assert_eq!(Frame::of(&code, |_| true), Frame { bytes, calls_through_pointers: false });
        }
        // bx lr; blx r3
        assert!(!Frame::of(&[0x70, 0x47, 0x98, 0x47], |at| at < 2).calls_through_pointers);
        assert!(Frame::of(&[0x70, 0x47, 0x98, 0x47], |_| true).calls_through_pointers);
    }
}
