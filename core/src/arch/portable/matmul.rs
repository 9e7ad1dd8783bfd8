//! Integer MatMul: rows of the left input times a panel of the right's columns.

use zerocopy::{FromBytes, IntoBytes};

use crate::format::quantised::PANEL_COLUMNS;
use crate::format::requantise::Multiplier;

/// Where the int8 panel keeps element `index` of its first column, and the step to the next column.
#[inline]
pub(crate) fn slot(index: usize, _depth: usize) -> (usize, usize) {
    (index * PANEL_COLUMNS, 1)
}

/// For each of `sums`, the panel's biases plus its products with the next row of `depth` bytes.
pub(crate) fn sums_i8(
    mut rows: &[i8],
    depth: usize,
    panel: &[i32],
    sums: &mut [[i32; PANEL_COLUMNS]],
) -> Option<()> {
    let (biases, columns) = panel.split_first_chunk()?;
    let columns: &[[i16; PANEL_COLUMNS]] = FromBytes::ref_from_bytes(columns.as_bytes()).ok()?;
    for sums in sums {
        let [mut a, mut b, mut c, mut d] = *biases;
        for (&x, &[p, q, r, s]) in rows.split_off(..depth)?.iter().zip(columns) {
            let add = |sum: i32, factor: i16| sum.wrapping_add(i32::from(x) * i32::from(factor));
            [a, b, c, d] = [add(a, p), add(b, q), add(c, r), add(d, s)];
        }
        *sums = [a, b, c, d];
    }
    Some(())
}

/// The bytes for sums within 2^30, and a multiplier whose exponent is negative.
pub(crate) fn requantise(sums: &[i32], multiplier: Multiplier, zero_point: i8, bytes: &mut [i8]) {
    for (byte, &sum) in bytes.iter_mut().zip(sums) {
        *byte = multiplier.apply(sum).saturating_add(zero_point.into()).clamp(-128, 127) as i8;
    }
}

/// The dot products of a row with two columns, which lie one after the other.
pub(crate) fn sums_i16(row: &[i16], columns: &[i16]) -> Option<[i64; 2]> {
    let (first, second) = columns.split_at_checked(row.len())?;
    let dot = |column: &[i16]| {
        let products = row.iter().zip(column).map(|(&a, &b)| i32::from(a) * i32::from(b));
        products.map(i64::from).sum()
    };
    Some([dot(first), dot(second)])
}
