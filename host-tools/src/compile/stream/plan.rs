//! Matches a prep file with a model, and settles all that the file leaves open.

use std::num::{NonZeroU16, NonZeroUsize};

use tazzina::op::Op;
use tazzina::tensor::{DType, Layout, Permutation, Shape};

use crate::Result;
use crate::data::{picture, squeezed};
use crate::import::prep::{Camera, Class, Prep, Trigger, Window};
use crate::ir::{Encoding, Graph};

/// The most frames between two answers. Their bytes then fit a device's 32 bits.
const MAX_ADVANCE: usize = 1 << 27;

/// A preparation that suits one model.
#[derive(Clone, Debug)]
pub struct Plan {
    /// A window has its `frames` and `every`, a camera its `size`, and a trigger numbered `classes`.
    pub prep: Prep,
    /// The input as the stream fills it: `[1, frames, channels]`, or a picture with channels last.
    pub shape: Shape,
    /// The axes of the model's own input, in the order in which the stream fills them.
    pub order: Permutation,
    /// Whether the model has state of its own.
    pub is_stateful: bool,
}

impl Plan {
    /// `names` are those of the model's classes.
    pub fn new(mut prep: Prep, graph: &Graph, names: &[String]) -> Result<Self> {
        let [port] = &graph.inputs[..] else {
            let names = Vec::from_iter(graph.inputs.iter().map(|port| &port.name));
            refuse!(
                "a stream fills one input, and the model has {names:?}";
                "give the others --constant or --state-pair"
            );
        };
        let (input, is_stateful) = (graph[port.value].shape, !graph.state.is_empty());
        let (shape, order) = match &mut prep.camera {
            Some(camera) => picture_of(camera, &input)?,
            None => {
                let features = prep.audio.as_ref().map(|audio| audio.width());
                frames_of(prep.window.get_or_insert_default(), features, &input)?
            }
        };
        if let Some(trigger) = &mut prep.trigger {
            number_classes(trigger, graph, names)?;
        }
        let plan = Self { prep, shape, order, is_stateful };
        plan.check_every().map(|()| plan)
    }

    /// The frames in a window.
    pub fn frames(&self) -> usize {
        self.shape[1]
    }

    /// The new frames between two answers.
    pub fn every(&self) -> usize {
        self.prep.window.as_ref().and_then(|it| it.every).map_or(self.frames(), NonZeroUsize::get)
    }

    fn check_every(&self) -> Result<()> {
        let (frames, every) = (self.frames(), self.every());
        if self.is_stateful && every != frames {
            refuse!(
                "the model has state, so it sees each frame once, {frames} at a time";
                "leave out `every`, which is {every}"
            );
        }
        let frame = self.prep.audio.as_ref().map_or(self.shape[2], |audio| audio.hop());
        if self.prep.camera.is_none() && every.saturating_mul(frame) > MAX_ADVANCE {
            refuse!("`every` is {every}, and the limit is {}", MAX_ADVANCE / frame);
        }
        Ok(())
    }
}

/// A model that gives its input back, for an image of the preparation alone.
pub fn identity(shape: Shape, dtype: DType) -> Result<Graph> {
    let mut graph = Graph::new("features");
    let input = graph.input("input", shape, Encoding::plain(dtype));
    let output = graph.add("features", Op::Reshape(shape), &[input])?;
    graph.output("features", output);
    Ok(graph)
}

fn picture_of(camera: &mut Camera, input: &Shape) -> Result<(Shape, Permutation)> {
    let stated = camera.result();
    let is_flat = squeezed(input).len() < 2;
    let (size, layout) = match (stated, picture::geometry(input).or_else(|| picture::square(input)))
    {
        (Some(size), _) if squeezed(&size) == squeezed(input) => (size, Layout::ChannelLast),
        (Some(size), _) if is_flat && size.iter().product::<usize>() == input.elements() => {
            (size, Layout::ChannelLast)
        }
        (_, Some((map, layout))) if map.channels != 4 => {
            ([map.height, map.width, map.channels], layout)
        }
        _ => refuse!(
            "the model's input is {input}, which is no picture of 1 or 3 channels";
            "give [camera] its `size` if the input is flat, and --input-shape if it has a batch"
        ),
    };
    if let Some(other) = stated.filter(|&it| it != size) {
        refuse!("the camera's size is {other:?}, and the model takes {size:?}"; "leave out `size`");
    }
    let sides = size.map(|side| u16::try_from(side).ok().and_then(NonZeroU16::new));
    let [Some(height), Some(width), Some(channels)] = sides else {
        refuse!("the model's input is {input}, and a camera gives at most {} a side", u16::MAX);
    };
    camera.size = Some([height, width, channels]);
    let planes =
        input.iter().position(|&length| length > 1).filter(|_| layout != Layout::ChannelLast);
    let others = (0..input.rank()).filter(|&axis| Some(axis) != planes);
    Ok((Shape::new(&[1, size[0], size[1], size[2]])?, Permutation::collect(others.chain(planes))?))
}

