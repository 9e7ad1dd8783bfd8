//! Recovers the integers behind float weights that their model stored as integers.
//!
//! Readers dequantise such weights, so passes and calibration see an ordinary float layer. Moving
//! weights about, or scaling a row, leaves each row on a grid, and it is found again when it is
//! stored.

/// How far a weight may be from its grid point, relative to its size: a few roundings of `f32`.
const TOLERANCE: f32 = 1e-6;

/// Floats that are `(stored - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub scale: f32,
    pub zero_point: u8,
}

impl Grid {
    /// The coarsest grid that has all of `values`, and 0, at integers from 0 to `greatest`.
    pub fn of(values: &[f32], greatest: u8) -> Option<Self> {
        let (least, most) =
            values.iter().fold((0.0, 0.0), |(least, most), &x| (x.min(least), x.max(most)));
        let peak = f32::max(-least, most);
        let scales = (1..=greatest).map(|steps| peak / f32::from(steps));
        scales.map(|scale| if peak == 0.0 { 1.0 } else { scale }).find_map(|scale| {
            let steps = |x: f32| (x / scale).round();
            let is_near = |&x: &f32| (steps(x) * scale - x).abs() <= TOLERANCE * x.abs();
            let fits = steps(most) - steps(least) <= f32::from(greatest);
            (fits && values.iter().all(is_near))
                .then(|| Self { scale, zero_point: -steps(least) as u8 })
        })
    }

    /// The grid of each row of `length` values, if all have one.
    pub fn of_rows(values: &[f32], length: usize, greatest: u8) -> Option<Vec<Self>> {
        values.chunks(length).map(|row| Self::of(row, greatest)).collect()
    }

    /// How far a value on the grid is from 0.
    pub fn steps(self, value: f32) -> i16 {
        (value / self.scale).round() as i16
    }

    pub fn stored(self, value: f32) -> u8 {
        (self.steps(value) + i16::from(self.zero_point)) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scaled_row_keeps_its_integers() {
        let row = [-200_i16, 0, 55, 7].map(|steps| f32::from(steps) * 0.0123 * 1.7);
        let grid = Grid::of(&row, u8::MAX).unwrap();
        assert_eq!(row.map(|weight| grid.stored(weight)), [0, 200, 255, 207]);
        assert_eq!(Grid::of(&row, 15), None);
    }

    #[test]
    fn other_floats_have_no_grid() {
        for row in [[1.0, 1e-9], [-200.0, 57.0], [1.0, f32::NAN], [1.0, f32::INFINITY]] {
            assert_eq!(Grid::of(&row, u8::MAX), None, "{row:?}");
        }
    }
}
