//! Weighs stored pictures by a stored table, with no model. `cargo run` starts it in QEMU.

#![no_std]
#![no_main]

use semihosting::{println, process};
use tazzina::Image;
use tazzina::dataset::{Dataset, Split, shapeset};
use tazzina::dict::{DictView, Tensors};
use tazzina::tensor::DType;

include!(concat!(env!("OUT_DIR"), "/flash.rs"));

#[cortex_m_rt::entry]
fn main() -> ! {
    let image = Image::open(flash::IMAGE).unwrap();
    let sensor = DictView::open(&image).unwrap();
    println!("{}", sensor.show_shapes());

    // The table stays in flash. Only one picture at a time is in RAM.
    let response: &[u16] = sensor.values("response").unwrap();
    let mut pictures = Split::open(&image, "test").unwrap().with_dtype(DType::U8).unwrap();
    let mut pixels = [0u8; flash::EXAMPLE_TEST_ELEMENTS];
    for index in 0..pictures.len() {
        let label = pictures.read(index, &mut pixels).unwrap().unwrap();
        let light: u32 = pixels.iter().map(|&pixel| u32::from(response[usize::from(pixel)])).sum();
        println!("{}: {light}", shapeset::CLASSES[label]);
    }
    process::exit(0)
}
