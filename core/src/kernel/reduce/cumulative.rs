//! Running sums in float.

use core::ops::Range;

use super::softmax::Lanes;
use crate::format::Fault;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op;

pub(crate) struct CumSum {
    lanes: Lanes<f32>,
    op: op::CumSum,
}

impl CumSum {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input_axes()?;
        let op: op::CumSum = layer.parameters()?;
        Ok(Self { lanes: Lanes::new(layer, input, op.axis)?, op })
    }
}

impl Routine for CumSum {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for index in units {
            let mut sum = 0.0;
            self.lanes.take(memory, index)?.each_from_either_end(self.op.reverse, |x| {
                let before = sum;
                sum += *x;
                *x = if self.op.exclusive { before } else { sum };
            });
        }
        Ok(())
    }
}
