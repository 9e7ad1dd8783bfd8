//! A board on the desk: QEMU with a serial port for `--port`, and its GDB stub as a debug probe.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use super::Sandbox;

/// The most memory that one of the stub's packets carries.
const PACKET_BYTES: usize = 1024;

pub struct Emulator {
    qemu: Child,
    stub: BufReader<UnixStream>,
    is_running: bool,
    /// QEMU looks only once a second at a port that nobody has open.
    _held: File,
    pub port: String,
}

impl Emulator {
    /// A halted board. QEMU loads any file in `arguments` again at each reset, so what is to
    /// behave as flash must come through [`write`](Self::write).
    pub fn new(sandbox: &Sandbox, arguments: &str) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let qemu = Command::new("qemu-system-arm")
            .args("-S -gdb stdio -serial pty -display none -monitor none -nic none".split(' '))
            .args(arguments.split_whitespace())
            .current_dir(sandbox.path(""))
            .stdin(OwnedFd::from(theirs.try_clone().unwrap()))
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .unwrap();
        let (mut stub, mut line) = (BufReader::new(ours), String::new());
        stub.read_line(&mut line).unwrap();
        let port = line.split(' ').find(|word| word.starts_with("/dev/")).unwrap().to_owned();
        let held = File::open(&port).unwrap();
        Self { qemu, stub, is_running: false, _held: held, port }
    }

    /// Starts the program afresh, wherever it was.
    pub fn reset(&mut self) {
        self.order(&format!("qRcmd,{}", hex::encode("system_reset")));
        self.resume();
    }

    /// Halts the board, and programs its memory.
    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        for (piece, address) in bytes.chunks(PACKET_BYTES).zip((address..).step_by(PACKET_BYTES)) {
            self.order(&format!("M{address:x},{:x}:{}", piece.len(), hex::encode(piece)));
        }
    }

    pub fn halt(&mut self) {
        if self.is_running {
            self.stub.get_mut().write_all(b"\x03").unwrap();
            self.answer();
        }
    }

    /// Lets the board run until it is about to write one of these words.
    pub fn run_until_write(&mut self, addresses: &[usize]) {
        addresses.iter().for_each(|address| self.order(&format!("Z2,{address:x},4")));
        self.resume();
        let reason = self.answer();
        assert!(reason.contains("watch:"), "{reason}");
        addresses.iter().for_each(|address| self.order(&format!("z2,{address:x},4")));
    }

    /// Lets the board run until it comes to this instruction.
    pub fn run_to(&mut self, address: usize) {
        self.order(&format!("Z1,{address:x},2"));
        self.resume();
        self.answer();
        self.order(&format!("z1,{address:x},2"));
    }

    /// Runs one instruction, and gives the address of the next.
    pub fn step(&mut self) -> usize {
        self.ask("s");
        word(&self.ask("g")[15 * 8..]) as usize
    }

    /// Halts the board, and reads a word of its memory or its registers.
    pub fn read(&mut self, address: usize) -> u32 {
        word(&self.ask(&format!("m{address:x},4")))
    }

    pub fn resume(&mut self) {
        self.send("c");
        self.is_running = true;
    }

    fn order(&mut self, packet: &str) {
        assert_eq!(self.ask(packet), "OK");
    }

    fn ask(&mut self, packet: &str) -> String {
        self.halt();
        self.send(packet);
        self.answer()
    }

    fn send(&mut self, packet: &str) {
        let sum = packet.bytes().fold(0, u8::wrapping_add);
        self.stub.get_mut().write_all(format!("${packet}#{sum:02x}").as_bytes()).unwrap();
    }

    /// The stub speaks only when the board has halted.
    fn answer(&mut self) -> String {
        let mut packet = Vec::new();
        self.stub.skip_until(b'$').unwrap();
        self.stub.read_until(b'#', &mut packet).unwrap();
        packet.pop();
        self.stub.read_exact(&mut [0; 2]).unwrap();
        self.stub.get_mut().write_all(b"+").unwrap();
        self.is_running = false;
        String::from_utf8(packet).unwrap()
    }
}

/// The little-endian word at the start of some hexadecimal digits.
fn word(digits: &str) -> u32 {
    u32::from_str_radix(&digits[..8], 16).unwrap().swap_bytes()
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.qemu.kill();
        _ = self.qemu.wait();
    }
}
