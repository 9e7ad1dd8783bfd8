//! Examples on the host: from any file or folder, to a model's inputs or an image's splits.

mod array;
mod arrays;
pub mod classes;
mod clips;
mod features;
mod fit;
mod folder;
mod frame;
#[cfg(feature = "cli")]
pub mod gallery;
#[cfg(feature = "cli")]
pub mod generator;
mod keys;
mod pack;
pub mod picture;
mod preparation;
mod records;
mod request;
#[cfg(feature = "cli")]
pub mod score;
mod sensor;
mod split_names;
mod splits;
mod steps;
pub mod stored;
mod targets;
pub mod units;
pub mod values;

use std::path::{Path, PathBuf};

use tazzina::dataset::shapeset::CLASSES;
use tazzina::dataset::{DatasetError, Label};
use tazzina::model::Port;
use tazzina::tensor::{DType, Quantisation, Shape};
use tazzina::{Image, Model};

use array::Array;
pub use features::{Extractor, stack};
pub use fit::{fit, squeezed};
pub use keys::main_array;
pub use preparation::{ChannelOrder, Fit, Normalisation, Preparation};
pub use request::{Limit, Request, Source};
pub use sensor::{Sensor, is_recording};
pub use split_names::{TEST, TRAIN, VALID, split_called, split_in_name};
pub use splits::{Dataset, Purpose};
pub use steps::Steps;
use targets::Targets;

use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::{Error, Result};

impl From<DatasetError> for Error {
    fn from(error: DatasetError) -> Self {
        Self::new(error)
    }
}

/// One input of a model.
#[derive(Clone, Debug, PartialEq)]
pub struct InputSpec {
    pub name: String,
    pub dtype: DType,
    /// With its batch axis, if it has one.
    pub shape: Shape,
    pub quantisation: Option<Quantisation>,
}

impl From<Port<'_>> for InputSpec {
    fn from(port: Port<'_>) -> Self {
        let Port { name, dtype, shape, quantisation, .. } = port;
        Self { name: name.to_owned(), dtype, shape, quantisation }
    }
}

/// One split of a dataset. It has at least one example.
#[derive(Clone, Debug)]
pub struct Examples {
    /// The file or folder to name in errors.
    origin: PathBuf,
    split: String,
    len: usize,
    /// By name. There is at least one.
    arrays: Vec<(String, Array)>,
    targets: Targets,
    classes: Vec<String>,
    preparation: Preparation,
}

impl Examples {
    /// Opens a file or folder. Where that has several splits, it prefers the training split.
    pub fn open_for_calibration(path: &Path) -> Result<Self> {
        let dataset = Dataset::open(path)?;
        let examples = dataset.choose(None, Purpose::Calibration)?;
        if !dataset.is_lone {
            log::info!("Calibrating on the split {:?} of {}", examples.split, path.display());
        }
        Ok(examples)
    }

    /// Examples that have no class names, unless they are Shapeset's.
    fn of(len: usize, arrays: Vec<(String, Array)>, targets: Targets) -> Self {
        let is_shape = |code: &i64| (0..CLASSES.len() as i64).contains(code);
        let is_shapeset = matches!(&arrays[..], [(_, array)] if array.is_levels())
            && targets.codes().is_some_and(|codes| codes.iter().all(is_shape));
        let classes = if is_shapeset { CLASSES.map(str::to_owned).into() } else { Vec::new() };
        let (origin, split, preparation) = Default::default();
        Self { origin, split, len, arrays, targets, classes, preparation }
    }

    /// The same examples as a flash image's model takes them, and among its classes.
    pub fn for_image(self, image: &Image, model: &Model) -> Result<Self> {
        self.for_model(image, model)?.with_classes(&classes::of_image(image)?)
    }

    fn for_model(self, image: &Image, model: &Model) -> Result<Self> {
        let examples = self.prepared(Preparation::of_image(image)?).with_numbered_folders(model);
        match Sensor::of(image, model)? {
            Some(sensor) => examples.into_clips(sensor),
            None => Ok(examples),
        }
    }

    /// What each example gives a model: its inputs, or a clip for its stream.
    pub fn inputs_of(&self, model: &Model) -> Result<Vec<InputSpec>> {
        match self.main() {
            Array::Clips(_) => self.natural_inputs(),
            _ => Ok(model.inputs().map(InputSpec::from).collect()),
        }
    }

