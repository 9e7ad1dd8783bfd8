//! Refuses tensors of types that an operator does not take.
//!
//! The readers compute with numbers whatever their type, and would give such an operation some
//! result. What is valid but not supported, such as 16-bit layers, is left to them.

use tazzina::tensor::DType;

use super::schema::{Declared, Model, Operation};
use crate::Result;

/// What a tensor's elements stand for.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Float(DType),
    Quantised,
    Integer(DType),
    Bool,
}

impl Class {
    fn of(tensor: &Declared<'_>) -> Self {
        match tensor.dtype {
            DType::Bool => Self::Bool,
            DType::I8 | DType::U8 | DType::I16 if !tensor.scales.is_empty() => Self::Quantised,
            dtype if dtype.is_float() => Self::Float(dtype),
            dtype => Self::Integer(dtype),
        }
    }
}

/// A letter for each input, and one for all the outputs. A `+` repeats the letter before it.
///
/// | Letter | The tensor is |
/// |---|---|
/// | `R`, `N`, `A` | real (float or quantised); a number; anything. All capitals have one type |
/// | `r`, `q`, `f` | real; quantised; float |
/// | `i`, `b` | integers, such as axes; bool |
/// | `c` | a bias: integers if the capitals are quantised, and otherwise real |
/// | `_` | anything |
#[rustfmt::skip]
fn signature(operator: &str) -> Option<(&'static str, char)> {
    Some(match operator {
        "CEIL" | "ELU" | "EXP" | "FLOOR" | "GELU" | "HARD_SWISH" | "L2_NORMALIZATION" | "LEAKY_RELU"
        | "LOCAL_RESPONSE_NORMALIZATION" | "LOG" | "LOGISTIC" | "LOG_SOFTMAX" | "PRELU" | "RSQRT"
        | "SOFTMAX" | "SQRT" | "TANH" | "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "RELU" | "RELU6"
        | "RELU_0_TO_1" | "RELU_N1_TO_1" => ("R+", 'R'),
        "ABS" | "ADD" | "ADD_N" | "DIV" | "FLOOR_DIV" | "FLOOR_MOD" | "MAXIMUM" | "MINIMUM" | "MUL"
        | "NEG" | "POW" | "RANGE" | "ROUND" | "SIGN" | "SQUARE" | "SQUARED_DIFFERENCE"
        | "SUB" => ("N+", 'N'),
        "COS" | "L2_POOL_2D" | "SIN" => ("R", 'R'),
        "BROADCAST_ARGS" => ("ii", 'i'),
        "CUMSUM" => ("Ni", 'N'),
        "DYNAMIC_UPDATE_SLICE" => ("AAi", 'A'),
        "TFLM_DECODE (custom)" => ("_", '_'),
        "GATHER_ND" => ("Ai", 'A'),
        "TFLite_Detection_PostProcess (custom)" => ("r+", 'f'),
        "EQUAL" | "NOT_EQUAL" => ("AA", 'b'),
        "GREATER" | "GREATER_EQUAL" | "LESS" | "LESS_EQUAL" => ("NN", 'b'),
        "LOGICAL_AND" | "LOGICAL_NOT" | "LOGICAL_OR" => ("b+", 'b'),
        "SELECT" | "SELECT_V2" => ("bAA", 'A'),
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "FULLY_CONNECTED" | "BATCH_MATMUL" => ("Rrc", 'R'),
        "TRANSPOSE_CONV" => ("irRc", 'R'),
        "RESIZE_BILINEAR" => ("Ri", 'R'),
        "MEAN" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "SUM" => ("Ni", 'N'),
        "REDUCE_ALL" | "REDUCE_ANY" => ("bi", 'b'),
        "ARG_MAX" | "ARG_MIN" => ("Ai", 'i'),
        "BATCH_TO_SPACE_ND" | "BROADCAST_TO" | "DEPTH_TO_SPACE" | "EXPAND_DIMS" | "GATHER"
        | "MIRROR_PAD" | "RESHAPE" | "RESIZE_NEAREST_NEIGHBOR" | "REVERSE_V2" | "SLICE"
        | "SPACE_TO_BATCH_ND" | "SPACE_TO_DEPTH" | "SPLIT_V" | "SQUEEZE" | "STRIDED_SLICE" | "TILE"
        | "TRANSPOSE" | "UNPACK" => ("Ai+", 'A'),
        "CONCATENATION" | "PACK" | "ZEROS_LIKE" => ("A+", 'A'),
        "PAD" | "PADV2" => ("AiA", 'A'),
        "FILL" | "SPLIT" => ("iA", 'A'),
        "EMBEDDING_LOOKUP" => ("ir", 'r'),
        "ASSIGN_VARIABLE" | "CALL_ONCE" | "READ_VARIABLE" | "VAR_HANDLE" => ("", '_'),
        "DENSIFY" => ("A", 'A'),
        "FAKE_QUANT" => ("f", 'f'),
        // These readers check their own types.
        "COMPLEX_ABS" | "IMAG" | "REAL" | "RFFT2D" => ("", '_'),
        _ if operator.starts_with("Signal") => ("", '_'),
        "IF" => ("b", '_'),
        "WHILE" => ("", '_'),
        "BIDIRECTIONAL_SEQUENCE_LSTM" | "BIDIRECTIONAL_SEQUENCE_RNN" | "SVDF"
        | "UNIDIRECTIONAL_SEQUENCE_LSTM" | "UNIDIRECTIONAL_SEQUENCE_RNN" => ("Rrr", 'R'),
        "CIRCULAR_BUFFER (custom)" => ("q", '_'),
        "CAST" => ("_", '_'),
        "SHAPE" => ("_", 'i'),
        "QUANTIZE" => ("r", 'q'),
        "DEQUANTIZE" => ("r", 'f'),
        _ => return None,
    })
}

