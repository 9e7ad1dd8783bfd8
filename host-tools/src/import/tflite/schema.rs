//! The parts of TFLite's schema that inference needs.

use std::collections::HashMap;

use tazzina::tensor::{DType, Quantisation, Shape};

use super::fields::{
    buffer, call_once, control_flow, model, operator, operator_code, quantization, sub_graph,
    tensor,
};
use super::flatbuffer::{Table, span};
use crate::Result;
use crate::import::common::{count, shape_of};
use crate::ir::Encoding;

/// The names of the built-in operators, in the order of their codes.
const BUILTINS: &str = include_str!("builtins.txt");
const CUSTOM: i32 = 32;
const COMPLEX64: u8 = 8;

/// A model, seen from one of its subgraphs.
pub struct Model<'a> {
    index: i64,
    file: &'a [u8],
    buffers: Vec<Table<'a>>,
    tensors: Vec<Table<'a>>,
    /// Indices of tensors.
    pub inputs: Vec<i64>,
    pub outputs: Vec<i64>,
    pub operations: Vec<Operation<'a>>,
    /// The options of each VAR_HANDLE, by the tensor that it gives.
    pub handles: HashMap<i64, Table<'a>>,
}

/// One use of an operator.
#[derive(Clone)]
pub struct Operation<'a> {
    pub operator: String,
    /// -1 stands for an input that is left out.
    pub inputs: Vec<i64>,
    pub outputs: Vec<i64>,
    pub options: Table<'a>,
    /// A FlexBuffer, if the operator is a custom one.
    pub custom_options: &'a [u8],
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
    /// The bits of each element there, if several share a byte.
    pub packed_bits: Option<usize>,
    /// Which elements are there, if not all.
    pub sparsity: Option<Table<'a>>,
    /// Whether it keeps its contents from one run to the next.
    pub is_variable: bool,
}