    pub fn prepared(self, preparation: Preparation) -> Self {
        Self { preparation, ..self }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The name of the split, as its file or folder has it.
    pub fn split(&self) -> &str {
        &self.split
    }

    /// An example's class, if all are numbered from 0.
    pub fn label(&self, index: usize) -> Label {
        self.code(index).filter(|_| self.targets.are_labels).map(|code| code as usize)
    }

    /// An example's class as the data numbers it, which is what a label output gives.
    pub fn code(&self, index: usize) -> Option<i64> {
        self.targets.codes().map(|codes| codes[index])
    }

    /// Whether the examples say what a model should give: classes or numbers.
    pub fn has_targets(&self) -> bool {
        self.targets.width().is_ok_and(|width| width > 0)
    }

    /// Every example's class, for work that needs them.
    pub fn codes(&self) -> Result<&[i64]> {
        self.targets.codes().ok_or_else(|| {
            error!("the split {:?} has no labels", self.split).in_file(&self.origin).help(
                "save them as y, in whole numbers or one-hot rows; \
                 or give each class of pictures or recordings a folder",
            )
        })
    }

    /// The names of the classes, if the data has any.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// How many examples these inputs take at once: 1, unless they have a longer batch axis.
    pub fn batch(&self, wanted: &[InputSpec]) -> Result<usize> {
        let Some(first) = wanted.first() else { return Ok(1) };
        self.array(first, wanted.len())?.batch(&first.shape)
    }

    /// One example, as a model's inputs. A longer [`batch`](Self::batch) is filled with the
    /// examples that follow, going round to the first after the last.
    pub fn inputs(&self, index: usize, wanted: &[InputSpec]) -> Result<Vec<Tensor>> {
        let input = |input: &InputSpec| {
            let array = self.array(input, wanted.len())?;
            if let Array::Pictures(_) = array {
                self.preparation.expect_pixels(input.dtype)?;
            }
            let (batch, mut bytes) = (array.batch(&input.shape)?, Vec::new());
            let one = input.for_one_of(batch)?;
            for index in (index..index + batch).map(|index| index % self.len) {
                let example = array.example(index, &one, &self.preparation);
                bytes.extend_from_slice(example.at(|| place(index, input))?.bytes());
            }
            Tensor::from_bytes(input.dtype, input.shape, &bytes)
        };
        wanted.iter().map(input).collect::<Result<_>>().in_file(&self.origin)
    }

    /// Refuses examples that are plainly not meant for these inputs.
    fn expect_suited(&self, wanted: &[InputSpec]) -> Result<()> {
        self.inputs(0, wanted)?;
        let check = |input| self.array(input, wanted.len())?.expect_units(self.len, input);
        wanted.iter().try_for_each(check).in_file(&self.origin)
    }

    /// The real values of an example that the first input's layers see, after any mean and scale.
    fn model_sees(&self, index: usize, wanted: &[InputSpec]) -> Result<Vec<f64>> {
        let array = self.array(&wanted[0], wanted.len())?;
        let input = wanted[0].for_one_of(array.batch(&wanted[0].shape)?)?;
        let mut values = array.reals(index, &input, &self.preparation).in_file(&self.origin)?;
        if let Some(normalisation) = &self.preparation.normalisation {
            normalisation.apply(&mut values, &input.shape)?;
        }
        Ok(values)
    }

    /// The inputs of a model that takes the examples as they are, with `x` first.
    fn natural_inputs(&self) -> Result<Vec<InputSpec>> {
        let input = |(name, array): &(String, Array)| {
            let (dtype, shape) = array.natural()?;
            let shape = Shape::collect([1].into_iter().chain(shape.iter().copied()))?;
            Ok(InputSpec { name: name.clone(), dtype, shape, quantisation: array.quantisation() })
        };
        let mut inputs = self.arrays.iter().map(input).collect::<Result<Vec<_>>>()?;
        inputs[..=main_array(&self.arrays).unwrap_or_default()].rotate_right(1);
        Ok(inputs)
    }

    /// The array for one of a model's `count` inputs.
    fn array(&self, input: &InputSpec, count: usize) -> Result<&Array> {
        let named = self.arrays.iter().position(|(key, _)| *key == input.name);
        let Some(found) = named.or(main_array(&self.arrays).filter(|_| count == 1)) else {
            let keys: Vec<_> = self.arrays.iter().map(|(key, _)| key).collect();
            let error = error!("the input {:?} is not among the arrays {keys:?}", input.name);
            return Err(error.in_file(&self.origin).help("name each array after its input"));
        };
        Ok(&self.arrays[found].1)
    }
}

impl InputSpec {
    /// The part of the input that one example of a batch fills.
    fn for_one_of(&self, batch: usize) -> Result<Self> {
        let shape = if batch > 1 { self.shape.with_length(0, 1)? } else { self.shape };
        Ok(Self { shape, ..self.clone() })
    }
}

fn place(index: usize, input: &InputSpec) -> String {
    format!("example {index}, for the input {:?}", input.name)
}
