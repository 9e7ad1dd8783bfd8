//! The fused LSTM and RNN operators, and SVDF.

use tazzina::op::{Activation, Cell, Clamp, Op, Recurrent, Svdf};
use tazzina::tensor::{DType, Shape};

use super::fields::{bidirectional_lstm, bidirectional_rnn, lstm, sequence_lstm, svdf};
use super::flatbuffer::Field;
use super::layers::activate;
use super::step::Step;
use crate::Result;
use crate::import::StateMode;
use crate::import::common::{Operands, count};
use crate::ir::{Encoding, ValueId};

/// Where one direction's tensors are among an operation's inputs.
struct Positions {
    /// For each gate in ONNX's order: its input weights, its recurrent weights and its bias.
    gates: Vec<[usize; 3]>,
    /// The hidden vector, then an LSTM's cell.
    state: Vec<usize>,
}

impl Positions {
    /// An LSTM whose 17 weights and biases start at `first`.
    fn lstm(step: &Step<'_>, first: usize, state: usize) -> Result<Self> {
        let variants = [
            ("a coupled input and forget gate", !step.has_input(first)),
            ("peepholes", (8..11).any(|at| step.has_input(first + at))),
            ("a projection", step.has_input(first + 15)),
        ];
        if let Some((variant, _)) = variants.iter().find(|(_, is_used)| *is_used) {
            refuse!("an LSTM with {variant} is not supported"; "{UNFUSED}");
        }
        let gates = [0, 3, 1, 2].map(|gate| [0, 4, 11].map(|part| first + part + gate));
        Ok(Self { gates: gates.into(), state: vec![state, state + 1] })
    }

    fn plain(first: usize) -> Self {
        Self { gates: vec![[first, first + 1, first + 2]], state: vec![first + 3] }
    }
}

const UNFUSED: &str = "write the cell out in Keras, as a layer for keras.layers.RNN";

/// The options that both directions share.
#[derive(Clone, Copy)]
struct Options {
    activation: Activation,
    clip: f32,
    is_time_major: bool,
}

impl Options {
    fn lstm(step: &Step<'_>, is_time_major: bool) -> Result<Self> {
        let activation = activation(step, lstm::FUSED_ACTIVATION_FUNCTION)?;
        Ok(Self { activation, clip: step.options.number(lstm::CELL_CLIP)?, is_time_major })
    }

    fn plain(step: &Step<'_>) -> Result<Self> {
        let activation = activation(step, bidirectional_rnn::FUSED_ACTIVATION_FUNCTION)?;
        let is_time_major = step.options.flag(bidirectional_rnn::TIME_MAJOR)?;
        Ok(Self { activation, clip: 0.0, is_time_major })
    }
}

pub fn sequence_lstm(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    if (20..24).any(|position| step.has_input(position)) {
        refuse!("an LSTM with layer normalisation is not supported"; "{UNFUSED}");
    }
    let options = Options::lstm(step, step.options.flag(sequence_lstm::TIME_MAJOR)?)?;
    Ok(vec![direction(step, options, &Positions::lstm(step, 1, 18)?, false)?])
}

pub fn sequence_rnn(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    Ok(vec![direction(step, Options::plain(step)?, &Positions::plain(1), false)?])
}

pub fn bidirectional_lstm(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let is_time_major = step.options.number_or(bidirectional_lstm::TIME_MAJOR, 1_u8)? != 0;
    let positions = [Positions::lstm(step, 1, 35)?, Positions::lstm(step, 18, 37)?];
    both(
        step,
        Options::lstm(step, is_time_major)?,
        positions,
        39,
        bidirectional_lstm::MERGE_OUTPUTS,
    )
}

pub fn bidirectional_rnn(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let positions = [Positions::plain(1), Positions::plain(5)];
    both(step, Options::plain(step)?, positions, 9, bidirectional_rnn::MERGE_OUTPUTS)
}

fn both(
    step: &mut Step<'_>,
    options: Options,
    [forwards, backwards]: [Positions; 2],
    auxiliary: usize,
    merge: Field,
) -> Result<Vec<ValueId>> {
    if step.has_input(auxiliary) {
        refuse!("an auxiliary input is not supported"; "use keras.layers.Bidirectional");
    }
    let outputs = vec![
        direction(step, options, &forwards, false)?,
        direction(step, options, &backwards, true)?,
    ];
    Ok(if step.options.flag(merge)? { vec![step.concat(&outputs, 2)?] } else { outputs })
}

/// The hidden vectors of one direction, in the order and the layout of the input.
fn direction(
    step: &mut Step<'_>,
    options: Options,
    positions: &Positions,
    backwards: bool,
) -> Result<ValueId> {
    let order = if options.is_time_major { [1, 0, 2] } else { [0, 1, 2] };
    let sequence = step.input(0).and_then(|input| step.transpose(input, &order))?;
    let [batch, steps, _] = step[sequence].shape.around(1)?;
    let hidden = step.declared(positions.gates[0][0])?.shape.length(0)?;
    let Options { activation, clip, .. } = options;
    let op = Recurrent {
        backwards,
        activation,
        cell_activation: activation,
        cell_clip: if clip > 0.0 { Clamp { min: -clip, max: clip } } else { Clamp::NONE },
        ..Recurrent::new(
            if positions.gates.len() == 1 { Cell::Plain } else { Cell::Lstm },
            hidden,
            steps,
        )
    };

    let usual = if steps == 1 { StateMode::Keep } else { StateMode::Reset };
    let unset: Vec<_> = positions.state.iter().filter(|&&it| step.is_unset_variable(it)).collect();
    if !unset.is_empty() && !step.keeps_state(steps, usual) {
        for &position in unset {
            let declared = step.declared(position)?;
            let zeros = step.zeros(&[batch, hidden], declared.encoding()?)?;
            step.assign(position, zeros)?;
        }
    }
    let state = positions.state.iter().map(|&it| step.input(it)).collect::<Result<Vec<_>>>()?;
    let operands = operands(step, positions, sequence, &state)?;
    let last = step.recurrent(op, operands)?;
    for (&position, value) in positions.state.iter().zip([last.hidden].into_iter().chain(last.cell))
    {
        if step.is_variable(position) {
            step.assign(position, value)?;
        }
    }
    let all = if backwards { step.reverse(last.all, 1)? } else { last.all };
    let all = step.transpose(all, &order)?;
    let (shape, declared) = (step[all].shape, step.declared_output()?.encoding()?);
    step.reinterpret(all, shape, declared)
}

