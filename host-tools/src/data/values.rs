//! Giving numbers, pixels and Shapeset's levels the type and quantisation of a model's input.

use std::ops::RangeInclusive;

use tazzina::dataset::shapeset::{self, LEVELS_F32, LEVELS_U8};
use tazzina::tensor::{DType, Quantisation, Shape};

use super::InputSpec;
use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::{AlignedBytes, Tensor};

/// What black and white are to models that were trained on pictures.
const PIXEL_RANGES: [(f32, f32); 5] =
    [(0.0, 1.0), (-1.0, 1.0), (-0.5, 0.5), (0.0, 255.0), (-128.0, 127.0)];

/// Exporters divide such a range by 255 or by 256, which moves an end by less than this share of it.
const RANGE_TOLERANCE: f32 = 0.006;

/// The real numbers that a tensor's elements stand for.
pub fn reals(tensor: &Tensor, quantisation: Option<Quantisation>) -> Vec<f64> {
    let real = |value: f64| quantisation.map_or(value, |q| q.dequantise(value as i32).into());
    tensor.view().scalars().map(|value| real(value.to_f64())).collect()
}

/// Numbers as an input takes them. Those of its own type go in as they are, and all others are
/// real values. Floats round; an integer that is not quantised never changes.
pub fn numbers(data: Tensor, input: &InputSpec) -> Result<Tensor> {
    let dtype = input.dtype;
    match input.quantisation {
        _ if data.dtype() == dtype => Ok(data),
        Some(quantisation) => quantised(&data, dtype, quantisation),
        None if data.dtype().is_float() && dtype.is_float() => data.cast(dtype),
        None => data.cast_exactly(dtype).help(&format!(
            "save the data as {dtype}, or give the model another --input-type when you build it"
        )),
    }
}

fn quantised(data: &Tensor, dtype: DType, quantisation: Quantisation) -> Result<Tensor> {
    let ((least, greatest), (low, high)) = (bounds(dtype), span(dtype, quantisation));
    let plausible = plausible(dtype, quantisation);
    let level = |(index, real): (usize, f64)| {
        if real.is_nan() {
            refuse!("element {index} is NaN, which {dtype} cannot hold"; "fill in what is missing");
        }
        // Integers so far out are pixels, or quantised already, and would all saturate.
        if !data.dtype().is_float() && !plausible.contains(&(real as f32)) {
            refuse!(
                "element {index} is the {} {real}, far outside the input's range of {low} to {high}",
                data.dtype();
                "save real values as floats, or values that are quantised already as {dtype}; \
                 for pixels, build the flash image with --preprocess and --input-type u8"
            );
        }
        Ok(quantisation.quantise(real as f32).clamp(least, greatest))
    };
    let levels = reals(data, None).into_iter().enumerate().map(level);
    Tensor::new(data.shape(), &levels.collect::<Result<Vec<_>>>()?)?.cast_exactly(dtype)
}

fn bounds(dtype: DType) -> (i32, i32) {
    match dtype {
        DType::U8 => (u8::MIN.into(), u8::MAX.into()),
        DType::I8 => (i8::MIN.into(), i8::MAX.into()),
        DType::U16 => (u16::MIN.into(), u16::MAX.into()),
        DType::I16 => (i16::MIN.into(), i16::MAX.into()),
        _ => (i32::MIN, i32::MAX),
    }
}

/// The least and the greatest real value of a quantised input.
pub fn span(dtype: DType, Quantisation { scale, zero_point }: Quantisation) -> (f32, f32) {
    let (least, greatest) = bounds(dtype);
    (scale * (least as f32 - zero_point as f32), scale * (greatest as f32 - zero_point as f32))
}

/// A quantised input's real values, and as many again on each side.
pub(super) fn plausible(dtype: DType, quantisation: Quantisation) -> RangeInclusive<f32> {
    let (low, high) = span(dtype, quantisation);
    low - (high - low)..=high + (high - low)
}

