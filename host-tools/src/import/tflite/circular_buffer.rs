//! TFLite Micro's CIRCULAR_BUFFER: a sliding buffer that may end most runs early.
//!
//! Here a run always goes to its end. Where TFLite Micro would have stopped, all later state and
//! the outputs keep the values that they had.

use tazzina::op::{Binary, Op};
use tazzina::tensor::Shape;

use super::gates::Gate;
use super::step::Step;
use crate::Result;
use crate::ir::{Encoding, ValueId, generated_name};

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
