//! How the command prints: results, tables, JSON and the log.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};
use console::style;
use log::{Level, LevelFilter, Metadata, Record};

use crate::base::progress::{aside, printable};

/// What a command would have printed.
#[derive(Default)]
pub struct Transcript {
    pub results: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub error: Option<String>,
}

thread_local! {
    static TRANSCRIPT: RefCell<Option<Transcript>> = const { RefCell::new(None) };
}

/// Runs `command`, with this thread's results and log kept and not printed.
pub fn recording(command: impl FnOnce() -> Result<(), String>) -> Transcript {
    TRANSCRIPT.set(Some(Transcript::default()));
    let error = command().err();
    Transcript { error, ..TRANSCRIPT.take().unwrap_or_default() }
}

/// Says whether there is a transcript to `add` to.
fn recorded(add: impl FnOnce(&mut Transcript)) -> bool {
    TRANSCRIPT.with_borrow_mut(|transcript| transcript.as_mut().map(add).is_some())
}

/// Prints one line of results. A reader that has left needs no more; any other failure is fatal.
pub fn line(text: fmt::Arguments<'_>) {
    if recorded(|transcript| transcript.results += &format!("{text}\n")) {
        return;
    }
    match aside(|| writeln!(io::stdout(), "{text}")) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            log::error!("cannot write to standard output: {error}");
            std::process::exit(1);
        }
        _ => {}
    }
}

pub fn json(value: &impl serde::Serialize) {
    say!("{}", serde_json::to_string_pretty(value).expect("reports have only string keys"));
}

/// Prints a table. A heading that starts with `>` aligns its column to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    say!("{}", table.trim_fmt());
}

/// Sends the library's notes and warnings to stderr.
pub fn start_logging() {
    if log::set_logger(&Stderr).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

struct Stderr;

impl log::Log for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("tazzina")
    }

    fn log(&self, record: &Record<'_>) {
        let label = match record.level() {
            Level::Error => style("error: ").red(),
            Level::Warn => style("warning: ").yellow(),
            _ => style(""),
        };
        let add = |Transcript { notes, warnings, .. }: &mut Transcript| {
            let lines = if record.level() <= Level::Warn { warnings } else { notes };
            lines.push(record.args().to_string());
        };
        if self.enabled(record.metadata()) && !recorded(add) {
            // There is nowhere left to report a broken stderr.
            _ = aside(|| writeln!(io::stderr(), "{}{}", label.bold().for_stderr(), record.args()));
        }
    }

    fn flush(&self) {}
}