const TAKE_COMPLEX: [&str; 7] =
    ["COMPLEX_ABS", "EXPAND_DIMS", "IMAG", "REAL", "RESHAPE", "RFFT2D", "SQUEEZE"];

pub fn check(model: &Model<'_>, operation: &Operation<'_>) -> Result<()> {
    let takes_complex = TAKE_COMPLEX.contains(&operation.operator.as_str());
    if !takes_complex
        && operation.inputs.iter().chain(&operation.outputs).any(|&it| model.is_complex(it))
    {
        refuse!("it has a complex tensor, and only {} can", TAKE_COMPLEX.join(", ");
            "take tf.abs, tf.math.real or tf.math.imag straight after the FFT");
    }
    let Some((inputs, output)) = signature(&operation.operator) else { return Ok(()) };
    let repeated = inputs.strip_suffix('+').and_then(|letters| letters.chars().next_back());
    let letters = inputs.trim_end_matches('+').chars().chain(repeated.into_iter().cycle());
    let inputs = operation.inputs.iter().zip(letters).map(|(&it, letter)| ("input", it, letter));
    let outputs = operation.outputs.iter().map(|&index| ("output", index, output));

    let mut first = None;
    for (role, index, letter) in inputs.chain(outputs).filter(|it| it.1 >= 0 && it.2 != '_') {
        let tensor = model.tensor(index)?;
        let class = Class::of(&tensor);
        let is_real = matches!(class, Class::Float(_)) || !tensor.scales.is_empty();
        let is_integer = !tensor.dtype.is_float() && class != Class::Bool;
        let (fits, wanted) = match letter {
            'R' => (matches!(class, Class::Float(_) | Class::Quantised), "float or quantised"),
            'c' if matches!(first, Some((_, Class::Quantised))) => (is_integer, "integers"),
            'r' | 'c' => (is_real, "float or quantised"),
            'q' => (!tensor.scales.is_empty(), "quantised"),
            'f' => (tensor.dtype.is_float(), "float"),
            'N' => (class != Class::Bool, "a number"),
            'i' => (is_integer, "integers"),
            'b' => (class == Class::Bool, "bool"),
            _ => (true, ""),
        };
        if !fits {
            refuse!("its {role} {} and must be {wanted}", describe(model, index)?; "{HELP}");
        }
        if letter.is_ascii_uppercase() {
            let (other, others_class) = *first.get_or_insert((index, class));
            if class != others_class {
                let (other, own) = (describe(model, other)?, describe(model, index)?);
                refuse!("{other} and {own} and the two must have one type"; "{HELP}");
            }
        }
    }
    Ok(())
}

const HELP: &str = "convert the model again with tf.lite.TFLiteConverter";

fn describe(model: &Model<'_>, index: i64) -> Result<String> {
    let (name, tensor) = (model.name(index)?, model.tensor(index)?);
    Ok(match Class::of(&tensor) {
        Class::Quantised => format!("{name:?} is quantised {},", tensor.dtype),
        Class::Integer(dtype) => format!("{name:?} is {dtype} with no scale,"),
        _ => format!("{name:?} is {},", tensor.dtype),
    })
}

#[cfg(test)]
mod tests {
    use crate::import::tflite::OPERATORS;

    #[test]
    fn every_operator_that_is_read_has_a_signature() {
        for operator in OPERATORS {
            assert!(super::signature(operator.name).is_some(), "{}", operator.name);
        }
    }
}
