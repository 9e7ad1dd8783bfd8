//! Running the command in a folder of its own.

mod cases;
mod damage;
mod emulator;
mod steps;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use zerocopy::IntoBytes;

pub use cases::{Array, Case, cases_in, check_cases, read_npz};
pub use damage::check_damaged;
pub use emulator::Emulator;
pub use steps::check_in_steps;

/// The root of the repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The bytes, aligned as an image or an arena must be.
pub fn aligned(bytes: &[u8]) -> Vec<u64> {
    let mut words = vec![0; bytes.len().div_ceil(8)];
    words.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
    words
}

/// An empty folder to run the command in.
pub struct Sandbox(TempDir);

/// What a command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A sandbox with copies of the files in a folder of the repository.
    pub fn with_files_of(folder: &str) -> Self {
        let sandbox = Self::new();
        for entry in fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                fs::write(sandbox.path(entry.file_name()), fs::read(entry.path()).unwrap())
                    .unwrap();
            }
        }
        sandbox
    }

    /// Copies all that a folder of the repository holds, at any depth.
    pub fn copy_in(&self, folder: &str) {
        let contents = repository().join(folder).join(".");
        expect_exit(Command::new("cp").arg("-R").args([&contents, self.0.path()]), 0);
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The command with these arguments, which are parted at white space.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tazzina"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// As [`command`](Self::command), from a shell that first runs `setup`, such as a `ulimit`.
    pub fn command_after(&self, setup: &str, arguments: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_tazzina")]);
        shell.args(arguments.split_whitespace()).current_dir(self.0.path());
        shell
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Printed {
        expect_exit(&mut self.command(arguments), 0)
    }

    /// Runs a command that must exit with 1 and mention each of `words`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, words: &[&str]) -> Printed {
        let printed = expect_exit(&mut self.command(arguments), 1);
        for word in words {
            assert!(
                printed.stderr.to_lowercase().contains(&word.to_lowercase()),
                "no {word:?} in:\n{}",
                printed.stderr
            );
        }
        printed
    }
}

/// Runs any program, which must exit with `code`.
#[track_caller]
pub fn expect_exit(command: &mut Command, code: i32) -> Printed {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{stdout}\n{stderr}");
    // Lines of progress come or not as the machine is slow or fast.
    let stderr = stderr.split_inclusive('\n').filter(|it| !it.ends_with(" s so far)\n")).collect();
    Printed { stdout, stderr }
}
