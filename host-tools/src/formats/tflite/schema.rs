//! The parts of TFLite's schema that inference needs.

use tazzina::tensor::{DType, Quantisation, Shape};

use super::flatbuffer::{Table, span};
use crate::Result;
use crate::formats::import::{count, shape_of};
use crate::graph::Encoding;

/// The names of the built-in operators, in the order of their codes.
const BUILTINS: &str = include_str!("builtins.txt");
const CUSTOM: i32 = 32;

/// A model's first subgraph.
pub struct Model<'a> {
    file: &'a [u8],
    buffers: Vec<Table<'a>>,
    tensors: Vec<Table<'a>>,
    /// Indices of tensors.
    pub inputs: Vec<i64>,
    pub outputs: Vec<i64>,
    pub operations: Vec<Operation<'a>>,
}

/// One use of an operator.
pub struct Operation<'a> {
    pub operator: String,
    /// -1 stands for an input that is left out.
    pub inputs: Vec<i64>,
    pub outputs: Vec<i64>,
    pub options: Table<'a>,
}

/// What the file says of a tensor.
pub struct Declared<'a> {
    pub shape: Shape,
    pub dtype: DType,
    /// None, one, or one for each position of `quantised_axis`.
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub quantised_axis: usize,
    /// Empty, unless it is a constant.
    pub data: &'a [u8],
}

impl<'a> Model<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        if span(file, 4, 4)? != b"TFL3" {
            refuse!("this is not a TFLite model"; "write one with tf.lite.TFLiteConverter");
        }
        let root = Table::root(file)?;
        let Some(&subgraph) = root.tables(2)?.first() else { refuse!("the model has no graph") };
        let operators = root.tables(1)?;
        let (mut operations, mut references) = (Vec::new(), 0);
        for table in subgraph.tables(3)? {
            let operator =
                operator_name(entry(&operators, table.number::<u32>(0)?.into(), "operator code")?)?;
            let (inputs, outputs) = (table.integers(1)?, table.integers(2)?);
            // Tables can share their vectors, so a damaged file could list more than it holds.
            references += inputs.len() + outputs.len();
            if references > file.len() {
                refuse!("the file is damaged: its operators list more tensors than it can hold");
            }
            operations.push(Operation { operator, inputs, outputs, options: table.table(4)? });
        }
        let (inputs, outputs) = (subgraph.integers(1)?, subgraph.integers(2)?);
        Ok(Self {
            file,
            buffers: root.tables(4)?,
            tensors: subgraph.tables(0)?,
            inputs,
            outputs,
            operations,
        })
    }

    /// The names of all tensors, by index.
    pub fn names(&self) -> Result<Vec<String>> {
        (0..self.tensors.len() as i64).map(|index| self.name(index)).collect()
    }

    pub fn name(&self, tensor: i64) -> Result<String> {
        let name = entry(&self.tensors, tensor, "tensor")?.name(3)?;
        Ok(if name.is_empty() { format!("tensor_{tensor}") } else { name })
    }

    pub fn tensor(&self, index: i64) -> Result<Declared<'a>> {
        let table = entry(&self.tensors, index, "tensor")?;
        if table.flag(5)? {
            refuse!("tensors that keep state between runs are not supported");
        }
        if table.has(6) {
            refuse!("sparse tensors are not supported"; "convert the model without EXPERIMENTAL_SPARSITY");
        }
        let (shape, dtype) = (shape_of(&table.integers(0)?)?, dtype(table.number(1)?)?);
        let quantisation = if dtype.is_float() { Table::default() } else { table.table(4)? };
        Ok(Declared {
            shape,
            dtype,
            scales: quantisation.numbers(2)?,
            zero_points: quantisation.numbers(3)?,
            // Old files name axis 3 of their biases.
            quantised_axis: if shape.rank() > 1 {
                count(quantisation.number::<i32>(6)?)?
            } else {
                0
            },
            data: self.buffer(table.number(2)?)?,
        })
    }

    fn buffer(&self, index: u32) -> Result<&'a [u8]> {
        if index == 0 {
            return Ok(&[]);
        }
        let buffer = entry(&self.buffers, index.into(), "buffer")?;
        match buffer.number::<u64>(1)? {
            0 | 1 => buffer.bytes(0),
            offset => span(self.file, offset as usize, buffer.number::<u64>(2)? as usize),
        }
    }
}

impl Declared<'_> {
    /// The encoding of a tensor that has one scale at most.
    pub fn encoding(&self) -> Result<Encoding> {
        let zero_point = self.zero_points.first().copied().unwrap_or(0);
        let range = match self.dtype {
            DType::I8 => -128..=127,
            DType::U8 => 0..=255,
            _ => -32768..=32767,
        };
        let quantisation = match self.scales[..] {
            [] => None,
            [scale] if scale > 0.0 && scale.is_finite() && range.contains(&zero_point) => {
                Some(Quantisation { scale, zero_point: zero_point as i32 })
            }
            [scale] => refuse!("a scale of {scale} with a zero point of {zero_point} is not valid"),
            _ => refuse!("only weights can have a scale for each channel"),
        };
        Ok(Encoding { dtype: self.dtype, quantisation })
    }
}

fn entry<'a>(tables: &[Table<'a>], index: i64, kind: &str) -> Result<Table<'a>> {
    let table = usize::try_from(index).ok().and_then(|index| tables.get(index));
    table.copied().ok_or_else(|| error!("the file is damaged: it has no {kind} {index}"))
}

fn operator_name(code: Table<'_>) -> Result<String> {
    let number = code.number::<i32>(3)?.max(code.number::<i8>(0)?.into());
    if number == CUSTOM {
        return Ok(format!("{} (custom)", code.name(1)?));
    }
    let name = BUILTINS.split_ascii_whitespace().nth(count(number)?);
    Ok(name.map_or_else(|| format!("built-in operator {number}"), str::to_owned))
}

fn dtype(code: u8) -> Result<DType> {
    Ok(match code {
        0 => DType::F32,
        1 => DType::F16,
        2 => DType::I32,
        3 => DType::U8,
        4 => DType::I64,
        6 => DType::Bool,
        7 => DType::I16,
        9 => DType::I8,
        10 => DType::F64,
        12 => DType::U64,
        15 => DType::U32,
        16 => DType::U16,
        _ => refuse!(
            "tensors of type {code} (text, complex numbers, fewer than 8 bits) are not supported"
        ),
    })
}
