//! Makes a model a stream: joins its preparation to its graph, and writes the stream sections.

mod plan;
mod resize;

use tazzina::format::stream::{Cadence, Head, Samples, Source, Trigger};
use tazzina::image::{Crc, SectionTag};
use tazzina::op::Op;
use tazzina::tensor::{DType, Layout, Shape};

pub use plan::{Plan, identity};

use super::emit::Emitted;
use super::schedule::{Buffer, BufferId, Lifetime, Region, Schedule};
use super::{layout, passes, ports};
use crate::Result;
use crate::import::prep::{Class, Prep};
use crate::ir::{Encoding, Graph, ValueId, generated_name};
use resize::Tables;

/// Compiles a graph, and lets a hook add to its schedule before that is planned.
pub type Backend<'b> = &'b dyn Fn(Graph, &dyn Fn(&mut Schedule)) -> Result<Emitted>;

/// How the frames of a window reach the model.
#[derive(Clone, Copy, Debug)]
struct Pace {
    /// The frames that one inference takes.
    block: usize,
    /// The frames of padding before the first, which make windows end where blocks do.
    padding: usize,
    warm_up: usize,
}

impl Plan {
    /// Gives the graph the input that the stream fills, or that the features of sound do.
    pub(super) fn arrange(&self, mut graph: Graph) -> Result<Graph> {
        let input = graph.inputs[0].clone();
        if self.prep.audio.is_some() {
            // A window of features is then kept in the model's own type.
            let mut readers = graph.nodes.iter().filter(|node| node.inputs.contains(&input.value));
            let only = readers.next().filter(|_| readers.next().is_none());
            let converted = only.filter(|node| ports::is_bare_conversion(node));
            if let Some(own) = converted.map(|node| graph[node.output()].encoding) {
                graph[input.value].encoding = own;
            }
        }
        let (own, encoding) = (graph[input.value].shape, graph[input.value].encoding);
        let is_permuted = !self.order.iter().filter(|&&axis| own[axis] > 1).is_sorted();
        if own != self.shape || is_permuted {
            prepend(&mut graph, &input.name, self.shape, encoding, |graph, frames| {
                if !is_permuted {
                    return Ok(frames);
                }
                let frames = graph.reshape(&input.name, frames, self.order.apply(&own)?)?;
                graph.permute(&input.name, frames, self.order.inverse())
            })?;
        }
        // The new permute cancels the one that made the input channel-last.
        if is_permuted { layout::assign(graph, Layout::ChannelLast) } else { Ok(graph) }
    }

    /// Compiles an [arranged](Self::arrange) graph. Overlapping windows reuse each layer's rows,
    /// unless that gains nothing, or takes more than `ram` bytes and more than whole windows do.
    pub(super) fn emit(&self, graph: Graph, ram: usize, backend: Backend<'_>) -> Result<Emitted> {
        let (frames, every) = (self.frames(), self.every());
        let whole = Pace { block: frames, padding: 0, warm_up: 0 };
        if self.prep.camera.is_some() || self.is_stateful || frames == 1 {
            return self.join(graph, whole, backend);
        }
        let work = |graph: &Graph| graph.nodes.iter().map(|node| graph.macs(node)).sum::<u64>();
        let reusing =
            (every < frames).then(|| self.slide(graph.clone(), every, true)).transpose()?;
        let reusing = reusing.filter(|(sliding, _)| work(sliding) < work(&graph));
        let reusing = reusing.map(|(graph, pace)| self.join(graph, pace, backend)).transpose()?;
        let reusing = match reusing {
            Some(emitted) if emitted.plan.arena_bytes <= ram => return Ok(emitted),
            other => other,
        };
        // Sound is taken a frame at a time, since its features are far smaller than its samples.
        let (graph, pace) =
            if self.prep.audio.is_some() { self.slide(graph, 1, false)? } else { (graph, whole) };
        let plain = self.join(graph, pace, backend)?;
        Ok(reusing.filter(|it| it.plan.arena_bytes <= plain.plan.arena_bytes).unwrap_or(plain))
    }

    fn slide(&self, mut graph: Graph, block: usize, reuse: bool) -> Result<(Graph, Pace)> {
        passes::slide(&mut graph, block, reuse)?;
        let blocks = self.frames().div_ceil(block);
        Ok((graph, Pace { block, padding: blocks * block - self.frames(), warm_up: blocks - 1 }))
    }

