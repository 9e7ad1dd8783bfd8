//! Time series in CSV, as spreadsheets and loggers save them.

mod numbers;
mod rows;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::table::Table;
use crate::Result;
use crate::base::error::Context;
use crate::base::files::{self, MAX_FILE_BYTES};

/// Which of a file's columns are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Columns<'a> {
    /// These, in this order. Case and the spaces around a name do not matter.
    Named(&'a [String]),
    /// As `All`, and there must be this many.
    Count(usize),
    /// Those that hold numbers, except times and row numbers.
    All,
}

/// Some columns of a file.
#[derive(Debug, PartialEq)]
pub struct Series {
    pub names: Vec<String>,
    /// A row after another.
    pub values: Vec<f32>,
}

/// Whether the file's name is that of a table.
pub fn is_named(path: &Path) -> bool {
    files::has_suffix(path, ".csv") || files::has_suffix(path, ".tsv")
}

pub fn read(path: &Path, columns: &Columns<'_>) -> Result<Series> {
    parse(&files::read_text_within(path, MAX_FILE_BYTES)?, *columns).in_file(path)
}

fn parse(text: &str, wanted: Columns<'_>) -> Result<Series> {
    let table = Table::find(text, wanted)?;
    let columns = match wanted {
        Columns::Named(names) => names.iter().map(|name| table.column_named(name)).collect(),
        Columns::Count(count) => table.signals(Some(count)),
        Columns::All => table.signals(None),
    }?;
    Ok(Series {
        names: columns.iter().map(|&column| table.name(column)).collect(),
        values: table.values(&columns)?,
    })
}
