//! Finds the header, the data and the wanted columns among a file's rows.

use std::collections::HashSet;

use super::Columns;
use super::numbers::{Kind, may_group_thousands, number};
use super::rows::{Row, rows, separator};
use crate::Result;
use crate::base::memory;

/// A column whose name starts with one of these words holds times.
const TIMES: &[&str] = &[
    "time",
    "timestamp",
    "datetime",
    "date",
    "epoch",
    "elapsed",
    "millis",
    "micros",
    "seconds",
    "zeit",
];
/// One with these names holds times or row numbers, if it only rises.
const COUNTERS: &[&str] = &[
    "", "t", "ts", "s", "ms", "us", "n", "i", "id", "index", "row", "sample", "tick", "ticks",
    "unnamed",
];
/// The last rows, which say what each column holds.
const SAMPLED: usize = 200;
const MOST_COLUMNS: usize = 1 << 16;

pub struct Table<'t> {
    /// Empty if there is no header.
    names: Vec<String>,
    data: Vec<Row<'t>>,
    /// What each column holds.
    kinds: Vec<Kind>,
    separator: Option<u8>,
}

impl<'t> Table<'t> {
    pub fn find(text: &'t str, wanted: Columns<'_>) -> Result<Self> {
        let lines = text.bytes().filter(|byte| b"\r\n".contains(byte)).count();
        memory::expect_room(8 * text.len() + 256 * lines)?;
        let table = Self::cut(text, separator(text), wanted);
        if !is_one_column_with_commas(text) {
            return table;
        }
        match wanted {
            Columns::Count(1) | Columns::Named([_]) => Self::cut(text, None, wanted),
            Columns::All => Err(table?.data[0].blame(
                error!("this may be one number with a decimal comma, or two columns")
                    .help("name the column in `columns`, or give each column a header"),
            )),
            _ => table,
        }
    }

    fn cut(text: &'t str, separator: Option<u8>, wanted: Columns<'_>) -> Result<Self> {
        let mut rows: Vec<_> = rows(text, separator).collect();
        let kinds = kinds(&rows[(rows.len() / 2).max(rows.len().saturating_sub(SAMPLED))..])?;
        let is_numeric = |&column: &usize| kinds[column] == Kind::Number;
        let numeric: Vec<_> = (0..kinds.len()).filter(is_numeric).collect();
        let numbers =
            |row: &Row<'_>| numeric.iter().filter(|&&at| row.kind(at) == Kind::Number).count();
        let is_typical = |row: &Row<'_>| {
            let mut columns = kinds.iter().enumerate();
            columns
                .all(|(at, &kind)| matches!(kind, Kind::Text | Kind::Empty) || row.kind(at) == kind)
        };
        let first_data = rows.iter().position(is_typical);
        let first_data = first_data.or_else(|| rows.iter().position(|row| numbers(row) > 0));
        let Some(first_data) = first_data.filter(|_| !numeric.is_empty()) else {
            refuse!("it has no rows of numbers";
                "give each channel a column and each moment a row, with a comma, a semicolon or a tab between cells");
        };

