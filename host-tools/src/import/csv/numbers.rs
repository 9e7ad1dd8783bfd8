//! What a cell holds.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Empty,
    Number,
    /// A date or a time of day: it starts with a digit, and is no number.
    Stamp,
    Text,
}

impl Kind {
    pub fn of(cell: &str) -> Self {
        match cell.bytes().next() {
            None => Self::Empty,
            _ if number(cell).is_some() => Self::Number,
            Some(b'0'..=b'9') => Self::Stamp,
            _ => Self::Text,
        }
    }
}

/// A number with a decimal point or a decimal comma.
pub fn number(cell: &str) -> Option<f64> {
    let respelled = || cell.replace(',', ".").replace('\u{2212}', "-").parse().ok();
    cell.parse().ok().or_else(respelled)
}

/// Whether `mark` might set off the thousands of this number, as in 1,234.
pub fn may_group_thousands(cell: &str, mark: char) -> bool {
    let digits = cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark);
    digits.is_some_and(|(high, low)| {
        let is_digits = low.bytes().all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3 && is_digits
    })
}
