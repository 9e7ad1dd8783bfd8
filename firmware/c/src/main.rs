//! The library as a program, so that the linker makes one object of it for a Cortex-M.

#![no_std]
#![no_main]

use tazzina_c as _;
