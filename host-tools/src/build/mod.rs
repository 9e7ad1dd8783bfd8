//! From a user's files to a checked image: what `tazzina build` and build scripts both call.

mod built;
mod fit;
pub(crate) mod keys;
pub(crate) mod prep;
pub(crate) mod preprocessing;
pub(crate) mod release;
mod self_test;

use std::collections::BTreeSet;
use std::path::PathBuf;

use tazzina::tensor::DType;

pub use built::Built;

use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::compile::{self, Budget, Compiled, Ram};
use crate::data::{self, Examples};
use crate::import::{self, Source, tensors};
use crate::ir::Graph;
use crate::target::Core;
use crate::target::board::Board;
use prep::{Streaming, Subject};
use preprocessing::Preprocessing;
use release::Release;

/// What goes into an image, and what it must fit. Each method is the flag of `tazzina build` with
/// the same name.
///
/// ```no_run
/// let built = tazzina_tools::Build::new().model("kws.tflite").board("nrf52840-dk").run()?;
/// std::fs::write("kws.bin", built.bytes())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is built until `run` is called"]
pub struct Build {
    pub(crate) model: Option<Model>,
    pub(crate) source: Source,
    pub(crate) preprocessing: Preprocessing,
    pub(crate) streaming: Streaming,
    pub(crate) calibrate: Option<PathBuf>,
    pub(crate) options: compile::Options,
    pub(crate) tensors: Vec<tensors::Prefixed>,
    pub(crate) cast: Option<DType>,
    pub(crate) data: data::Request,
    pub(crate) board: Option<PathBuf>,
    pub(crate) flash: Option<usize>,
    pub(crate) clock: Option<f64>,
    pub(crate) release: Release,
}

#[derive(Clone, Debug)]
pub(crate) enum Model {
    File(PathBuf),
    Graph(Box<Graph>),
}

impl Build {
    /// An image with nothing in it yet, for any core.
    pub fn new() -> Self {
        Self::default()
    }

    /// A `.prototxt`, `.onnx` or `.tflite` file, or a microWakeWord manifest.
    pub fn model(self, path: impl Into<PathBuf>) -> Self {
        Self { model: Some(Model::File(path.into())), ..self }
    }

    /// A net that is described in code. Its outputs are the tops that nothing reads, and each
    /// layer must have its blobs.
    pub fn net<const N: usize>(self, net: &tazzina::net::Net<'_, N>) -> Result<Self> {
        let graph = import::caffe::from_net(net.name(), net.layers())?;
        Ok(Self { model: Some(Model::Graph(Box::new(graph))), ..self })
    }

    /// A Caffe net's weights: a caffemodel, or a file of tensors.
    pub fn weights(mut self, path: impl Into<PathBuf>) -> Self {
        self.source.weights = Some(path.into());
        self
    }

    /// The keys of a layer's blobs among those tensors.
    pub fn bind(mut self, layer: &str, keys: &[&str]) -> Self {
        self.source
            .bindings
            .push((layer.to_owned(), keys.iter().map(|&key| key.to_owned()).collect()));
        self
    }

    /// The shape of an input that the model leaves open.
    pub fn input_shape(mut self, input: &str, shape: tazzina::tensor::Shape) -> Self {
        self.source.input_shapes.push((input.to_owned(), shape));
        self
    }

    /// The values of an input that is really a weight: an `.npy`, or a file of tensors with its name.
    pub fn constant(mut self, input: &str, path: impl Into<PathBuf>) -> Self {
        self.source.constants.push((input.to_owned(), path.into()));
        self
    }

    /// Adds a blob or tensor to take as an output, in place of the model's own.
    pub fn output(mut self, name: &str) -> Self {
        self.source.outputs.push(name.to_owned());
        self
    }

    /// What becomes of state between runs, in place of what suits each layer.
    pub fn state(mut self, mode: import::StateMode) -> Self {
        self.source.state = Some(mode);
        self
    }

    /// Feeds an output back to an input, which makes the two the model's state.
    pub fn state_pair(mut self, input: &str, output: &str) -> Self {
        self.source.state_pairs.push((input.to_owned(), output.to_owned()));
        self
    }

