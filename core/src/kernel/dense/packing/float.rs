//! Float filters: tiles of four channels, then each remaining channel alone.
//!
//! A tile is its biases, then its channels' weights for each input in turn. Every sum starts at the
//! bias and adds rounded products in the order of the inputs, so all cores give the same bits.

use zerocopy::transmute_ref;

use super::{Packing, Product, Size};

/// The channels in a tile.
pub const TILE: usize = 4;

pub static PACKING: Packing<f32> = Packing {
    quantum: 1,
    words: |Size { channels, depth }| channels * (1 + depth),
    widen: None,
    multiply,
};

fn multiply(product: &Product<'_, f32>, output: &mut [f32]) -> Option<()> {
    let mut pixel = 0;
    while product.pixels - pixel >= 4 {
        pixels::<4>(product, pixel, output)?;
        pixel += 4;
    }
    (pixel..product.pixels).try_for_each(|pixel| pixels::<1>(product, pixel, output))
}

/// All channels of `P` pixels from `first` on.
fn pixels<const P: usize>(
    product: &Product<'_, f32>,
    first: usize,
    output: &mut [f32],
) -> Option<()> {
    let Size { channels, depth } = product.size;
    let patches = product.patches.get(first * depth..)?;
    let mut filters: &[f32] = transmute_ref!(product.filters);
    let mut channel = 0;
    while channel < channels {
        let output = output.get_mut(first * product.step + channel..)?;
        if channels - channel >= TILE {
            tile::<P, TILE>(product, filters.split_off(..TILE * (1 + depth))?, patches, output)?;
            channel += TILE;
        } else {
            tile::<P, 1>(product, filters.split_off(..1 + depth)?, patches, output)?;
            channel += 1;
        }
    }
    Some(())
}

/// `C` channels of `P` pixels.
fn tile<const P: usize, const C: usize>(
    product: &Product<'_, f32>,
    filters: &[f32],
    mut patches: &[f32],
    output: &mut [f32],
) -> Option<()> {
    let (biases, weights) = filters.as_chunks::<C>().0.split_first()?;
    let mut inputs: [&[f32]; P] = [&[]; P];
    for input in &mut inputs {
        *input = patches.split_off(..weights.len())?;
    }
    let mut sums = [*biases; P];
    for (index, weights) in weights.iter().enumerate() {
        for (sums, input) in sums.iter_mut().zip(inputs) {
            let x = input.get(index)?;
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * x);
        }
    }
    for (pixel, sums) in sums.iter().enumerate() {
        let output = output.get_mut(pixel * product.step..)?.first_chunk_mut::<C>()?;
        output.iter_mut().zip(sums).for_each(|(output, &sum)| *output = product.ends.apply(sum));
    }
    Some(())
}