    /// Puts any features of sound in front, and compiles the whole.
    fn join(&self, mut graph: Graph, pace: Pace, backend: Backend<'_>) -> Result<Emitted> {
        if let Some(audio) = &self.prep.audio {
            let own = graph[graph.inputs[0].value].encoding;
            let (shape, samples) = (Shape::new(&[1, audio.span(pace.block)])?, DType::I16);
            prepend(&mut graph, "samples", shape, Encoding::plain(samples), |graph, samples| {
                let features = audio.features(graph, samples, pace.padding)?;
                graph.convert("features", features, own)
            })?;
            passes::specialise(&mut graph, false, true)?;
        }
        let input = graph[graph.inputs[0].value].clone();
        let tables = self.prep.camera.and_then(|it| Some(Tables::new(it, it.result()?)));
        let (samples, cadence) = self.samples(input.encoding.dtype, pace);
        let source =
            tables.as_ref().map_or(Source::Samples(samples), |it| Source::Camera(it.stored()));
        let classes = self.classes();
        let trigger = self.prep.trigger.as_ref().map(|trigger| Trigger {
            threshold: trigger.threshold as f32,
            average: trigger.average.get().into(),
            quiet: trigger.quiet as usize,
            classes: &classes,
        });

        let size = tazzina::stream::memory_bytes(&source, trigger.as_ref(), input.bytes());
        let (region, lifetime) = (Region::Arena, Lifetime::Kept);
        let mut emitted = backend(graph, &|schedule| {
            schedule.settled = (cadence.warm_up + cadence.between > 0).then(|| settled(schedule));
            schedule.buffers.push(Buffer { region, offset: 0, size, lifetime, contents: None });
        })?;
        let memory = emitted.schedule[BufferId(emitted.schedule.buffers.len() - 1)].offset;
        let Prep { audio, window, camera, .. } = &self.prep;
        let interface = Crc::of(&postcard::to_stdvec(&(samples.dtype, audio, window, camera))?);
        let head = Head { interface, memory, source, cadence, trigger };
        emitted.sections.push((SectionTag::STREAM, postcard::to_stdvec(&head)?));
        emitted.sections.push((SectionTag::STREAM_NOTES, self.notes()));
        Ok(emitted)
    }

    fn samples(&self, dtype: DType, Pace { block, padding, warm_up }: Pace) -> (Samples, Cadence) {
        let every = self.every();
        let (channels, rate, lead, advance, between) = match &self.prep.audio {
            Some(audio) => {
                let lead = audio.lookback() + padding * audio.hop();
                (1, audio.rate(), lead, block * audio.hop(), every / block - 1)
            }
            None => {
                let rate = self.prep.window.as_ref().and_then(|window| window.rate);
                (self.shape[2], rate.map_or(0, Into::into), padding, every, 0)
            }
        };
        let [lead, advance] = [lead, advance].map(|frames| frames * channels * dtype.size());
        (Samples { dtype, channels, rate, lead, advance }, Cadence { warm_up, between })
    }

    fn classes(&self) -> Vec<u8> {
        let classes = self.prep.trigger.iter().flat_map(|trigger| &trigger.classes).flatten();
        let numbers = classes.filter_map(|class| match class {
            Class::Number(number) => Some(number.to_le_bytes()),
            Class::Name(_) => None,
        });
        numbers.flatten().collect()
    }

    fn notes(&self) -> Vec<u8> {
        let mut notes = serde_json::to_value(&self.prep).expect("a prep file has only string keys");
        notes["stateful"] = self.is_stateful.into();
        notes.to_string().into_bytes()
    }
}

/// Gives the graph another input, of which `make` computes the elements of the old one.
fn prepend(
    graph: &mut Graph,
    name: &str,
    shape: Shape,
    encoding: Encoding,
    make: impl FnOnce(&mut Graph, ValueId) -> Result<ValueId>,
) -> Result<()> {
    let (old, later) = (graph.inputs.remove(0), std::mem::take(&mut graph.nodes));
    let input = graph.input(name, shape, encoding);
    let made = make(graph, input)?;
    graph.add(
        &generated_name(&old.name, "frames"),
        Op::Reshape(graph[old.value].shape),
        &[made],
    )?;
    graph.last_node().outputs[0] = old.value;
    graph.nodes.extend(later);
    graph.verify_after("stream")
}

/// The first call from which on the state stays as it is. It lies in no loop.
fn settled(schedule: &Schedule) -> usize {
    let is_state = |buffer: BufferId| schedule[buffer].lifetime == Lifetime::Kept;
    let last = schedule.calls.iter().rposition(|call| is_state(call.output.buffer));
    let loops =
        schedule.loops.iter().filter(|it| last.is_some_and(|last| it.calls.contains(&last)));
    loops.map(|it| it.calls.end).fold(last.map_or(0, |last| last + 1), usize::max)
}
