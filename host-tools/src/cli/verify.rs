use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use tazzina::image::SectionTag;

use super::device_args::DeviceArgs;
use super::output;
use crate::Result;
use crate::base::engine::Host;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::base::progress;
use crate::base::tensor::Tensor;
use crate::compile::schedule::{self, stored::Note};
use crate::data::{Dataset, Purpose, Sensor};
use crate::device::verify::{self, Difference};

/// Checks that a device gives the host's bytes, and names the first layer where it does not
///
/// The inputs are those of --data, or the flash image's own examples, or else seeded noise.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina verify model.bin --qemu mps3-an547")]
pub struct Args {
    /// A flash image that holds a model
    #[arg(requires = "device")]
    image: PathBuf,
    /// Examples or recordings to try, as `eval` takes them
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,
    /// How many inputs to try
    #[arg(long, value_name = "N", default_value = "3")]
    limit: NonZeroU32,
    /// Prints JSON, also when the device differs
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let file = Arc::new(ImageFile::read(&args.image)?);
    let (image, model) = (file.image(), file.model().in_file(&args.image)?);
    let (layers, limit) = (schedule::stored::calls(&image), args.limit.get() as usize);
    let sensor = Sensor::of(&image, &model).in_file(&args.image)?;
    let stored = examples(&args, &file, sensor.as_ref())?;
    let (mut host, mut device) = (Host::of(&file)?, args.device.required_device(&file)?);
    let (kind, count) =
        stored.as_ref().map_or(("seeded input", limit), |all| ("example", all.len()));
    let board = device.identity.board.clone();
    let print_json = |tried: usize, difference: Value| {
        let matches = difference.is_null();
        output::json(
            &json!({ "board": board, "inputs": tried, "matches": matches, "difference": difference }),
        );
    };

    for index in progress::bar("Verifying", count).wrap_iter(0..count) {
        let inputs = match &stored {
            Some(all) if sensor.is_none() => all[index].clone(),
            _ => verify::seeded_inputs(&model, index as u32)?,
        };
        let mut difference = verify::compare(&mut host, &mut device, &inputs)?;
        if let (Some(sensor), None) = (&sensor, difference) {
            let recording = match &stored {
                Some(all) => all[index][0].clone(),
                None => verify::seeded_recording(sensor.info, index as u32)?,
            };
            difference = verify::compare_streams(&mut host, &mut device, &recording)?;
        }
        let (place, mut keys) = match difference {
            None => continue,
            Some(Difference::Layer(layer)) => {
                let Note { name, op, .. } = &layers[layer].note;
                (format!("layer {layer}, {name:?} ({op})"), json!({ "layer": layer, "name": name }))
            }
            Some(Difference::Output(at)) => (format!("output {at}"), json!({ "output": at })),
            Some(Difference::Answer(step)) => {
                (format!("answer {step} of the stream"), json!({ "answer": step }))
            }
        };
        keys["input"] = index.into();
        args.json.then(|| print_json(index + 1, keys));
        let error = error!("on {kind} {index}, the device first differs from the host in {place}");
        return Err(error.in_file(&args.image).help(
            "check the board's clock, memory and firmware; \
             if they are sound, please report this with the image",
        ));
    }
    if args.json {
        print_json(count, Value::Null);
        return Ok(());
    }
    let plural = if count == 1 { "" } else { "s" };
    let answers = if sensor.is_some() { " and every answer" } else { "" };
    say!("{board} gives the host's bytes in every layer{answers}, on {count} {kind}{plural}");
    Ok(())
}

/// The inputs of each example that is to be tried, if there are any. A stream's is one recording.
fn examples(
    args: &Args,
    file: &Arc<ImageFile>,
    sensor: Option<&Sensor>,
) -> Result<Option<Vec<Vec<Tensor>>>> {
    let (image, model, limit) = (file.image(), file.model()?, args.limit.get() as usize);
    let dataset = match (&args.data, sensor) {
        (Some(path), _) => Dataset::open(path)?,
        (None, Some(_)) if image.section(SectionTag::SPLIT).is_ok() => {
            Dataset::of_image(file.clone(), &args.image)?
        }
        (None, Some(_)) => return Ok(None),
        (None, None) => return Ok(verify::stored_inputs(&image, &model, limit)),
    };
    let examples = dataset.choose(None, Purpose::Scoring)?;
    let examples = if sensor.is_some() { examples } else { examples.for_image(&image, &model)? };
    let example = |index| match sensor {
        Some(sensor) => Ok(vec![examples.padded_recording(index, sensor)?]),
        None => examples.inputs(index, &examples.inputs_of(&model)?),
    };
    (0..limit.min(examples.len())).map(example).collect::<Result<_>>().map(Some)
}
