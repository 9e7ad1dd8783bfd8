//! What comes before and after the model: a prep file, or the flags and manifests that stand for one.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use tazzina::tensor::{DType, Shape};

use super::{Build, Model};
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::base::tensor::Tensor;
use crate::compile::{self, stream};
use crate::data::{ChannelOrder, Examples, Extractor, InputSpec, Preparation, classes, values};
use crate::import::prep::{Order, Prep, Window, manifest};
use crate::import::{self, Source};
use crate::ir::Graph;

/// What the flags ask for.
#[derive(Clone, Debug, Default)]
pub struct Streaming {
    pub prep: Option<PathBuf>,
    pub window: Option<usize>,
    pub every: Option<usize>,
}

/// The graph that is to be compiled, with any preparation.
pub(super) struct Subject {
    pub graph: Graph,
    /// The file to name in errors.
    pub path: PathBuf,
    pub prep: Option<Prep>,
    /// Whether the trigger is a manifest's, which leaves its quiet time to the model.
    pub has_published_trigger: bool,
    /// The name of the one class, if the model came with a manifest.
    pub wake_word: Option<String>,
}

impl Build {
    /// A prep file, which says how a sensor's data becomes the model's input, and how its answers
    /// become events. The image then has a [`Stream`](tazzina::Stream).
    pub fn prep(mut self, path: impl Into<PathBuf>) -> Self {
        self.streaming.prep = Some(path.into());
        self
    }

    /// Makes the image a stream, whose model takes the last `frames`.
    pub fn window(mut self, frames: usize) -> Self {
        self.streaming.window = Some(frames);
        self
    }

    /// Makes the image a stream, which answers after every so many new `frames`.
    pub fn every(mut self, frames: usize) -> Self {
        self.streaming.every = Some(frames);
        self
    }

    /// Reads the model and its preparation, if there is either.
    pub(super) fn subject(&self) -> Result<Option<Subject>> {
        let source =
            &Source { has_own_mean: self.preprocessing.mean.is_some(), ..self.source.clone() };
        let (mut prep, mut wake_word) = (self.streaming.read()?, None);
        let has_own_trigger = prep.as_ref().is_some_and(|prep| prep.trigger.is_some());
        let (graph, path) = match (&self.model, &mut prep) {
            (Some(Model::File(path)), _) if manifest::is_named(path) => {
                let (found, own) = (manifest::read(path)?, prep.take().unwrap_or_default());
                let (audio, trigger) = (found.prep.audio, found.prep.trigger);
                prep = Some(Prep {
                    audio: own.audio.or(audio),
                    trigger: own.trigger.or(trigger),
                    ..own
                });
                wake_word = Some(found.wake_word);
                (import::read_model(&found.model, source)?, found.model)
            }
            (Some(Model::File(path)), _) => (import::read_model(path, source)?, path.clone()),
            (Some(Model::Graph(graph)), _) => ((**graph).clone(), PathBuf::from(&graph.name)),
            (None, Some(prep)) => {
                let path = self.streaming.prep.clone().unwrap_or_else(|| "--window".into());
                (alone(prep).in_file(&path)?, path)
            }
            (None, None) => return Ok(None),
        };
        let has_published_trigger = wake_word.is_some() && !has_own_trigger;
        Ok(Some(Subject { graph, path, prep, has_published_trigger, wake_word }))
    }

    /// Matches the preparation with the model, once that has its final inputs.
    pub(super) fn plan(
        &self,
        subject: &mut Subject,
        preparation: &Preparation,
    ) -> Result<Option<stream::Plan>> {
        let Subject { graph, path, prep: Some(prep), has_published_trigger, wake_word } = subject
        else {
            return Ok(None);
        };
        let names = match (&self.data.labels, wake_word) {
            (Some(labels), _) => classes::read(labels, None)?,
            (None, Some(name)) => vec![name.clone()],
            (None, None) => graph.classes.clone(),
        };
        let plan = prep.check().and_then(|()| stream::Plan::new(prep.clone(), graph, &names));
        let mut plan = plan.in_file(self.streaming.prep.as_ref().unwrap_or(path))?;
        if *has_published_trigger {
            be_quiet_for_a_second(&mut plan);
        }
        suit_camera(&mut plan, graph, preparation).in_file(path)?;
        Ok(Some(plan))
    }
}

impl Streaming {
    pub fn is_asked(&self) -> bool {
        self.prep.is_some() || self.window.is_some() || self.every.is_some()
    }

    /// The prep file, with the flags in place of its own keys.
    pub fn read(&self) -> Result<Option<Prep>> {
        let mut prep = self.prep.as_deref().map(Prep::read).transpose()?;
        let positive =
            |frames| NonZeroUsize::new(frames).ok_or(error!("a window cannot be 0 frames"));
        let [frames, every] = [self.window, self.every].map(|it| it.map(positive).transpose());
        if let (frames, every) = (frames?, every?)
            && frames.or(every).is_some()
        {
            let window = prep.get_or_insert_default().window.get_or_insert_default();
            (window.frames, window.every) = (frames.or(window.frames), every.or(window.every));
        }
        Ok(prep)
    }
}