/// What each of the 256 values of a pixel is to an input.
pub fn pixel_table(input: &InputSpec) -> Result<Tensor> {
    let ramp = |black: f32, white: f32| {
        let value = |pixel: u8| black + (white - black) * f32::from(pixel) / 255.0;
        Tensor::new(&[256], &Vec::from_iter((0..=u8::MAX).map(value)))
    };
    match pixel_range(input)? {
        Some((black, white)) => numbers(ramp(black, white)?, input),
        None if input.dtype == DType::I8 => ramp(-128.0, 127.0)?.cast_exactly(input.dtype),
        None => ramp(0.0, 255.0)?.cast_exactly(input.dtype),
    }
}

/// The real values of black and white to an input, unless its 256 levels are simply the pixels.
pub fn pixel_range(input: &InputSpec) -> Result<Option<(f32, f32)>> {
    let Some(quantisation) = input.quantisation else {
        return Ok(Some(if input.dtype == DType::I8 { (-128.0, 127.0) } else { (0.0, 255.0) }));
    };

    let (low, high) = span(input.dtype, quantisation);
    let is_near = |a: f32, b: f32| (a - b).abs() <= RANGE_TOLERANCE * (high - low);
    let is_whole_range = |&(black, white): &_| is_near(low, black) && is_near(high, white);
    let is_byte = input.dtype.size() == 1;
    if is_byte && PIXEL_RANGES.iter().any(is_whole_range) {
        return Ok(None);
    }
    // Calibration may have met neither black nor white. A 16-bit range is symmetric whatever the
    // data was, so -1 to 1 does not tell signed pixels from those of 0 to 1.
    Ok(Some(match (is_near(low, 0.0), low, high) {
        (true, _, 0.25..1.02) => (0.0, 1.0),
        (true, _, 8.0..260.0) => (0.0, 255.0),
        (_, -1.02..-0.6, 0.6..1.02) if is_byte => (-1.0, 1.0),
        (_, _, 250.0..260.0) if !is_byte => (0.0, 255.0),
        _ if !is_byte && quantisation.scale == 1.0 => (0.0, 255.0),
        _ => refuse!(
            "the input spans {low} to {high}, which does not say what black and white are";
            "build the flash image with --preprocess imagenet, unit or signed, \
             or with --input-type u8, --mean and --std"
        ),
    }))
}

/// What each of Shapeset's levels is to an input: a real value from 0 to 1, unless the input is
/// made for bytes.
pub fn level_table(input: &InputSpec) -> Result<Tensor> {
    let shape = Shape::new(&[LEVELS_F32.len()])?;
    match (input.quantisation, shapeset::levels(input.dtype)) {
        (None, Some(bytes)) => Tensor::from_bytes(input.dtype, shape, bytes),
        (Some(quantisation), _)
            if span(input.dtype, quantisation).1 > 100.0 && input.dtype.size() == 1 =>
        {
            look_up(&Tensor::new(&shape, &LEVELS_U8)?, &pixel_table(input)?)
        }
        _ => numbers(Tensor::new(&shape, &LEVELS_F32)?, input),
    }
}

/// Whether the levels that a device unpacks are right for an input.
pub fn takes_stored_levels(input: &InputSpec) -> bool {
    level_table(input).is_ok_and(|table| shapeset::levels(input.dtype) == Some(table.bytes()))
}

/// The entry of `table` for each `u8` of `indices`.
pub fn look_up(indices: &Tensor, table: &Tensor) -> Result<Tensor> {
    fn fill<const SIZE: usize>(indices: &[u8], table: &[u8], elements: &mut [u8]) {
        let (table, elements) = (table.as_chunks::<SIZE>().0, elements.as_chunks_mut().0);
        for (element, &index) in elements.iter_mut().zip(indices) {
            *element = table[usize::from(index)];
        }
    }
    let size = table.dtype().size();
    let mut bytes = AlignedBytes::zeroed(indices.bytes().len() * size);
    let fill = [fill::<1>, fill::<2>, fill::<4>, fill::<8>][size.ilog2() as usize];
    fill(indices.bytes(), table.bytes(), &mut bytes);
    Tensor::from_aligned(table.dtype(), *indices.shape(), bytes)
}