impl<'a> Model<'a> {
    /// The main subgraph.
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        if span(file, 4, 4)? != b"TFL3" {
            refuse!("this is not a TFLite model"; "write one with tf.lite.TFLiteConverter");
        }
        Self::parse_subgraph(file, 0)
    }

    /// Another subgraph of the same file.
    pub fn subgraph(&self, index: i64) -> Result<Self> {
        Self::parse_subgraph(self.file, index)
    }

    pub fn is_main(&self) -> bool {
        self.index == 0
    }

    fn parse_subgraph(file: &'a [u8], index: i64) -> Result<Self> {
        let root = Table::root(file)?;
        let subgraphs = root.tables(model::SUBGRAPHS)?;
        if subgraphs.is_empty() {
            refuse!("the model has no graph");
        }
        let subgraph = entry(&subgraphs, index, "subgraph")?;
        let operators = root.tables(model::OPERATOR_CODES)?;
        let (mut operations, mut references) = (Vec::new(), 0);
        for table in subgraph.tables(sub_graph::OPERATORS)? {
            let code = table.number::<u32>(operator::OPCODE_INDEX)?;
            let operator = operator_name(entry(&operators, code.into(), "operator code")?)?;
            let (inputs, outputs) =
                (table.integers(operator::INPUTS)?, table.integers(operator::OUTPUTS)?);
            // Tables can share their vectors, so a damaged file could list more than it holds.
            references += inputs.len() + outputs.len();
            if references > file.len() {
                refuse!("the file is damaged: its operators list more tensors than it can hold");
            }
            let options = table.table(operator::BUILTIN_OPTIONS)?;
            let custom_options = table.bytes(operator::CUSTOM_OPTIONS)?;
            operations.push(Operation { operator, inputs, outputs, options, custom_options });
        }
        let (inputs, outputs) =
            (subgraph.integers(sub_graph::INPUTS)?, subgraph.integers(sub_graph::OUTPUTS)?);
        let handles = operations.iter().filter(|it| it.operator == "VAR_HANDLE");
        Ok(Self {
            index,
            handles: handles.filter_map(|it| Some((*it.outputs.first()?, it.options))).collect(),
            file,
            buffers: root.tables(model::BUFFERS)?,
            tensors: subgraph.tables(sub_graph::TENSORS)?,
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
        let name = entry(&self.tensors, tensor, "tensor")?.name(tensor::NAME)?;
        Ok(if name.is_empty() { format!("tensor_{tensor}") } else { name })
    }

    /// An operation goes by the name of its first output, or else of its last input.
    pub fn name_of(&self, operation: &Operation<'_>) -> Result<String> {
        let tensor = operation.outputs.first().or(operation.inputs.last());
        tensor.map_or_else(|| Ok(operation.operator.to_lowercase()), |&tensor| self.name(tensor))
    }

    /// A complex tensor is declared as floats, with a last axis of its two parts.
    pub fn is_complex(&self, index: i64) -> bool {
        let code = entry(&self.tensors, index, "tensor").and_then(|it| it.number(tensor::TYPE));
        matches!(code, Ok(COMPLEX64))
    }

    pub fn tensor(&self, index: i64) -> Result<Declared<'a>> {
        let table = entry(&self.tensors, index, "tensor")?;
        let mut lengths = table.integers(tensor::SHAPE)?;
        lengths.extend(self.is_complex(index).then_some(2));
        let data = self.buffer(table.number(tensor::BUFFER)?)?;
        let (dtype, packed_bits) = match table.number(tensor::TYPE)? {
            17 if !data.is_empty() => (DType::I8, Some(4)),
            19 if !data.is_empty() => (DType::I8, Some(2)),
            20 if !data.is_empty() => (DType::U8, Some(4)),
            code => (dtype(code)?, None),
        };
        let shape = shape_of(&lengths)?;
        let quantisation =
            if dtype.is_float() { Table::default() } else { table.table(tensor::QUANTIZATION)? };
        Ok(Declared {
            shape,
            dtype,
            scales: quantisation.numbers(quantization::SCALE)?,
            zero_points: quantisation.numbers(quantization::ZERO_POINT)?,
            // Old files name axis 3 of their biases.
            quantised_axis: if shape.rank() > 1 {
                count(quantisation.number::<i32>(quantization::QUANTIZED_DIMENSION)?)?
            } else {
                0
            },
            is_variable: table.flag(tensor::IS_VARIABLE)?,
            data,
            packed_bits,
            sparsity: table
                .has(tensor::SPARSITY)
                .then(|| table.table(tensor::SPARSITY))
                .transpose()?,
        })
    }

    fn buffer(&self, index: u32) -> Result<&'a [u8]> {
        if index == 0 {
            return Ok(&[]);
        }
        let buffer = entry(&self.buffers, index.into(), "buffer")?;
        match buffer.number::<u64>(buffer::OFFSET)? {
            0 | 1 => buffer.bytes(buffer::DATA),
            offset => {
                span(self.file, offset as usize, buffer.number::<u64>(buffer::SIZE)? as usize)
            }
        }
    }
}

impl Operation<'_> {
    /// The indices of the subgraphs that it calls.
    pub fn subgraphs(&self) -> Result<Vec<i64>> {
        let fields: &[_] = match self.operator.as_str() {
            "CALL_ONCE" => &[call_once::INIT_SUBGRAPH_INDEX],
            "WHILE" | "IF" => &[control_flow::FIRST_SUBGRAPH, control_flow::SECOND_SUBGRAPH],
            _ => &[],
        };
        fields.iter().map(|&field| Ok(self.options.number::<i32>(field)?.into())).collect()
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
    let deprecated = code.number::<i8>(operator_code::DEPRECATED_BUILTIN_CODE)?;
    let number = code.number::<i32>(operator_code::BUILTIN_CODE)?.max(deprecated.into());
    if number == CUSTOM {
        return Ok(format!("{} (custom)", code.name(operator_code::CUSTOM_CODE)?));
    }
    let name = BUILTINS.split_ascii_whitespace().nth(count(number)?);
    Ok(name.map_or_else(|| format!("built-in operator {number}"), str::to_owned))
}

fn dtype(code: u8) -> Result<DType> {
    Ok(match code {
        0 | COMPLEX64 => DType::F32,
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
            "tensors of type {code} (text, complex128, activations of fewer than 8 bits) are not supported"
        ),
    })
}
