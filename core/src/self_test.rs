//! One inference whose result the image knows. `docs/sections/self-test.md` specifies it.

use serde::{Deserialize, Serialize};

use crate::image::{Crc, SectionTag};
use crate::tensor::DType;
use crate::wire::Reader;
use crate::{Error, Image, Runner};

/// A seed for a model's inputs, and the checksum of the outputs that the host got from them.
///
/// Passing shows that this firmware's kernels, on this chip, compute what the model's maker saw.
///
/// ```
/// use tazzina::{Error, Image, Model, SelfTest, kernel};
///
/// fn is_healthy(image: &Image, arena: &mut [u8]) -> Result<bool, Error> {
///     let model = Model::open(image, kernel::ALL)?;
///     SelfTest::open(image)?.passes(&mut model.runner(arena)?)
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SelfTest {
    seed: u32,
    #[serde(with = "postcard::fixint::le")]
    checksum: u32,
}

impl SelfTest {
    /// The image's self-test.
    pub fn open(image: &Image<'_>) -> Result<Self, Error> {
        let mut reader = Reader::new(image.section(SectionTag::SELF_TEST)?);
        reader.read().ok_or(Error::Section(SectionTag::SELF_TEST))
    }

    /// Runs the model, and makes the test that it has just passed.
    #[doc(hidden)]
    pub fn record(runner: &mut Runner<'_>, seed: u32) -> Result<Self, Error> {
        runner.reset();
        generate_inputs(runner, seed)?;
        runner.run()?;
        runner.reset();
        Ok(Self { seed, checksum: checksum_of_outputs(runner)? })
    }

    /// Runs one inference, and says whether the outputs are as expected. Any state is reset, before
    /// and after.
    pub fn passes(&self, runner: &mut Runner<'_>) -> Result<bool, Error> {
        Ok(Self::record(runner, self.seed)? == *self)
    }
}

#[inline(never)] // Keeps its locals off the stack during inference.
fn generate_inputs(runner: &mut Runner<'_>, mut state: u32) -> Result<(), Error> {
    for (index, port) in runner.model().inputs().enumerate() {
        for element in runner.input_bytes(index)?.chunks_exact_mut(port.dtype.size()) {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let bytes = element_bits(port.dtype, (state >> 24) as u8).to_le_bytes();
            element.iter_mut().zip(bytes).for_each(|(byte, drawn)| *byte = drawn);
        }
    }
    Ok(())
}

/// An ordinary value of any type. Floats lie between 0 and 1.
fn element_bits(dtype: DType, drawn: u8) -> u64 {
    let wide = u64::from(drawn);
    match dtype {
        DType::Bool => wide & 1,
        DType::U16 | DType::I16 => wide * 0x101,
        DType::F16 => 0x3800 | wide << 2,
        DType::F32 => (f32::from(drawn) * (1.0 / 256.0)).to_bits().into(),
        DType::F64 => 0x3FE << 52 | wide << 44,
        _ => wide,
    }
}

#[inline(never)] // As above.
fn checksum_of_outputs(runner: &Runner<'_>) -> Result<u32, Error> {
    let mut crc = Crc::default();
    for index in 0..runner.model().outputs().count() {
        let output = runner.output_tensor(index)?;
        for element in output.bytes().chunks_exact(output.dtype().size()) {
            // Processors disagree about the sign and the payload of a NaN.
            crc.update(if is_nan(output.dtype(), element) { &[0xFF] } else { element });
        }
    }
    Ok(crc.0)
}

fn is_nan(dtype: DType, element: &[u8]) -> bool {
    let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match dtype {
        DType::F16 => half::f16::from_bits(bits as u16).is_nan(),
        DType::F32 => f32::from_bits(bits as u32).is_nan(),
        DType::F64 => bits << 1 > f64::INFINITY.to_bits() << 1,
        _ => false,
    }
}