/// The class that a row of scores gives.
pub fn first_greatest(scores: &[f64]) -> usize {
    (0..scores.len()).fold(0, |best, at| if scores[at] > scores[best] { at } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(dtype: DType, quantisation: Option<(f32, i32)>) -> InputSpec {
        let quantisation =
            quantisation.map(|(scale, zero_point)| Quantisation { scale, zero_point });
        InputSpec { name: "x".to_owned(), dtype, shape: Shape::SCALAR, quantisation }
    }

    fn taken<T: tazzina::tensor::Element>(data: &[T], input: &InputSpec) -> Result<Vec<f64>> {
        Ok(reals(&numbers(Tensor::new(&[data.len()], data)?, input)?, None))
    }

    #[test]
    fn only_the_inputs_own_type_goes_in_raw() {
        let input = input(DType::I8, Some((0.5, -10)));
        assert_eq!(taken(&[3i8, -4], &input).unwrap(), [3.0, -4.0]);
        assert_eq!(taken(&[3i64, -4], &input).unwrap(), [-4.0, -18.0]);
        assert_eq!(taken(&[3f32, 0.3, 1e9], &input).unwrap(), [-4.0, -9.0, 127.0]);
        assert_eq!(taken(&[-0.8, f64::NEG_INFINITY], &input).unwrap(), [-12.0, -128.0]);
        assert!(taken(&[f32::NAN], &input).is_err());
        assert!(taken(&[255u8], &input).is_err());
    }

    #[test]
    fn integers_that_are_not_quantised_never_change() {
        assert_eq!(taken(&[16_777_217i64], &input(DType::I32, None)).unwrap(), [16_777_217.0]);
        assert!(taken(&[1.5], &input(DType::I32, None)).is_err());
        assert_eq!(taken(&[0.1], &input(DType::F32, None)).unwrap(), [f64::from(0.1f32)]);
    }

    #[test]
    fn pixels_take_the_range_that_the_input_spans() {
        let ends = |dtype, scale, zero_point| {
            let table = pixel_table(&input(dtype, Some((scale, zero_point)))).ok()?;
            Some([0, 51, 255].map(|pixel| reals(&table, None)[pixel]))
        };
        assert_eq!(ends(DType::I8, 1.0 / 255.0, -128), Some([-128.0, -77.0, 127.0]));
        assert_eq!(ends(DType::U8, 1.0 / 128.0, 128), Some([0.0, 51.0, 255.0]));
        assert_eq!(ends(DType::I8, 0.002, -128), Some([-128.0, -28.0, 127.0]));
        assert_eq!(ends(DType::U8, 0.5, 0), Some([0.0, 102.0, 255.0]));
        assert_eq!(ends(DType::I16, 1.0 / 65535.0, -32768), Some([-32768.0, -19661.0, 32767.0]));
        // ImageNet's normalisation, which differs from channel to channel.
        assert_eq!(ends(DType::I8, 0.018_658, -14), None);
        assert_eq!(ends(DType::I16, 1.0 / 32767.0, 0), None);
    }

    #[test]
    fn shapesets_levels_are_real_values() {
        let table = |scale, zero_point| {
            reals(&level_table(&input(DType::I8, Some((scale, zero_point)))).unwrap(), None)
        };
        assert_eq!(table(0.01, 0), [0.0, 14.0, 29.0, 43.0, 57.0, 71.0, 86.0, 100.0]);
        assert_eq!(table(1.0, -128), shapeset::LEVELS_I8.map(f64::from));
    }
}