    /// A text file with the name of a class on each line.
    pub fn labels(mut self, path: impl Into<PathBuf>) -> Self {
        self.data.labels = Some(path.into());
        self
    }

    /// Makes a float model int8, from what it does on these examples.
    pub fn calibrate(self, data: impl Into<PathBuf>) -> Self {
        Self { calibrate: Some(data.into()), ..self }
    }

    /// The activations that calibration gives the model, if not int8.
    pub fn precision(mut self, activations: compile::Activations) -> Self {
        self.options.precision = activations;
        self
    }

    /// Leaves a layer in float when calibrating.
    pub fn keep_float(mut self, layer: &str) -> Self {
        self.options.keep_float.push(layer.to_owned());
        self
    }

    /// The percentage points that int8 may lose before layers are left in float.
    pub fn max_loss(mut self, points: f64) -> Self {
        self.options.max_loss = Some(points);
        self
    }

    /// Computes even the channels that provably change no output.
    pub fn keep_dead_channels(mut self) -> Self {
        self.options.keep_dead_channels = true;
        self
    }

    /// The type of the image's inputs: `F32`, `U8`, `I8` or `I16`.
    pub fn input_type(mut self, dtype: DType) -> Self {
        self.options.input_type = Some(dtype);
        self
    }

    /// The type of the image's outputs: `F32`, `U8`, `I8` or `I16`.
    pub fn output_type(mut self, dtype: DType) -> Self {
        self.options.output_type = Some(dtype);
        self
    }

    /// Adds a file's tensors to the image's dictionary.
    pub fn tensors(self, path: impl Into<PathBuf>) -> Self {
        self.tensors_under("", path)
    }

    /// As [`tensors`](Self::tensors), with a prefix on their keys.
    pub fn tensors_under(mut self, prefix: &str, path: impl Into<PathBuf>) -> Self {
        self.tensors.push(tensors::Prefixed { prefix: prefix.to_owned(), path: path.into() });
        self
    }

    /// Narrows those tensors to this type.
    pub fn cast(self, dtype: DType) -> Self {
        Self { cast: Some(dtype), ..self }
    }

    /// Adds the examples of a file or folder, under the names that their splits have there.
    pub fn data(mut self, path: impl Into<PathBuf>) -> Self {
        self.data.sources.push(data::Source { split: None, path: path.into() });
        self
    }

    /// As [`data`](Self::data), as the split of this name.
    pub fn data_as(mut self, split: &str, path: impl Into<PathBuf>) -> Self {
        self.data.sources.push(data::Source { split: Some(split.to_owned()), path: path.into() });
        self
    }

    /// Adds a split to those that are taken. Without any, all are.
    pub fn split(mut self, name: &str) -> Self {
        self.data.splits.push(name.to_owned());
        self
    }

    /// Takes at most this many examples of each split, evenly over the classes.
    pub fn limit(mut self, examples: usize) -> Self {
        self.data.limit = Some(data::Limit::Count(examples));
        self
    }

    /// Takes as many examples as the board holds.
    pub fn limit_to_fit(mut self) -> Self {
        self.data.limit = Some(data::Limit::Fit);
        self
    }

    /// Tunes for a board, by name or `.toml` file, and fails the build if the image does not fit it.
    pub fn board(self, board: impl Into<PathBuf>) -> Self {
        Self { board: Some(board.into()), ..self }
    }

    /// Tunes for a core, with no board to fit.
    pub fn core(mut self, core: Core) -> Self {
        self.options.core = Some(core);
        self
    }

    /// The fastest schedule within so much RAM, or the smallest.
    pub fn ram(mut self, ram: Ram) -> Self {
        self.options.budget.ram = Some(ram);
        self
    }

    /// Fails the build if the image is larger than this.
    pub fn flash(self, bytes: usize) -> Self {
        Self { flash: Some(bytes), ..self }
    }

    /// The core's clock, at which the summary gives its estimate of the time.
    pub fn clock(self, megahertz: f64) -> Self {
        Self { clock: Some(megahertz), ..self }
    }

