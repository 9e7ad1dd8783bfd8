//! TFLite Micro's CIRCULAR_BUFFER: a sliding buffer that may end most runs early.
//!
//! Here a run always goes to its end. Where TFLite Micro would have stopped, all later state and
//! the outputs keep the values that they had.

use tazzina::op::{Binary, Concat, Gather, Op};
use tazzina::tensor::Shape;

use super::step::Step;
use crate::Result;
use crate::ir::{Encoding, Graph, State, ValueId, generated_name};

/// A point that a run passes only if `is_open` is 1.
pub struct Gate {
    is_open: ValueId,
    /// The new value of each state, as far as the run has come there.
    state: Vec<ValueId>,
}

pub fn read(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (row, output, name) = (step.input(0)?, step.declared_output()?, step.layer.clone());
    let (&[1, rows @ (1..), width, depth], 0) = (&output.shape[..], step.reading.depth) else {
        refuse!("it must have four axes and a batch of 1, and be in no loop or branch");
    };
    let encoding = output.encoding()?;
    let row = step.reinterpret(row, Shape::new(&[1, 1, width, depth])?, encoding)?;
    let (before, old) = step.state(&name, output.shape, encoding, None)?;
    let kept = step.part(old, 1, 1, rows - 1)?;
    let window = step.concat(&[kept, row], 1)?;
    step.update(before, window)?;

    let period = step.custom_options()?.number("cycles_max")?.filter(|&it| it > 0.0);
    let period = period.unwrap_or_else(|| usual_period(step, [rows, width, depth]));
    let is_ready = count_to(step, period as f32)?;
    if step.output_count() == 1 && period > 1.0 {
        let state = step.graph.state.iter().map(|state| state.after).collect();
        step.reading.gates.push(Gate { is_open: is_ready, state });
    }
    Ok(vec![window, is_ready])
}

/// Without the option, TFLite Micro goes by the shapes in the two models that it was made for.
fn usual_period(step: &mut Step<'_>, shape: [usize; 3]) -> f64 {
    let guesses = &mut step.reading.periods_guessed;
    *guesses += 1;
    if matches!((shape, *guesses), ([5 | 13 | 25, ..], _) | ([_, 2, 96], 5)) {
        *guesses = 0;
        return 1.0;
    }
    2.0
}

/// A truth value that holds in the last run of every `period`.
fn count_to(step: &mut Step<'_>, period: f32) -> Result<ValueId> {
    step.layer = generated_name(&step.layer, "count");
    let (name, shape) = (step.layer.clone(), Shape::new(&[1])?);
    let (before, earlier) = step.state(&name, shape, Encoding::FLOAT, None)?;
    let [zero, one, period] = [step.scalar(0.0)?, step.scalar(1.0)?, step.scalar(period)?];
    let runs = step.binary(Binary::Add, earlier, one)?;
    let is_last = step.binary(Binary::GreaterOrEqual, runs, period)?;
    let after = step.broadcast(Op::Select, &[is_last, zero, runs])?;
    step.update(before, after)?;
    Ok(is_last)
}

/// Has the finished graph undo what lies behind a closed gate.
pub fn apply_gates(graph: &mut Graph, gates: &[Gate]) -> Result<()> {
    if gates.is_empty() {
        return Ok(());
    }
    let first_output = graph.state.len();
    for port in graph.outputs.clone() {
        let held = graph.add_state(&port.name, graph[port.value].shape, graph[port.value].encoding);
        graph.update(held, port.value);
    }
    for gate in gates.iter().rev() {
        for index in 0..graph.state.len() {
            let State { name, before, after, .. } = graph.state[index].clone();
            let stopped = gate.state.get(index).copied().unwrap_or(before);
            if stopped != after {
                graph.state[index].after = choose(graph, &name, gate.is_open, [stopped, after])?;
            }
        }
    }
    for (port, held) in graph.outputs.iter_mut().zip(&graph.state[first_output..]) {
        port.value = held.after;
    }
    Ok(())
}

/// One of two values of any encoding.
fn choose(graph: &mut Graph, name: &str, index: ValueId, [a, b]: [ValueId; 2]) -> Result<ValueId> {
    let (name, shape) = (generated_name(name, "hold"), graph[a].shape);
    let row = Shape::new(&[1, shape.elements()])?;
    let rows = [graph.reshape(&name, a, row)?, graph.reshape(&name, b, row)?];
    let both = graph.add(&name, Op::Concat(Concat { axis: 0 }), &rows)?;
    let chosen = graph.add(&name, Op::Gather(Gather { axis: 0 }), &[both, index])?;
    graph.reshape(&name, chosen, shape)
}
