//! What the float model's values do on the calibration data.

use std::collections::{HashMap, HashSet};

use super::calibration::{Calibration, spread};
use super::histogram::{Histogram, Range};
use super::probe::Probe;
use crate::Result;
use crate::base::progress;
use crate::ir::{Graph, ValueId};

/// Where the outputs of all runs would take more memory, only some are compared.
const MOST_OUTPUT_BYTES: usize = 64 << 20;

/// What one value did.
pub struct Observed {
    pub histogram: Histogram,
    /// For each position of the last axis, the greatest magnitude and the mean.
    pub peaks: Vec<f32>,
    pub means: Vec<f32>,
}

pub struct Observations {
    pub values: HashMap<ValueId, Observed>,
    /// The runs that int8 is compared on, with their outputs.
    pub outputs: Vec<(usize, Vec<Vec<f64>>)>,
}

impl Observed {
    fn new(channels: usize) -> Self {
        Self {
            histogram: Histogram::default(),
            peaks: vec![0.0; channels],
            means: vec![0.0; channels],
        }
    }

    fn add(&mut self, values: &[f32], runs: usize) {
        self.histogram.add_example(values);
        let channels = self.peaks.len();
        let share = channels as f32 / (values.len() * runs) as f32;
        let (peaks, means) = (&mut self.peaks[..], &mut self.means[..]);
        for pixel in values.chunks(channels) {
            for (channel, &x) in pixel.iter().enumerate() {
                peaks[channel] = peaks[channel].max(x.abs());
                means[channel] += x * share;
            }
        }
    }
}

impl Observations {
    pub fn of(data: &Calibration, graph: &Graph) -> Result<Self> {
        let probe = Probe::new(graph)?;
        let (mut session, mut values) = (probe.start()?, HashMap::new());
        let elements: usize =
            graph.outputs.iter().map(|port| graph[port.value].shape.elements()).sum();
        let affordable = (MOST_OUTPUT_BYTES / size_of::<f64>() / elements).max(8);
        let (compared, mut outputs) =
            (HashSet::<_>::from_iter(spread(data.runs(), affordable)), Vec::new());
        for run in progress::bar("Calibrating", data.runs()).wrap_iter(0..data.runs()) {
            data.expect_finite(run, &data.inputs(run)?)?;
            let found = session.run(data, run, |value, elements| {
                let new = || Observed::new(elements.channels());
                values.entry(value).or_insert_with(new).add(&elements.reals(), data.runs());
            })?;
            outputs.extend(compared.contains(&run).then_some((run, found)));
        }
        Ok(Self { values, outputs })
    }

    /// At most `count` of the compared runs, from all over the data.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = &(usize, Vec<Vec<f64>>)> {
        spread(self.outputs.len(), count).map(|index| &self.outputs[index])
    }

    pub fn range(&self, value: ValueId) -> Range {
        self.values.get(&value).map_or(Range::ZERO, |seen| seen.histogram.whole_range())
    }
}
