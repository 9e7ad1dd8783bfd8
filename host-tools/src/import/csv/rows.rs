//! Cuts text into rows of cells, at whichever separator it uses.

use csv::{ReaderBuilder, StringRecord, Trim};

use super::numbers::Kind;
use crate::Error;

/// Those that are less likely to be inside a cell come first.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];
/// The rows from which the separator is chosen.
const SAMPLED: usize = 200;

/// A row that is not empty.
pub struct Row<'t> {
    text: &'t str,
    cells: StringRecord,
    /// Where in the text it starts, or the empty lines before it.
    start: usize,
}

impl Row<'_> {
    /// A cell that the row lacks is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    pub fn kind(&self, column: usize) -> Kind {
        Kind::of(self.cell(column))
    }

    /// Its cells up to the last that is not empty.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().take(self.width())
    }

    pub fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }

    pub fn is_comment(&self) -> bool {
        ["# ", "//"].iter().any(|mark| self.cell(0).starts_with(mark))
    }

    /// Says that `error` is in this row.
    pub fn blame(&self, error: Error) -> Error {
        let rest = self.text.get(self.start..).unwrap_or_default().trim_start_matches(['\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        let number = 1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count();
        let line = rest.split(['\r', '\n']).next().unwrap_or_default();
        error.at(format!("line {number}")).quoting(number, line)
    }
}

/// The first separator that most of the rows with numbers have. A single column has none.
pub fn separator(text: &str) -> Option<u8> {
    SEPARATORS.into_iter().find(|&separator| {
        let sample: Vec<_> = rows(text, Some(separator)).take(SAMPLED).collect();
        // Titles come first.
        let later = &sample[sample.len() / 2..];
        let is_cut = |row: &&Row<'_>| {
            row.cells.len() > 1 && row.cells().any(|cell| Kind::of(cell) == Kind::Number)
        };
        2 * later.iter().filter(is_cut).count() > later.len()
    })
}

pub fn rows(text: &str, separator: Option<u8>) -> impl Iterator<Item = Row<'_>> {
    let mut format = ReaderBuilder::new();
    format.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator.unwrap_or(b'\t'));
    // The text is in memory and is UTF-8, and rows may have any length, so no record can fail.
    let records = format.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    let rows = records.map(move |mut cells| {
        let start = cells.position().map_or(0, |position| position.byte() as usize);
        if separator == Some(b' ') {
            // Columns may be lined up, and a header may follow a `#`.
            cells = cells.iter().filter(|cell| !matches!(*cell, "" | "#")).collect();
        }
        Row { text, cells, start }
    });
    rows.filter(|row| row.width() > 0)
}
