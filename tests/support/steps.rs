//! Running an image in the smallest steps that it has.

use tazzina::model::Progress;
use tazzina::{Image, Model, kernel};
use zerocopy::IntoBytes;

use super::{Array, aligned};

/// Checks that such steps give the outputs of one run, in a dirty arena, and counts them. Each input
/// takes the start of the array that has its name.
pub fn check_in_steps(image: &[u8], inputs: &[Array]) -> usize {
    let words = aligned(image);
    let model = Model::open(&Image::open(words.as_bytes()).unwrap(), kernel::ALL).unwrap();
    let [(whole, _), (paused, steps)] = [usize::MAX, 1].map(|work| {
        let mut arena = vec![u64::MAX; model.arena_bytes().div_ceil(8)];
        let mut runner = model.runner(arena.as_mut_bytes()).unwrap();
        for (index, port) in model.inputs().enumerate() {
            let array = inputs.iter().find(|array| array.name == port.name).unwrap();
            let room = runner.input_bytes(index).unwrap();
            room.copy_from_slice(&array.bytes[..room.len()]);
        }
        let steps = (0..).take_while(|_| runner.step(work).unwrap() != Progress::Done).count();
        let output = |index| runner.output_tensor(index).unwrap().bytes().to_vec();
        (Vec::from_iter((0..model.outputs().count()).map(output)), steps)
    });
    assert!(whole == paused, "pausing changed an output");
    steps
}