/// Stacks the gates. Weights of int8 stay so, whether the sequence is float or not.
fn operands(
    step: &mut Step<'_>,
    positions: &Positions,
    sequence: ValueId,
    state: &[ValueId],
) -> Result<Operands> {
    let is_quantised = step[sequence].encoding.quantisation.is_some();
    let mut scales = Vec::new();
    for position in
        [0, 1].into_iter().flat_map(|part| positions.gates.iter().map(move |it| it[part]))
    {
        let weights = step.declared(position)?;
        if weights.dtype == DType::I8 && weights.zero_points.iter().all(|&zero| zero == 0) {
            let rows = weights.shape.length(0)?;
            step.reserve(rows)?;
            let is_by_row = weights.scales.len() == 1 || weights.quantised_axis == 0;
            let usable =
                weights.scales.iter().filter(|it| is_by_row && **it >= 0.0 && it.is_finite());
            scales.extend(usable.cycle().take(rows));
        }
    }
    let mut stacked = |part: usize, is_stored: bool| {
        let read = |gate: &[usize; 3]| match is_stored {
            true => step.stored(gate[part]),
            false => step.real(gate[part]),
        };
        let gates = positions.gates.iter().map(read).collect::<Result<Vec<_>>>()?;
        step.concat(&gates, 0)
    };
    let bias = stacked(2, is_quantised)?;
    let has_int8_weights = !scales.is_empty();
    let (weights, recurrent) = (stacked(0, has_int8_weights)?, stacked(1, has_int8_weights)?);
    let rows = step[bias].shape.elements();
    if (is_quantised || has_int8_weights) && scales.len() != 2 * rows {
        refuse!("quantised weights must be symmetric int8, with a bias for each row";
            "convert the model with tf.lite.OpsSet.TFLITE_BUILTINS_INT8, or leave it float");
    }
    let bias = match is_quantised {
        true => step.convert(bias, Encoding::plain(DType::I64))?,
        false => bias,
    };
    let encoding = step[bias].encoding;
    let none = step.zeros(&[rows], encoding)?;
    let bias = step.concat(&[bias, none], 0).and_then(|both| step.reshape(both, &[2, rows]))?;
    let scales =
        has_int8_weights.then(|| step.vector(&scales).and_then(|it| step.reshape(it, &[2, rows])));
    let (hidden, cell, scales) = (state[0], state.get(1).copied(), scales.transpose()?);
    Ok(Operands { sequence, hidden, cell, weights, recurrent, bias, scales })
}

fn activation(step: &Step<'_>, field: Field) -> Result<Activation> {
    Ok(match step.options.number::<u8>(field)? {
        0 => Activation::Clamp(Clamp::NONE),
        1 => Activation::Clamp(Clamp::RELU),
        2 => Activation::Clamp(Clamp { min: -1.0, max: 1.0 }),
        3 => Activation::Clamp(Clamp::RELU6),
        4 => Activation::Tanh,
        other => refuse!("the fused activation {other} is not supported"),
    })
}

/// Its state is in a form of its own, so no other operation can read the variable.
pub fn svdf(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let input = step.input(0)?;
    let is_quantised = step[input].encoding.quantisation.is_some();
    let (rank, times) = (count(step.option(svdf::RANK)?)?, step.declared(2)?.shape);
    let Some(outputs) = times.length(0)?.checked_div(rank) else { refuse!("its rank cannot be 0") };
    let op = Svdf { outputs, rank, memory: times.length(1)? };

    let mut weights =
        |position| if is_quantised { step.input(position) } else { step.real(position) };
    let (features, times) = (weights(1)?, weights(2)?);
    let bias = match (step.has_input(3), is_quantised) {
        (true, true) => step.stored(3)?,
        (true, false) => step.real(3)?,
        (false, true) => step.zeros(&[outputs], Encoding::plain(DType::I32))?,
        (false, false) => step.zeros(&[outputs], Encoding::FLOAT)?,
    };
    let shape = Shape::new(&[1, op.state(step[input].shape.length(0)?)])?;
    let (name, encoding) = (format!("{}/state", step.layer), step.declared(4)?.encoding()?);
    let (before, _) = step.state(&name, shape, encoding, None)?;

    let (layer, declared) = (step.layer.clone(), step.declared_output()?.encoding()?);
    let output = step.graph.add(&layer, Op::Svdf(op), &[input, before, features, times, bias])?;
    let after = step.graph.last_node().outputs[1];
    step.graph.update(before, after);
    step.graph[output].encoding = declared;
    // TFLite Micro leaves the activation to the range of an int8 output.
    Ok(vec![match is_quantised {
        true => output,
        false => activate(step, output, svdf::FUSED_ACTIVATION_FUNCTION)?,
    }])
}
