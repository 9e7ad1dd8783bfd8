//! TFLM_DECODE, which gives constants that TFLite Micro's tools have compressed. They are decoded
//! here, so the flash image holds them whole.

use super::schema::Declared;
use super::step::Step;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::ValueId;

/// Each output has two inputs: its bits, and a header with the tables that they refer to.
pub fn decode(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    (0..step.output_count()).map(|position| constant(step, position)).collect()
}

fn constant(step: &mut Step<'_>, position: usize) -> Result<ValueId> {
    let (coded, ancillary) = (step.declared(2 * position)?, step.declared(2 * position + 1)?);
    let output = step.declared_output_at(position)?;
    step.reserve(output.shape.elements())?;
    let bits = Bits { bytes: coded.data, position: 0 };
    let bytes = match ancillary.data.split_first_chunk::<16>() {
        Some((&[0, 1, _, _, 1, width, stride, ..], table)) => {
            looked_up(bits, table, &output, width & 7, stride)
        }
        Some((&[1, 1, _, _, 1, sizes, ..], tables)) => huffman(bits, tables, &output, sizes),
        Some((&[2, 1, _, _, 1, ..], values)) => pruned(bits, values, &output),
        _ => refuse!("only constants compressed with a table, a Huffman code or pruning are read";
            "use the model as it was before compression"),
    };
    let Some(bytes) = bytes else {
        refuse!("the file is damaged: output {position}'s code does not suit its shape and tables";
            "compress the model again");
    };
    let value = step.graph.constant(Tensor::from_bytes(output.dtype, output.shape, &bytes)?);
    // Only a layer's weights have several scales, and it reads them from the file.
    if output.scales.len() < 2 {
        step.graph[value].encoding = output.encoding()?;
    }
    Ok(value)
}

/// Bits from each byte's highest on.
struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Bits<'_> {
    /// A Huffman code looks ahead, so those beyond the end are 0.
    fn peek(&self, count: usize) -> usize {
        let bit = |at: usize| self.bytes.get(at / 8).map_or(0, |byte| byte >> (7 - at % 8) & 1);
        (self.position..self.position + count)
            .fold(0, |number, at| number << 1 | usize::from(bit(at)))
    }

    fn take(&mut self, count: usize) -> Option<usize> {
        let number = self.peek(count);
        self.position += count;
        (self.position <= 8 * self.bytes.len()).then_some(number)
    }
}

/// The number of each element's scale.
fn channels(tensor: &Declared<'_>) -> Option<impl Iterator<Item = usize> + use<>> {
    let [_, count, run] = match tensor.scales.len() {
        ..2 => [1; 3],
        _ => tensor.shape.around(tensor.quantised_axis).ok()?,
    };
    Some((0..tensor.shape.elements()).map(move |index| index / run % count))
}

/// Each element is an index of `width` bits into its channel's table.
fn looked_up(
    mut bits: Bits<'_>,
    tables: &[u8],
    output: &Declared<'_>,
    width: u8,
    stride: u8,
) -> Option<Vec<u8>> {
    let (mut bytes, size) = (Vec::new(), output.dtype.size());
    for channel in channels(output)? {
        let entry = channel * usize::from(stride) + bits.take(width.into())?;
        bytes.extend(tables.chunks_exact(size).nth(entry)?);
    }
    Some(bytes)
}

/// A bit for each element says whether it is the next of `values`, or else the zero point.
fn pruned(mut bits: Bits<'_>, mut values: &[u8], output: &Declared<'_>) -> Option<Vec<u8>> {
    let (mut bytes, size) = (Vec::new(), output.dtype.size());
    for channel in channels(output)? {
        let zero = output.zero_points.get(channel).unwrap_or(&0).to_le_bytes();
        bytes.extend(if bits.take(1)? == 1 { values.split_off(..size)? } else { &zero[..size] });
    }
    Some(bytes)
}

/// An entry's top bit says whether its low bits are a symbol or the distance to a further table.
/// The next four count the bits that the symbol uses, or that table's less one.
fn huffman(mut bits: Bits<'_>, tables: &[u8], output: &Declared<'_>, sizes: u8) -> Option<Vec<u8>> {
    let (mut bytes, entry_bytes) = (Vec::new(), if sizes & 1 == 1 { 4 } else { 2 });
    let value_bits = 8 * entry_bytes - 5;
    for _ in 0..output.shape.elements() {
        let (mut place, mut width) = (0, usize::from(sizes >> 4) + 1);
        let symbol = loop {
            place += bits.peek(width);
            let entry = tables.chunks_exact(entry_bytes).nth(place)?;
            let entry = entry.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte));
            let (count, value) = (entry >> value_bits & 15, entry & ((1 << value_bits) - 1));
            if entry >> value_bits & 16 != 0 {
                bits.take(count.min(width))?;
                break value as u32;
            }
            bits.take(width)?;
            (place, width) = (place + value, count + 1);
        };
        bytes.extend(symbol.to_le_bytes().get(..output.dtype.size())?);
    }
    Some(bytes)
}
