//! Programming a board, through a debug probe or its USB drive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use super::contents::Contents;
use super::format::Format;
use crate::Result;
use crate::board::Board;
use crate::error::Context;

const PROBE_RS: &str = "probe-rs";

/// What a dry run calls the temporary file that probe-rs reads.
const SOME_FILE: &str = "FILE.hex";

/// A way to write to a board's flash.
pub enum Flasher {
    /// probe-rs, with the arguments that choose the chip and the probe.
    Probe(Vec<String>),
    /// The file to make on the board's drive.
    Drive(PathBuf),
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

    /// A UF2 boot loader's drive says what it is. DAPLink's and J-Link's take Intel HEX.
    pub fn drive(board: &Board, folder: &Path) -> Result<Self> {
        fs::read_dir(folder)
            .help("connect the board and mount its drive; some show it only if a button is held")
            .in_file(folder)?;
        let takes_uf2 = board.uf2_family.is_some() || folder.join("INFO_UF2.TXT").exists();
        Ok(Self::Drive(folder.join(if takes_uf2 { "tazzina.uf2" } else { "tazzina.hex" })))
    }

    /// The board's drive if it is mounted in one of the usual places, or else a probe.
    pub fn find(board: &Board) -> Result<Self> {
        let user = env::var_os("USER").unwrap_or_default();
        let own = ["/media", "/run/media"].map(|root| Path::new(root).join(&user));
        let roots = own.into_iter().chain(["/media", "/Volumes"].map(PathBuf::from));
        let mut folders = roots.filter_map(|root| Some(root.join(board.drive.as_ref()?)));
        match folders.find(|folder| folder.is_dir()) {
            Some(folder) => Self::drive(board, &folder),
            None => Self::probe(board, None),
        }
    }

    /// Whether it may erase more than it writes, as the drives that take Intel HEX do.
    pub fn erases_everything(&self) -> bool {
        matches!(self, Self::Drive(path) if Format::of(path) == Format::Hex)
    }

    /// What [`write`](Self::write) does, a step to a line.
    pub fn plan(&self) -> Vec<String> {
        match self {
            Self::Probe(target) => {
                let line = |step: Vec<&str>| format!("run {PROBE_RS} {}", step.join(" "));
                probe_steps(target, SOME_FILE).map(line).into()
            }
            Self::Drive(path) => vec![format!("copy to {}", path.display())],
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

    pub fn write(&self, board: &Board, contents: &Contents) -> Result<()> {
        match self {
            Self::Probe(target) => {
                let mut file = tempfile::Builder::new().suffix(".hex").tempfile()?;
                file.write_all(&Format::Hex.encode(contents, Some(board))?)?;
                let path = file.path().to_string_lossy();
                probe_steps(target, &path).iter().try_for_each(|step| run_probe(board, step))
            }
            Self::Drive(path) => {
                let bytes = Format::of(path).encode(contents, Some(board))?;
                copy(path, &bytes).help("connect the board again, and repeat").in_file(path)
            }
        }
    }
}

fn probe_steps<'a>(target: &'a [String], file: &'a str) -> [Vec<&'a str>; 2] {
    let step = |action| iter::once(action).chain(target.iter().map(String::as_str));
    let download = step("download").chain(["--verify", "--binary-format", "hex", file]);
    [download.collect(), step("reset").collect()]
}

fn run_probe(board: &Board, step: &[&str]) -> Result<()> {
    let mut command = Command::new(PROBE_RS);
    if !command.args(step).stdout(Stdio::from(io::stderr())).status()?.success() {
        refuse!(
            "`{PROBE_RS} {}` failed", step[0];
            "connect the board and check that `{PROBE_RS} list` shows its probe{}", or_by_drive(board)
        );
    }
    Ok(())
}

fn or_by_drive(board: &Board) -> String {
    let advice = |label| format!(", or mount the board's {label} drive and give it with --drive");
    board.drive.as_ref().map(advice).unwrap_or_default()
}

/// A drive takes the bytes as they arrive, so there is no file to stage and rename.
fn copy(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    // The board restarts on the last block, and takes its drive away.
    _ = file.sync_all();
    Ok(())
}
