//! Conversions. Their mean and scale become the layer's data, in whatever form is quickest.

use tazzina::format::elementwise::{
    CentreParams, Coding, ConvertParams, Line, Normalisation, Repeat,
};
use tazzina::format::requantise::Multiplier;
use tazzina::kernel::{self, Kernel};
use tazzina::tensor::{DType, Shape};

use crate::Result;
use crate::compile::lower::lowered::{in_place, in_place_with};
use crate::compile::lower::{Lowered, Overlap};
use crate::ir::{Encoding, Graph, Node, Rounding, Value};

/// Enough for a table for each channel of a picture.
const MOST_TABLES: usize = 4;

pub fn lower(graph: &Graph, node: &Node) -> Result<Lowered> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let constant = |index: usize, neutral| match node.inputs.get(index) {
        Some(&value) => Repeated::new(&graph[value], &input.shape),
        None => Ok(Repeated::uniform(neutral)),
    };
    let conversion = Conversion {
        from: input.encoding,
        to: output.encoding,
        mean: constant(1, 0.0)?,
        scale: constant(2, 1.0)?,
        rounding: node.rounding,
    };
    // The mean and the scale have become data.
    let lowered = Lowered { input_shapes: Some(vec![input.shape]), ..conversion.lower()? };
    Ok(match output.bytes().saturating_sub(input.bytes()) {
        0 => lowered,
        growth => Lowered { overlap: Overlap::Lead(growth), ..lowered },
    })
}

/// A broadcast constant: element `i` takes entry `i / run % entries.len()`.
struct Repeated {
    entries: Vec<f32>,
    run: usize,
}

impl Repeated {
    fn uniform(value: f32) -> Self {
        Self { entries: vec![value], run: 1 }
    }

    fn new(constant: &Value, shape: &Shape) -> Result<Self> {
        let Some(tensor) = &constant.constant else {
            refuse!("a conversion's mean and scale must be constants");
        };
        let (values, own) = (tensor.values::<f32>()?, constant.shape);
        if values.iter().all(|value| value.to_bits() == values[0].to_bits()) {
            return Ok(Self::uniform(values[0]));
        }
        let varying = || (0..own.rank()).filter(|&axis| own[axis] > 1);
        let strides = shape.strides();
        let period = varying().map(|axis| strides[axis] * shape[axis]).max().unwrap_or(1);
        let run = varying().map(|axis| strides[axis]).min().unwrap_or(1);
        let own_strides = own.strides();
        let source = |element: usize| -> usize {
            varying().map(|axis| element / strides[axis] % own[axis] * own_strides[axis]).sum()
        };
        Ok(Self { entries: (0..period).step_by(run).map(|i| values[source(i)]).collect(), run })
    }

    fn repeat(&self) -> Repeat {
        Repeat { entries: self.entries.len(), run: self.run }
    }

    fn is_uniform(&self) -> bool {
        self.entries.len() == 1
    }

    fn entry(&self, index: usize) -> f32 {
        self.entries[index % self.entries.len()]
    }

    /// Itself, unless it is all `neutral`.
    fn unless(&self, neutral: f32) -> Option<&Self> {
        (self.entries != [neutral]).then_some(self)
    }
}

struct Conversion {
    from: Encoding,
    to: Encoding,
    mean: Repeated,
    scale: Repeated,
    rounding: Rounding,
}

impl Conversion {
    fn lower(&self) -> Result<Lowered> {
        use DType::{F32, I8, I16, I32, U8};
        if let (Some(input_flip), Some(output_flip)) = (flip(self.from.dtype), flip(self.to.dtype))
        {
            if let Some(repeat) = self.joint_repeat().filter(|joint| joint.entries <= MOST_TABLES) {
                return self.tables(repeat, input_flip, output_flip);
            }
            if self.rounding == Rounding::Double
                && let Some((line, offsets)) = self.line(input_flip, output_flip)
            {
                let parameters = CentreParams { line, offsets: self.mean.repeat() };
                return in_place_with(kernel::CENTRE_8, &parameters, &offsets);
            }
        }
        match (self.from.dtype, self.to.dtype) {
            (U8 | I8 | I16 | F32, I8) if self.rounding == Rounding::NearestEven => {
                self.through_float(kernel::CONVERT_EVEN)
            }
            (U8 | I8 | I16, U8 | I8 | I16) if self.is_bare() => {
                in_place(kernel::REQUANTISE, &self.parameters(self.ratio()))
            }
            (I8 | I16 | I32, I8 | I16 | I32)
                if self.is_bare() && self.from.quantisation.and(self.to.quantisation).is_some() =>
            {
                in_place(kernel::REQUANTISE_I32, &self.parameters(self.ratio()))
            }
            _ if self.is_bare() && self.from.is_integer() && self.to.is_integer() => {
                in_place(kernel::CAST_INTEGER, &self.parameters(()))
            }
            (U8 | I8 | I16 | F32, U8 | I8 | I16 | F32) => self.through_float(kernel::CONVERT),
            (_, U8 | I8 | I16 | F32) if self.from.quantisation.is_none() => {
                self.through_float(kernel::CONVERT_FROM_RARE)
            }
            (U8 | I8 | I16 | F32, _) if self.to.quantisation.is_none() => {
                self.through_float(kernel::CONVERT_TO_RARE)
            }
            (from, to) => refuse!("no kernel converts {from} to {to}"),
        }
    }