fn be_quiet_for_a_second(plan: &mut stream::Plan) {
    let every = plan.every();
    if let (Some(audio), Some(trigger)) = (&plan.prep.audio, &mut plan.prep.trigger) {
        trigger.quiet = (audio.rate() as usize / (every * audio.hop())) as u32;
    }
}

/// The graph of a preparation with no model, and so with nothing that only a model gives meaning.
fn alone(prep: &mut Prep) -> Result<Graph> {
    let Window { frames, every, columns, rate, .. } = prep.window.take().unwrap_or_default();
    let channels =
        prep.audio.as_ref().map(|audio| audio.width()).or(columns.as_ref().map(Vec::len));
    let (lengths, dtype) = match (prep.camera.map(|camera| camera.result()), frames, channels) {
        (Some(Some([height, width, channels])), ..) => {
            (vec![1, height, width, channels], DType::U8)
        }
        (Some(None), ..) => {
            refuse!("with no model, [camera] needs a `size`"; "add [height, width, channels]")
        }
        (None, Some(frames), Some(channels)) => (vec![1, frames.get(), channels], DType::F32),
        (None, None, Some(channels)) => (vec![1, channels], DType::F32),
        (None, _, None) => refuse!(
            "with no model, nothing says what a frame is";
            "give a model, or a prep file with [audio], [camera] or the window's `columns`"
        ),
    };
    let window = Window { frames, every: frames.and(every), axis: None, columns, rate };
    (prep.window, prep.trigger) = (prep.camera.is_none().then_some(window), None);
    stream::identity(Shape::new(&lengths)?, dtype)
}

/// The type in which the model takes what the stream prepares.
pub(super) fn input_type(prep: Option<&Prep>, asked: Option<DType>) -> Result<Option<DType>> {
    let (prepared, pushed) = match prep {
        Some(Prep { audio: Some(_), .. }) => (DType::F32, DType::I16),
        Some(Prep { camera: Some(_), .. }) => (DType::U8, DType::U8),
        _ => return Ok(asked),
    };
    if let Some(asked) = asked.filter(|&asked| asked != pushed) {
        refuse!("this stream takes {pushed}, not {asked}"; "leave out --input-type");
    }
    Ok(Some(prepared))
}

/// Has the model take a camera's pixels as it would take a picture file's.
fn suit_camera(
    plan: &mut stream::Plan,
    graph: &mut Graph,
    preparation: &Preparation,
) -> Result<()> {
    let Some(camera) = &mut plan.prep.camera else { return Ok(()) };
    let is_bgr = preparation.channel_order == ChannelOrder::Bgr;
    camera.order.get_or_insert(if is_bgr { Order::Bgr } else { Order::Rgb });
    if preparation.normalisation.is_some() {
        return preparation.expect_pixels(DType::U8);
    }
    if let Some((black, white)) =
        values::pixel_range(&input_of(graph))?.filter(|&it| it != (0.0, 255.0))
    {
        let scale = (white - black) / 255.0;
        graph.preprocessing.mean = Some(Tensor::new(&[], &[-black / scale])?);
        graph.preprocessing.scale = Some(Tensor::new(&[], &[scale])?);
    }
    Ok(())
}

fn input_of(graph: &Graph) -> InputSpec {
    let (port, value) = (&graph.inputs[0], &graph[graph.inputs[0].value]);
    let (dtype, quantisation) = (value.encoding.dtype, value.encoding.quantisation);
    InputSpec { name: port.name.clone(), dtype, shape: value.shape, quantisation }
}

/// The model's inputs from recordings, as a device would prepare them.
pub(super) fn windows(
    plan: &stream::Plan,
    graph: &Graph,
    examples: Examples,
    path: &Path,
) -> Result<Examples> {
    let input = input_of(graph);
    if examples.are_prepared(&input.shape) {
        return Ok(examples);
    }
    let is_plain = input.quantisation.is_none() && plan.prep.audio.is_none();
    let dtype = input_type(Some(&plan.prep), None)?.or(is_plain.then_some(input.dtype));
    let mut alone = plan.clone();
    (alone.prep.trigger, alone.order) = (None, tazzina::tensor::Permutation::identity(&plan.shape));
    let graph = stream::identity(plan.shape, dtype.unwrap_or(DType::F32))?;
    let options = compile::Options { stream: Some(alone), ..Default::default() };
    let image: ImageFile =
        compile::compile(graph, &options).and_then(|it| it.image()).in_file(path)?;
    examples.windows(&mut Extractor::new(&image)?, &input.shape, &plan.order)
}
