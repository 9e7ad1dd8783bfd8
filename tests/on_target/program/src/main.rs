//! The tests of `core` that also run on a Cortex-M, where `usize` has 32 bits and there is no `std`.
//! The host's tests include the same modules. A failed assertion ends QEMU with an error.

#![no_std]
#![no_main]

mod ndict;
mod net;
mod value;

use semihosting::fs::File;
use semihosting::io::Read;
use semihosting::{println, process};

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut buffer = [0; 1 << 16];
    let length = File::open(c"ndict-vectors.bin").unwrap().read(&mut buffer).unwrap();
    println!("{} ndict vectors", ndict::check_all(&buffer[..length]));
    println!("{} layers", net::check_all());
    process::exit(0)
}
