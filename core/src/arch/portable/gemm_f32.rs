//! Float GEMM, on tiles of four channels, then each remaining channel alone.
//!
//! A tile is its biases, then its channels' weights for each input in turn. Every sum starts at the
//! bias and adds rounded products in the order of the inputs, so all cores give the same bits.

use zerocopy::transmute_ref;

use super::gemv_f32::{Four, plus_products};
use crate::arch::args::GemmArgs;
use crate::arch::gemv_f32::add_products;
use crate::format::weights::{Size, TILE};

pub(crate) fn gemm(args: &GemmArgs<'_, f32>, output: &mut [f32]) -> Option<()> {
    let patch = |pixel: usize| args.patches.get(pixel * args.size.depth..)?.get(..args.size.depth);
    let whole = args.pixels / 4 * 4;
    for first in (0..whole).step_by(4) {
        let four = [patch(first)?, patch(first + 1)?, patch(first + 2)?, patch(first + 3)?];
        four_pixels(args, &four, output.get_mut(first * args.step..)?)?;
    }
    for pixel in whole..args.pixels {
        one_pixel(args, patch(pixel)?, output.get_mut(pixel * args.step..)?)?;
    }
    Some(())
}

#[inline(never)]
fn four_pixels(args: &GemmArgs<'_, f32>, four: &[&[f32]; 4], output: &mut [f32]) -> Option<()> {
    let Size { channels, depth } = args.size;
    let (mut filters, mut channel): (&[f32], _) = (transmute_ref!(args.filters), 0);
    while channel < channels {
        let width = if channels - channel >= TILE { TILE } else { 1 };
        let (biases, weights) = (filters.split_off(..width)?, filters.split_off(..width * depth)?);
        let sums = match biases.first_chunk() {
            Some(biases) => tile_by_four(biases, weights.as_chunks().0, four),
            None => filter_by_four(*biases.first()?, weights, four),
        };
        for (pixel, sums) in sums.iter().enumerate() {
            let output = output.get_mut(pixel * args.step + channel..)?.get_mut(..width)?;
            for (output, &sum) in output.iter_mut().zip(sums) {
                *output = args.quant.apply(sum);
            }
        }
        channel += width;
    }
    Some(())
}

#[inline(never)]
fn one_pixel(args: &GemmArgs<'_, f32>, patch: &[f32], output: &mut [f32]) -> Option<()> {
    let (mut filters, clamp): (&[f32], _) = (transmute_ref!(args.filters), args.quant);
    let (tiles, rest) = output.get_mut(..args.size.channels)?.as_chunks_mut::<TILE>();
    for tile in tiles {
        let (biases, weights) =
            filters.split_off(..TILE * (1 + patch.len()))?.split_first_chunk()?;
        let [a, b, c, d] = tile_by_one(biases, weights.as_chunks().0, patch);
        *tile = [clamp.apply(a), clamp.apply(b), clamp.apply(c), clamp.apply(d)];
    }
    for output in rest {
        let (&bias, weights) = filters.split_off(..=patch.len())?.split_first()?;
        *output = clamp.apply(filter_by_one(bias, weights, patch));
    }
    Some(())
}

#[inline(never)] // Inlined, the accumulators of these loops would spill.
fn tile_by_four(biases: &Four, weights: &[Four], &[p, q, r, s]: &[&[f32]; 4]) -> [Four; 4] {
    let [mut a, mut b, mut c, mut d] = [*biases, *biases, *biases, *biases];
    for ((((&weights, &p), &q), &r), &s) in weights.iter().zip(p).zip(q).zip(r).zip(s) {
        (a, b) = (plus_products(a, weights, p), plus_products(b, weights, q));
        (c, d) = (plus_products(c, weights, r), plus_products(d, weights, s));
    }
    [a, b, c, d]
}

#[inline(never)]
fn tile_by_one(biases: &Four, weights: &[Four], patch: &[f32]) -> Four {
    let ((weights, last_weights), (inputs, last)) = (weights.as_chunks(), patch.as_chunks());
    let sums = add_products(*biases, weights, inputs);
    last_weights.iter().zip(last).fold(sums, |sums, (&weights, &x)| plus_products(sums, weights, x))
}

/// Each pixel's sum comes first in its four.
#[inline(never)]
fn filter_by_four(bias: f32, weights: &[f32], &[p, q, r, s]: &[&[f32]; 4]) -> [Four; 4] {
    let mut sums = [bias, bias, bias, bias];
    for ((((&weight, &p), &q), &r), &s) in weights.iter().zip(p).zip(q).zip(r).zip(s) {
        sums = plus_products(sums, [p, q, r, s], weight);
    }
    sums.map(|sum| [sum; TILE])
}

fn filter_by_one(bias: f32, weights: &[f32], patch: &[f32]) -> f32 {
    weights.iter().zip(patch).fold(bias, |sum, (weight, x)| sum + weight * x)
}
