//! Classifies the shapes that are stored beside the model. `cargo run` starts it in QEMU.

#![no_std]
#![no_main]

use semihosting::{println, process};
use tazzina::dataset::{Dataset, DatasetError, Split};
use tazzina::model::Classes;
use tazzina::{Aligned, Image, Model};

include!(concat!(env!("OUT_DIR"), "/shapes.rs"));

fn classify() -> Result<(), DatasetError> {
    let image = Image::open(shapes::IMAGE)?;
    let model = Model::open(&image, shapes::KERNELS)?;
    let mut arena = Aligned([0; shapes::ARENA_BYTES]);
    let mut runner = model.runner(&mut arena.0)?;

    let (mut examples, classes) = (Split::open(&image, "test")?, Classes::open(&image)?);
    let name = |class: Option<usize>| class.and_then(|class| classes.get(class)).unwrap_or("?");
    for index in 0..examples.len() {
        // A camera's driver would fill the input here.
        let label = examples.read(index, runner.input::<f32>(0)?)?;
        runner.run()?;
        println!("{}, taken for {}", name(label), name(runner.best_class(0)?));
    }
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    classify().unwrap();
    process::exit(0)
}