        // Titles, names and units are above the data. A damaged first row of data is not among them.
        let last_heading = rows[..first_data].iter().rposition(|row| numbers(row) == 0);
        let is_data =
            |row: &Row<'_>| 2 * numbers(row) > numeric.len() || row.width() == kinds.len();
        let mut start = last_heading.map_or(0, |last| last + 1);
        let mut header =
            rows[..start].iter().rev().filter(|row| numbers(row) == 0).max_by_key(|row| {
                let names = names(row);
                let found = match wanted {
                    Columns::Named(wanted) => wanted
                        .iter()
                        .filter(|it| names.iter().any(|name| is_same(name, it)))
                        .count(),
                    _ => 0,
                };
                (found, names.iter().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len())
            });
        // One cell above several columns is a title.
        header.take_if(|row| row.width() == 1 && kinds.len() > 1);
        if header.is_none() {
            start += rows[start..first_data].iter().take_while(|row| !is_data(row)).count();
            if is_numbering(&rows[start..]) {
                (header, start) = (Some(&rows[start]), start + 1);
            }
        }
        let names = header.map(names).unwrap_or_default();
        let mut data = rows.split_off(start);
        // A logger that restarts writes its header again.
        data.retain(|row| !row.is_comment() && (numbers(row) > 0 || self::names(row) != names));
        if data.is_empty() {
            refuse!("it has only comments and no rows of numbers");
        }
        let table = Self { names, data, kinds, separator };
        table.expect_aligned().map(|()| table)
    }

    /// A separator too many would move numbers into the next column.
    fn expect_aligned(&self) -> Result<()> {
        let width = if self.names.is_empty() { self.kinds.len() } else { self.names.len() };
        let has_more = |row: &&Row<'_>| (width..row.width()).any(|at| row.kind(at) == Kind::Number);
        match self.data.iter().find(has_more) {
            Some(row) => Err(row.blame(
                error!("it has {} cells, and the table has {width} columns", row.width())
                    .help("name every column; with decimal commas, separate cells with semicolons"),
            )),
            None => Ok(()),
        }
    }

    pub fn name(&self, column: usize) -> String {
        let name = self.names.get(column).filter(|name| !name.is_empty());
        name.cloned().unwrap_or_else(|| format!("column {}", column + 1))
    }

    pub fn column_named(&self, wanted: &str) -> Result<usize> {
        let matching = |is_match: &dyn Fn(&String) -> bool| -> Vec<_> {
            (0..self.names.len()).filter(|&column| is_match(&self.names[column])).collect()
        };
        let exact = Some(matching(&|name| name == wanted)).filter(|found| !found.is_empty());
        match exact.unwrap_or_else(|| matching(&|name| is_same(name, wanted)))[..] {
            [column] => Ok(column),
            [] if self.names.is_empty() => refuse!("it has no header, so no column is {wanted:?}";
                "add a row of names, or leave `columns` out of the prep file"),
            [] => Err(error!("it has no column {wanted:?}; its columns are {:?}", self.names)
                .suggest(wanted, self.names.iter().map(String::as_str))
                .help("rename the column, or change `columns` in the prep file")),
            _ => refuse!("it has several columns {wanted:?}"; "give each a name of its own"),
        }
    }

    /// The columns of numbers that are not times or row numbers.
    pub fn signals(&self, count: Option<usize>) -> Result<Vec<usize>> {
        let is_signal =
            |&column: &usize| self.kinds[column] == Kind::Number && !self.is_clock(column);
        let mut columns: Vec<_> = (0..self.kinds.len()).filter(is_signal).collect();
        // Whatever it is called, a rising first column that the model has no room for is the time.
        if count == columns.len().checked_sub(1) && columns.first() == Some(&0) && self.rises(0) {
            columns.remove(0);
        }
        let names: Vec<_> = columns.iter().map(|&column| self.name(column)).collect();
        match count {
            _ if columns.is_empty() => refuse!("it has no column of numbers but its times"),
            Some(count) if count != columns.len() => {
                refuse!("the model takes {count} columns, and {} hold numbers other than times: {names:?}", names.len();
                    "name them in the model's order with `columns = [...]` under [window] in a prep file")
            }
            _ => Ok(columns),
        }
    }

    fn is_clock(&self, column: usize) -> bool {
        self.names.get(column).is_some_and(|name| {
            let name = name.to_lowercase();
            let word = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            TIMES.contains(&word) || (COUNTERS.contains(&word) && self.rises(column))
        })
    }

    fn rises(&self, column: usize) -> bool {
        let values = self.data.iter().filter_map(|row| number(row.cell(column)));
        self.data.len() > 1 && values.is_sorted_by(|earlier, later| earlier < later)
    }

    pub fn values(&self, columns: &[usize]) -> Result<Vec<f32>> {
        self.expect_one_decimal_mark(columns)?;
        let value = |row: &Row<'_>, column: usize| {
            let (cell, name) = (row.cell(column), || self.name(column));
            let single = cell.parse().ok().or_else(|| number(cell).map(|double| double as f32));
            single.filter(|single| single.is_finite()).ok_or_else(|| {
                row.blame(match cell {
                    "" => error!("{:?} has no value", name()).help("fill it in, or remove the row"),
                    _ => error!("{:?} is {cell:?}, which is not a finite number", name())
                        .help("write it as -1234.5 or -1234,5, or remove the row"),
                })
            })
        };
        self.data.iter().flat_map(|row| columns.iter().map(move |&at| value(row, at))).collect()
    }

    fn expect_one_decimal_mark(&self, columns: &[usize]) -> Result<()> {
        let marked = |mark: char| {
            let cells =
                self.data.iter().flat_map(|row| columns.iter().map(move |&at| (row, row.cell(at))));
            cells.filter(move |(_, cell)| cell.contains(mark) && number(cell).is_some())
        };
        let help = "save the numbers with one decimal mark, and no separator of thousands";
        if let (Some((_, point)), Some((row, comma))) = (marked('.').next(), marked(',').next()) {
            return Err(
                row.blame(error!("{comma:?} has a comma, and {point:?} a point").help(help))
            );
        }
        // Spreadsheets put semicolons between cells where the decimal mark is a comma.
        let unexpected = if self.separator == Some(b';') { '.' } else { ',' };
        match marked(unexpected).next() {
            Some((row, cell))
                if marked(unexpected).all(|it| may_group_thousands(it.1, unexpected)) =>
            {
                let error = error!("the {unexpected:?} in {cell:?} may mark decimals or thousands");
                Err(row.blame(error.help("save the file with commas between cells, decimal points, and no separator of thousands")))
            }
            _ => Ok(()),
        }
    }
}

