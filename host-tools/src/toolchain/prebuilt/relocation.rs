//! The relocations that rustc leaves in Thumb code, as "ELF for the Arm Architecture" defines them.

use object::elf::{self, RelocationType};

/// An immediate's bits, from its highest down to bit 1 or 0, as runs in an instruction whose first
/// halfword is the upper: each run's lowest position, and its length.
type Field = &'static [(u32, u32)];

/// `imm4:i:imm3:imm8` of MOVW and MOVT.
const MOVE: Field = &[(16, 4), (26, 1), (12, 3), (0, 8)];
/// `S:J1:J2:imm10:imm11` of BL and B.W.
const BRANCH: Field = &[(26, 1), (13, 1), (11, 1), (16, 10), (0, 11)];
/// `S:J2:J1:imm6:imm11` of a wide conditional branch.
const CONDITIONAL: Field = &[(26, 1), (11, 1), (13, 1), (16, 6), (0, 11)];

/// Makes the start of `bytes`, which will be at the address `place`, refer to `target` plus the
/// addend that it holds. A function's address has its Thumb bit.
pub fn apply(kind: RelocationType, bytes: &mut [u8], place: u32, target: u32) -> Option<()> {
    let bytes = bytes.first_chunk_mut()?;
    let word = u32::from_le_bytes(*bytes);
    let instruction = word.rotate_left(16);
    let moved = || target.wrapping_add_signed(signed(read(instruction, MOVE), 16));
    // The distance in halfwords, if a field of this width can hold it.
    let distance = |addend: u32, bits: u32| {
        let halfwords =
            ((target & !1).wrapping_sub(place).cast_signed() >> 1) + signed(addend, bits);
        Some(halfwords.cast_unsigned()).filter(|&it| signed(it, bits) == halfwords)
    };
    let (field, value) = match kind {
        elf::R_ARM_ABS32 => {
            *bytes = word.wrapping_add(target).to_le_bytes();
            return Some(());
        }
        elf::R_ARM_THM_MOVW_ABS_NC => (MOVE, moved()),
        elf::R_ARM_THM_MOVT_ABS => (MOVE, moved() >> 16),
        // The first is R_ARM_THM_CALL, by its old name.
        elf::R_ARM_THM_PC22 | elf::R_ARM_THM_JUMP24 => {
            (BRANCH, flip_j_bits(distance(flip_j_bits(read(instruction, BRANCH)), 24)?))
        }
        elf::R_ARM_THM_JUMP19 => (CONDITIONAL, distance(read(instruction, CONDITIONAL), 20)?),
        _ => return None,
    };
    *bytes = write(instruction, field, value).rotate_left(16).to_le_bytes();
    Some(())
}

/// In a forward branch, the two bits below the sign are stored inverted.
fn flip_j_bits(halfwords: u32) -> u32 {
    if halfwords & 1 << 23 == 0 { halfwords ^ 0b11 << 21 } else { halfwords }
}

fn signed(value: u32, bits: u32) -> i32 {
    (value << (32 - bits)).cast_signed() >> (32 - bits)
}

fn read(instruction: u32, field: Field) -> u32 {
    field.iter().fold(0, |value, &(at, bits)| value << bits | instruction >> at & ((1 << bits) - 1))
}

fn write(mut instruction: u32, field: Field, mut value: u32) -> u32 {
    for &(at, bits) in field.iter().rev() {
        let mask = ((1 << bits) - 1) << at;
        instruction = instruction & !mask | value << at & mask;
        value >>= bits;
    }
    instruction
}
