//! GRU, LSTM and RNN.

use tazzina::op::{Activation, Cell, Clamp, Recurrent};

use super::step::Step;
use crate::Result;
use crate::import::common::{Operands, States};
use crate::ir::{Encoding, ValueId};

const WRITE_IT_OUT: &str = "write the cell out, as the body of a Loop or a Scan";

pub fn gru(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let linear_before_reset = step.attributes.flag("linear_before_reset", false)?;
    read(step, Cell::Gru { linear_before_reset })
}

pub fn lstm(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    step.attributes.expect("input_forget", 0)?;
    if let Some(peepholes) = step.optional(7)?
        && step.numbers(peepholes)?.iter().any(|&weight| weight != 0.0)
    {
        refuse!("peepholes are not supported"; "{WRITE_IT_OUT}");
    }
    read(step, Cell::Lstm)
}

pub fn rnn(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    read(step, Cell::Plain)
}

/// Gives the hidden vectors of all steps, then the last one, then an LSTM's last cell.
fn read(step: &mut Step<'_, '_>, cell: Cell) -> Result<Vec<ValueId>> {
    let directions: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let directions = step.attributes.choice("direction", &directions)?;
    let sequence = batch_first(step, 0)?;
    let steps = step[sequence].shape[1];
    if step.list_input(4)?.iter().any(|&length| length != steps as i64) {
        refuse!("sequences of different lengths are not supported";
            "pad them to one length, and export the model without sequence_lens");
    }
    let hidden = step.input(2).and_then(|recurrent| Ok(step[recurrent].shape.length(2)?))?;
    step.attributes.expect("hidden_size", hidden as i64)?;

    let mut outputs = [const { Vec::new() }; 3];
    for (direction, &backwards) in directions.iter().enumerate() {
        let op = Recurrent { backwards, ..Recurrent::new(cell, hidden, steps) };
        let op = with_activations(step, op, direction)?;
        let States { all, hidden, cell } = run(step, op, sequence, direction)?;
        outputs[0].push(if backwards { step.reverse(all, 1)? } else { all });
        outputs[1].push(hidden);
        outputs[2].extend(cell);
    }
    let has_batch_first = step.attributes.flag("layout", false)?;
    let mut results = Vec::new();
    for (index, parts) in outputs.iter().filter(|parts| !parts.is_empty()).enumerate() {
        let (axis, steps_first) =
            if index == 0 { (2, &[1, 2, 0, 3][..]) } else { (1, &[1, 0, 2][..]) };
        let result = step.stack(parts, axis)?;
        results.push(if has_batch_first { result } else { step.transpose(result, steps_first)? });
    }
    Ok(results)
}

/// Each direction lists the activations of its gates, its candidate and an LSTM's cell.
fn with_activations(step: &Step<'_, '_>, op: Recurrent, direction: usize) -> Result<Recurrent> {
    let activation = |name: &Vec<u8>| match &name.to_ascii_lowercase()[..] {
        b"tanh" => Ok(Activation::Tanh),
        b"sigmoid" => Ok(Activation::Sigmoid),
        b"relu" => Ok(Activation::Clamp(Clamp::RELU)),
        _ => Err(error!("only the activations Sigmoid, Tanh and Relu are supported")),
    };
    let count = op.cell.gates().saturating_sub(1).max(1);
    let mut lists = step.attributes.texts("activations")?.chunks(count).cycle();
    let names = lists.nth(direction).unwrap_or_default();
    Ok(match (op.cell, &names.iter().map(activation).collect::<Result<Vec<_>>>()?[..]) {
        (_, []) => op,
        (Cell::Plain, &[activation]) | (Cell::Gru { .. }, &[Activation::Sigmoid, activation]) => {
            Recurrent { activation, ..op }
        }
        (_, &[Activation::Sigmoid, activation, cell_activation]) => {
            Recurrent { activation, cell_activation, ..op }
        }
        _ => refuse!(
            "expected {count} activations for each direction, with Sigmoid for the gates";
            "{WRITE_IT_OUT}"
        ),
    })
}

/// A sequence or a first state, with the batch on its first axis.
fn batch_first(step: &mut Step<'_, '_>, position: usize) -> Result<ValueId> {
    let (input, has_batch_first) = (step.input(position)?, step.attributes.flag("layout", false)?);
    step.transpose(input, if has_batch_first { &[0, 1, 2] } else { &[1, 0, 2] })
}

/// One direction.
fn run(
    step: &mut Step<'_, '_>,
    op: Recurrent,
    sequence: ValueId,
    direction: usize,
) -> Result<States> {
    let own = |step: &mut Step<'_, '_>, all, axis| {
        step.part(all, axis, direction, 1).and_then(|own| step.squeeze(own, &[axis]))
    };
    let (weights, recurrent) = (step.input(1)?, step.input(2)?);
    let (weights, recurrent) = (own(step, weights, 0)?, own(step, recurrent, 0)?);
    let bias = match step.optional(3)? {
        Some(all) => own(step, all, 0).and_then(|both| step.reshape_open(both, &[2, -1]))?,
        None => step.zeros(&[2, op.rows()], Encoding::FLOAT)?,
    };
    let lengths = [step[sequence].shape[0], op.hidden];
    let first = |position| match step.has_input(position) {
        true => batch_first(step, position).and_then(|all| own(step, all, 1)),
        false => step.zeros(&lengths, Encoding::FLOAT),
    };
    let positions = if op.cell == Cell::Lstm { 5..7 } else { 5..6 };
    let state = positions.map(first).collect::<Result<Vec<_>>>()?;
    let (hidden, cell) = (state[0], state.get(1).copied());
    let operands = Operands { sequence, hidden, cell, weights, recurrent, bias, scales: None };
    step.recurrent_afresh(op, operands)
}