/// What each column holds in these rows. One with a fair share of numbers is one of numbers, so
/// that its other cells are refused and it is not overlooked.
fn kinds(rows: &[Row<'_>]) -> Result<Vec<Kind>> {
    let mut widths: Vec<_> = rows.iter().map(Row::width).collect();
    widths.sort_unstable();
    let width = widths.get(widths.len() / 2).copied().unwrap_or(0);
    if width > MOST_COLUMNS {
        refuse!("it has {width} columns, and the limit is {MOST_COLUMNS}"; "give each moment a row");
    }
    let kind = |column| {
        let is_common = |kind: &Kind| {
            4 * rows.iter().filter(|row| row.kind(column) == *kind).count() >= rows.len()
        };
        [Kind::Number, Kind::Stamp].into_iter().find(is_common).unwrap_or(Kind::Text)
    };
    Ok((0..width).map(kind).collect())
}

/// A row as a header. `numpy.savetxt` puts a `#` before it.
fn names(row: &Row<'_>) -> Vec<String> {
    row.cells().map(|cell| cell.strip_prefix("# ").unwrap_or(cell).to_owned()).collect()
}

fn is_same(name: &str, other: &str) -> bool {
    name.to_lowercase() == other.trim().to_lowercase()
}

/// Whether the first row is the header 0, 1, 2.. that pandas gives a table without names.
fn is_numbering(rows: &[Row<'_>]) -> bool {
    let [first, second, ..] = rows else { return false };
    let numbers = first.cells().skip_while(|cell| cell.is_empty());
    numbers.enumerate().all(|(number, cell)| cell == number.to_string())
        && first.width() > 1
        && second.cells().any(|cell| cell.contains(['.', ',']))
}

/// Whether one name stands over rows that are all like `12,5`.
fn is_one_column_with_commas(text: &str) -> bool {
    let rows: Vec<_> = rows(text, None).take(SAMPLED).collect();
    let is_number = |row: &Row<'_>| row.kind(0) == Kind::Number;
    match rows.iter().position(is_number) {
        Some(first @ 1..) => {
            !rows[first - 1].cell(0).contains(',')
                && rows[first..].iter().all(|row| row.width() == 1 && is_number(row))
                && separator(text) == Some(b',')
        }
        _ => false,
    }
}