    /// Reads the files, and makes and checks the image.
    pub fn run(&self) -> Result<Built> {
        let has_model = self.model.is_some() || self.streaming.is_asked();
        if !has_model && self.tensors.is_empty() && self.data.sources.is_empty() {
            refuse!("there is nothing to put in the flash image"; "give a model, --prep, --tensors or --data");
        }
        let release = self.release.open()?;
        let board =
            self.board.as_ref().map(|board| release.board(Board::find(board)?)).transpose()?;
        let subject = self.subject()?;
        let wake_word = subject.as_ref().and_then(|subject| subject.wake_word.clone());
        let mut compiled = subject.map(|it| self.compile(it, board.as_ref())).transpose()?;
        let classes =
            compiled.as_ref().map(|compiled| compiled.classes.clone()).unwrap_or_default();
        let fidelity = compiled.as_mut().and_then(|compiled| compiled.fidelity.take());
        let mut sections = compiled.map(|compiled| compiled.sections).unwrap_or_default();
        if !self.tensors.is_empty() {
            sections.push(tensors::section(&self.tensors, self.cast)?);
        }

        if !has_model {
            sections.extend(self.preprocessing.without_model().section()?);
        }
        let trailer = release.sections()?;
        let mapped = ImageFile::assemble(sections.iter().chain(&trailer))?;
        let room = fit::room_for_data(self.flash, board.as_ref(), &mapped, fidelity.as_ref())?;
        let model = has_model.then(|| mapped.model()).transpose()?;
        sections.extend(self.data.sections(
            &mapped.image(),
            model.as_ref(),
            wake_word.map_or(classes, |name| vec![name]),
            room,
        )?);
        sections.extend(trailer);
        // Memory holds no more than two copies of the model at once.
        drop(mapped);
        let unsigned = ImageFile::assemble(&sections)?;
        drop(sections);
        let core = board.as_ref().map(|board| board.core).or(self.options.core);
        Ok(Built { image: release.seal(unsigned)?, board, fidelity, core, clock: self.clock })
    }

    /// As [`run`](Self::run), with the files that it read and the folders whose files it took.
    pub(crate) fn run_watched(&self) -> (Result<Built>, BTreeSet<PathBuf>) {
        let (built, opened) = files::watching(|| self.run());
        let data = self.data.sources.iter().map(|source| &source.path).chain(&self.calibrate);
        // Adding a file changes the date of its own folder only.
        let folders = opened.iter().filter_map(|file| file.parent());
        let folders = folders.filter(|folder| data.clone().any(|it| folder.starts_with(it)));
        let inputs = opened.iter().chain(data.clone()).cloned().chain(folders.map(PathBuf::from));
        (built, inputs.collect())
    }

    fn compile(&self, mut subject: Subject, board: Option<&Board>) -> Result<Compiled> {
        let input_type = prep::input_type(subject.prep.as_ref(), self.options.input_type)?;
        let preparation =
            self.preprocessing.apply(&mut subject.graph, input_type).in_file(&subject.path)?;
        let (plan, Subject { graph, path, .. }) = (self.plan(&mut subject, &preparation)?, subject);
        let mut calibration =
            self.calibrate.as_deref().map(Examples::open_for_calibration).transpose()?;
        if let Some(plan) = &plan {
            calibration =
                calibration.map(|it| prep::windows(plan, &graph, it, &path)).transpose()?;
        }
        let options = compile::Options {
            core: board.map(|board| board.core).or(self.options.core),
            calibration: calibration.map(|examples| examples.prepared(preparation.clone())),
            input_type,
            budget: Budget {
                regions: board.map(Board::arena_rooms).unwrap_or_default(),
                ..self.options.budget.clone()
            },
            stream: plan,
            ..self.options.clone()
        };
        let mut compiled = compile::compile(graph, &options).in_file(&path)?;
        fit::expect_ram(options.budget.ram, board, &compiled).in_file(&path)?;
        compiled.sections.extend(preparation.section()?);
        let self_test = compiled.image().and_then(|image| self_test::section(&image.model()?));
        compiled.sections.extend(self_test.in_file(&path)?);
        Ok(compiled)
    }
}
