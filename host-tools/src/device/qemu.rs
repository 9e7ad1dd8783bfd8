//! A board under QEMU, with its serial port on a Unix socket.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::link::{POLL, Wire};
use crate::Result;
use crate::board::Board;

const QEMU: &str = "qemu-system-arm";

/// A running QEMU. It never outlives this value, nor the process, however that ends.
pub struct Emulator {
    socket: UnixStream,
    qemu: Child,
    _leash: Leash,
    /// What QEMU loads. They go once it speaks, so that a killed tool leaves nothing behind.
    files: Option<TempDir>,
}

impl Emulator {
    /// Boots an ELF, with `external` at the start of the board's external flash.
    pub fn start(board: &Board, program: &[u8], external: Option<&[u8]>) -> Result<Self> {
        let (machine, files) = (board.emulation()?, TempDir::with_prefix("tazzina-")?);
        fs::write(files.path().join("program"), program)?;

        let mut command = Command::new(QEMU);
        command.current_dir(files.path()).args(["-machine", &machine.machine]);
        command.args(["-kernel", "program", "-display", "none", "-monitor", "none"]);
        // The multiplexer's buffer spares QEMU's threads a meeting for each byte, which halves the
        // time to send an input. Its escape character is one that no byte can be.
        command.args(["-nic", "none", "-chardev", "socket,id=link,fd=0,mux=on", "-echr", "256"]);
        // Each instruction takes a nanosecond, so the firmware's timer counts them.
        command.args(["-icount", "shift=0", "-serial", "chardev:link"]);
        if let Some(flash) = board.external_flash {
            let mut chip = File::create(files.path().join("flash"))?;
            chip.write_all(external.unwrap_or_default())?;
            chip.set_len(flash.size.into())?;
            let drive = format!("file=flash,format=raw,if=mtd,index={}", machine.flash_drive);
            command.args(["-drive", &drive]);
        }

        let (leash, (socket, theirs)) = (Leash::new()?, UnixStream::pair()?);
        socket.set_read_timeout(Some(POLL))?;
        socket.set_write_timeout(Some(POLL))?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let qemu = command.process_group(leash.group()).spawn().map_err(|error| {
            error!("cannot run {QEMU}: {error}").help(
                "install it with `sudo apt-get install qemu-system-arm` or `brew install qemu`",
            )
        })?;
        Ok(Self { socket, qemu, _leash: leash, files: Some(files) })
    }

    /// QEMU's last words.
    fn ended(&mut self) -> crate::Error {
        let mut said = String::new();
        if let Some(mut stderr) = self.qemu.stderr.take() {
            _ = stderr.read_to_string(&mut said);
        }
        // A fault is reported on the stack, so one that is about the stack locks the core up.
        if said.contains("Lockup") {
            return error!("the device has locked up: its stack overflowed, or is not in RAM")
                .help("enlarge memory.ram in the board's file, or check its address");
        }
        let lines = said.lines().filter(|line| !line.contains("warning:"));
        let reason: Vec<_> = lines.take_while(|line| !line.is_empty()).take(3).collect();
        error!("QEMU has stopped. {}", reason.join("\n"))
    }
}

impl Wire for Emulator {
    fn send(&mut self, bytes: &[u8]) {
        // If QEMU has gone, the next read says why.
        _ = self.socket.write_all(bytes);
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        match self.socket.read(buffer).map_err(|error| error.kind()) {
            Ok(count @ 1..) => {
                self.files = None;
                Ok(count)
            }
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
            _ => Err(self.ended()),
        }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.qemu.kill();
        _ = self.qemu.wait();
    }
}

/// A process group that is killed when a pipe closes, which it does even if this process is killed.
struct Leash(Child);

impl Leash {
    fn new() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read _; kill -s KILL 0"]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn group(&self) -> i32 {
        self.0.id().cast_signed()
    }
}

impl Drop for Leash {
    fn drop(&mut self) {
        // This closes the pipe first.
        _ = self.0.wait();
    }
}