    fn is_bare(&self) -> bool {
        self.mean.unless(0.0).is_none() && self.scale.unless(1.0).is_none()
    }

    fn parameters<C>(&self, change: C) -> ConvertParams<C> {
        let coding = |Encoding { dtype, quantisation }| Coding { dtype, quantisation };
        ConvertParams { from: coding(self.from), to: coding(self.to), change }
    }

    fn ratio(&self) -> Multiplier {
        Multiplier::new(f64::from(self.from.affine().scale) / f64::from(self.to.affine().scale))
    }

    fn through_float(&self, kernel: Kernel) -> Result<Lowered> {
        let parts = [self.mean.unless(0.0), self.scale.unless(1.0)];
        let data: Vec<f32> = parts.iter().flatten().flat_map(|part| part.entries.clone()).collect();
        let [mean, scale] = parts.map(|part| part.map(Repeated::repeat));
        in_place_with(kernel, &self.parameters(Normalisation { mean, scale }), &data)
    }

    /// How the mean and the scale repeat, if they do so together.
    fn joint_repeat(&self) -> Option<Repeat> {
        let (mean, scale) = (self.mean.repeat(), self.scale.repeat());
        if self.mean.is_uniform() {
            return Some(scale);
        }
        (self.scale.is_uniform() || mean == scale).then_some(mean)
    }

    fn tables(&self, repeat: Repeat, input_flip: u8, output_flip: u8) -> Result<Lowered> {
        let (from, to) = (self.from.affine(), self.to.affine());
        let convert = |entry, byte: u8| {
            let integer = i32::from(byte ^ input_flip) - i32::from(input_flip);
            let result = if self.is_bare() && self.rounding == Rounding::Double {
                self.ratio().apply(integer - from.zero_point).saturating_add(to.zero_point)
            } else {
                let centred = from.dequantise(integer) - self.mean.entry(entry);
                self.rounding.quantise(to, centred * self.scale.entry(entry))
            };
            result.saturating_add(output_flip.into()).clamp(0, 255) as u8 ^ output_flip
        };
        let tables: Vec<[u8; 256]> = (0..repeat.entries)
            .map(|entry| std::array::from_fn(|byte| convert(entry, byte as u8)))
            .collect();
        in_place_with(kernel::TABLE_8, &repeat, &tables)
    }

    /// The conversion in fixed point with an offset for each mean, if 32 bits hold it well.
    fn line(&self, input_flip: u8, output_flip: u8) -> Option<(Line, Vec<i32>)> {
        let &[scale] = self.scale.entries.as_slice() else { return None };
        let (from, to) = (self.from.affine(), self.to.affine());
        let per_real = f64::from(scale) / f64::from(to.scale);
        let gain = f64::from(from.scale) * per_real;
        let input_zero = f64::from(from.zero_point) + f64::from(input_flip);
        // The half makes the kernel's shift round to nearest.
        let base = f64::from(to.zero_point) + f64::from(output_flip) + 0.5 - gain * input_zero;
        let offsets = || self.mean.entries.iter().map(|&mean| base - f64::from(mean) * per_real);
        let unit = |shift: u8| f64::from(1 << shift);
        let shift = (16..=22).rev().find(|&shift| {
            offsets().all(|offset| (offset.abs() + 256.0 * gain.abs() + 1.0) * unit(shift) < 2e9)
        })?;
        let fixed = |real: f64| (real * unit(shift)).round() as i32;
        let line = Line { input_flip, output_flip, gain: fixed(gain), shift };
        Some((line, offsets().map(fixed).collect()))
    }
}

/// For a type of bytes, the bit whose flipping makes its values run from 0 to 255.
fn flip(dtype: DType) -> Option<u8> {
    match dtype {
        DType::U8 => Some(0),
        DType::I8 => Some(0x80),
        _ => None,
    }
}
