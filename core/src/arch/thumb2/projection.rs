//! A [`Projection`] of one vector, with SMLAD.

use crate::format::recurrent::{Projection, QUAD};

/// The quads of inputs in the unrolled loop.
const UNROLL: usize = 4;

/// Swaps the middle two of every four inputs, since SXTB16 takes every other weight.
pub(crate) fn stage<const BITS: u32, T: Copy + Into<i16>>(inputs: &[T], staged: &mut [i16]) {
    let ((quads, rest), mut staged) = (inputs.as_chunks(), staged.as_chunks_mut().0.iter_mut());
    for (&[a, b, c, d], staged) in quads.iter().zip(&mut staged) {
        *staged = [a.into(), c.into(), b.into(), d.into()];
    }
    if let Some([a, c, b, _]) = staged.next() {
        [a, b, c].into_iter().zip(rest).for_each(|(staged, &x)| *staged = x.into());
    }
}

#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn project<const BITS: u32>(
    tiles: &[u32],
    depth: usize,
    staged: &[i16],
    results: &mut [[i16; QUAD]],
) -> Option<()> {
    let staged = staged.get(..depth.checked_next_multiple_of(QUAD)?)?;
    let size = Projection { tiles: results.len(), depth };
    if depth == 0 || results.is_empty() || tiles.len() < size.words() {
        return None;
    }
    let results = results.as_mut_ptr_range();
    // SAFETY: it reads `staged` and as many tiles as it writes results, which were found to be there.
    // Only the tiles are read by instructions that need alignment. The stack, r6 and r7 are put
    // back, and all other registers are declared.
    unsafe {
        core::arch::asm!(
            include_str!("projection.s"),
            bits = const BITS,
            unroll = const UNROLL,
            inout("r0") tiles.as_ptr() => _,
            inout("r1") staged.as_ptr() => _,
            inout("r2") (staged.len() / QUAD).wrapping_neg() % UNROLL => _,
            inout("r3") results.start => _,
            inout("r4") results.end => _,
            inout("lr") staged.as_ptr_range().end => _,
            out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
        );
    }
    Some(())
}
