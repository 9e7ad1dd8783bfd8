//! Programming a board, through a debug probe or its USB drive.

use std::io::{self, Write};
use std::iter;
use std::process::{Command, Stdio};

use super::contents::Contents;
use super::drive::Drive;
use super::format;
use crate::Result;
use crate::target::board::Board;

const PROBE_RS: &str = "probe-rs";

/// Lets probe-rs erase the whole of a chip that it finds locked.
const ALLOW_ERASE_ALL: &str = "PROBE_RS_ALLOW_ERASE_ALL";

/// What a dry run calls the temporary file that probe-rs reads.
const SOME_FILE: &str = "FILE.hex";

/// A way to write to a board's flash.
pub enum Flasher {
    /// probe-rs, with the arguments that choose the chip and the probe.
    Probe(Vec<String>),
    Drive(Drive),
}

impl Flasher {
    pub fn probe(board: &Board, selector: Option<&str>) -> Result<Self> {
        let Some(chip) = &board.chip else {
            refuse!(
                "the board {} names no chip for probe-rs", board.name;
                "write a file for another flasher with -o, or give the board's file a `chip`{}",
                or_by_drive(board)
            );
        };
        let probe = selector.into_iter().flat_map(|selector| ["--probe", selector]);
        Ok(Self::Probe(["--chip", chip].into_iter().chain(probe).map(Into::into).collect()))
    }

    /// Whether it may erase more than the sectors that it writes.
    pub fn erases_everything(&self) -> bool {
        matches!(self, Self::Drive(drive) if drive.erases_everything())
    }

    /// What [`write`](Self::write) does, a step to a line.
    pub fn plan(&self) -> Vec<String> {
        match self {
            Self::Probe(target) => {
                let line = |step: Vec<&str>| format!("run {PROBE_RS} {}", step.join(" "));
                probe_steps(target, SOME_FILE).map(line).into()
            }
            Self::Drive(drive) => vec![format!("copy to {}", drive.file().display())],
        }
    }

    /// Fails if the tool is missing, which is better known before the firmware is built.
    pub fn expect_ready(&self, board: &Board) -> Result<()> {
        if let Self::Probe(_) = self
            && let Err(error) = Command::new(PROBE_RS).arg("--version").output()
        {
            refuse!(
                "cannot run {PROBE_RS}: {error}";
                "install it with `cargo install probe-rs-tools --locked`{}", or_by_drive(board)
            );
        }
        Ok(())
    }

    /// Refuses what [`write`](Self::write) would, without writing.
    pub fn check(&self, board: &Board, contents: &Contents) -> Result<()> {
        match self {
            Self::Probe(_) => Ok(()),
            Self::Drive(drive) => drive.encode(board, contents).map(drop),
        }
    }

    pub fn write(&self, board: &Board, contents: &Contents) -> Result<()> {
        match self {
            Self::Probe(target) => {
                let mut file = tempfile::Builder::new().suffix(".hex").tempfile()?;
                file.write_all(&format::hex(contents))?;
                let path = file.path().to_string_lossy();
                let [download, reset] = probe_steps(target, &path);
                run_probe(board, &download, contents.has_program())?;
                run_probe(board, &reset, false)
            }
            Self::Drive(drive) => drive.write(board, contents),
        }
    }
}

fn probe_steps<'a>(target: &'a [String], file: &'a str) -> [Vec<&'a str>; 2] {
    // By default probe-rs leaves the rest of each sector erased.
    const OPTIONS: [&str; 4] = ["--restore-unwritten", "--verify", "--binary-format", "hex"];
    let step = |action| iter::once(action).chain(target.iter().map(String::as_str));
    [step("download").chain(OPTIONS).chain([file]).collect(), step("reset").collect()]
}

/// Only a step that writes the firmware may use the user's permission to erase a locked chip.
fn run_probe(board: &Board, step: &[&str], writes_firmware: bool) -> Result<()> {
    let mut command = Command::new(PROBE_RS);
    if !writes_firmware {
        command.env_remove(ALLOW_ERASE_ALL);
    }
    command.args(step).stdout(Stdio::from(io::stderr()));
    if !crate::base::progress::aside(|| command.status())?.success() {
        refuse!(
            "`{PROBE_RS} {}` failed", step[0];
            "connect the board and check that `{PROBE_RS} list` shows its probe{}. If the chip is \
             locked, as a new nRF52840 may be, flash the firmware with {ALLOW_ERASE_ALL}=true in \
             the environment, which erases all of it", or_by_drive(board)
        );
    }
    Ok(())
}

fn or_by_drive(board: &Board) -> String {
    let advice = |label| format!(", or mount the board's {label} drive and give it with --drive");
    board.drive.as_ref().map(advice).unwrap_or_default()
}