/// `features` is how many a frame of audio has.
fn frames_of(
    window: &mut Window,
    features: Option<usize>,
    input: &Shape,
) -> Result<(Shape, Permutation)> {
    let (elements, stated) = (input.elements(), window.frames.map(NonZeroUsize::get));
    let channels = features.or(window.columns.as_ref().map(Vec::len));
    let frames = match (channels, stated, window.axis) {
        (Some(channels), ..) if features.is_some() || squeezed(input).len() < 2 => {
            elements / channels
        }
        (_, Some(frames), _) => frames,
        (_, None, axis) => {
            input.get(axis.unwrap_or(1).min(input.rank().max(1) - 1)).map_or(1, |&it| it)
        }
    };
    let axis = time_axis(input, frames, window.axis);
    let fits = axis.is_some() && channels.is_none_or(|channels| frames * channels == elements);
    match (features, channels) {
        _ if fits && stated.is_none_or(|stated| stated == frames) => {}
        _ if window.axis.is_some_and(|axis| axis >= input.rank()) => {
            refuse!("the model's input is {input}, which lacks that `axis`"; "count axes from 0")
        }
        _ if fits || channels.is_none() => refuse!(
            "the model's input is {input}, which is no window of {} frames", stated.unwrap_or(frames);
            "give the length of its axis of time, or change that with --input-shape"
        ),
        (Some(features), _) => refuse!(
            "a frame of audio has {features} features, and the model's input is {input}";
            "give [audio] the `bands` or `coefficients` that the model was trained on"
        ),
        (None, columns) => refuse!(
            "there are {} columns, and the model's input is {input}", columns.unwrap_or(0);
            "name a column for each channel, and give [window] the `axis` of time if that is not 1"
        ),
    }
    let (time, frames) = (axis.flatten(), NonZeroUsize::new(frames).unwrap_or(NonZeroUsize::MIN));
    (window.frames, window.every, window.axis) =
        (Some(frames), window.every.or(Some(frames)), time);
    let order = time.into_iter().chain((0..input.rank()).filter(|&axis| Some(axis) != time));
    Ok((Shape::new(&[1, frames.get(), elements / frames])?, Permutation::collect(order)?))
}

/// If the input can hold so many frames: the axis that counts them, or none where they simply
/// follow one another.
fn time_axis(input: &Shape, frames: usize, asked: Option<usize>) -> Option<Option<usize>> {
    let counts = |&axis: &usize| input.get(axis) == Some(&frames);
    let is_flat = squeezed(input).len() < 2 && asked.is_none_or(|axis| axis < input.rank());
    let follow = frames > 0 && input.elements().is_multiple_of(frames) && is_flat;
    let is_leading = (0..=input.rank()).any(|end| input[..end].iter().product::<usize>() == frames);
    let found = match asked {
        Some(axis) => Some(axis).filter(counts),
        None => [1].into_iter().chain(0..input.rank()).find(counts),
    };
    (found.is_some() || follow || (is_leading && asked.is_none())).then_some(found)
}

fn number_classes(trigger: &mut Trigger, graph: &Graph, names: &[String]) -> Result<()> {
    let (port, output) = (&graph.outputs[0], &graph[graph.outputs[0].value]);
    let scores = u16::try_from(output.shape.elements()).ok();
    let is_readable = matches!(
        output.encoding.dtype,
        DType::Bool | DType::U8 | DType::I8 | DType::I16 | DType::F32
    );
    let Some(scores) = scores.filter(|_| is_readable) else {
        refuse!(
            "a trigger reads scores, and the output {:?} is {} {}", port.name, output.encoding.dtype, output.shape;
            "make the scores the first output with --output"
        );
    };
    let number = |class: &Class| match class {
        Class::Number(number) if *number < scores => Ok(Class::Number(*number)),
        Class::Number(number) => refuse!(
            "the trigger has class {number}, and the model gives {scores} scores";
            "count classes from 0"
        ),
        Class::Name(name) => match (0..scores).zip(names).find(|(_, own)| *own == name) {
            Some((number, _)) => Ok(Class::Number(number)),
            None => {
                Err(error!("the trigger has the class {name:?}, and the model has no such name")
                    .suggest(name, names.iter().map(String::as_str))
                    .help("name the classes with --labels, or give the trigger their numbers"))
            }
        },
    };
    trigger.classes = Some(match &trigger.classes {
        Some(classes) => classes.iter().map(number).collect::<Result<_>>()?,
        None => (0..scores).map(Class::Number).collect(),
    });
    Ok(())
}
