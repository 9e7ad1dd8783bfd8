//! Which layer reads which top, what the net's outputs are, and what those need.

use std::collections::{HashMap, HashSet};

use super::layers::{Job, PrototxtLayer};
use super::sharing::{Access, Memory, Reading, TopId};
use super::types::LAYERS;
use crate::Result;
use crate::base::error::near_miss;
use crate::import::common;

/// The layers whose results are surely predictions, and not labels.
const TRAINED: [&str; 4] = ["Convolution", "ConvolutionDepthwise", "Deconvolution", "InnerProduct"];

pub struct Step<'a> {
    pub index: usize,
    pub layer: &'a PrototxtLayer<'a>,
    pub bottoms: Vec<TopId>,
    pub tops: Vec<TopId>,
    pub access: Access,
    /// Its bottoms, and the tops that have overwritten them.
    pub sources: Vec<TopId>,
}

pub struct Wiring<'a> {
    steps: Vec<Step<'a>>,
    /// The last writing of each blob.
    latest: HashMap<&'a str, TopId>,
    memory: Memory,
}

impl<'a> Wiring<'a> {
    pub fn new(layers: &'a [PrototxtLayer<'a>]) -> Result<Self> {
        let (mut steps, mut latest) = (Vec::new(), HashMap::<_, TopId>::new());
        let mut memory = Memory::default();
        for (index, layer) in layers.iter().enumerate() {
            let bottom = |&name: &&str| {
                latest.get(name).copied().ok_or_else(|| {
                    let error = error!("no earlier layer has {name:?} as a top")
                        .suggest(name, latest.keys().copied())
                        .help(
                            "layers run in the order of the file, and only those that its rules select",
                        );
                    layer.around(layer.block.blame_text("bottom", name, error))
                })
            };
            let bottoms = layer.bottoms.iter().map(bottom).collect::<Result<Vec<_>>>()?;
            let tops: Vec<_> = (0..layer.tops.len()).map(|top| (index, top)).collect();
            for (&name, &top) in layer.tops.iter().zip(&tops) {
                if latest.insert(name, top).is_some_and(|earlier| !bottoms.contains(&earlier)) {
                    let error = error!("the top {name:?} is taken").help(
                        "give it another name; only a layer that reads a blob can write it again",
                    );
                    return Err(layer.around(layer.block.blame_text("top", name, error)));
                }
            }
            let named: Vec<_> = layer.bottoms.iter().copied().zip(bottoms.clone()).collect();
            let is_view = layer.is_view().map_err(|error| layer.around(error))?;
            let access = memory.run(index, &named, &layer.tops, is_view);
            let access = access.map_err(|error| layer.blame("bottom", error))?;
            let sources = access.bottoms.iter().flat_map(|it| [it.top, it.contents]).collect();
            steps.push(Step { index, layer, bottoms, tops, access, sources });
        }
        Ok(Self { steps, latest, memory })
    }

    pub fn steps(&self) -> &[Step<'a>] {
        &self.steps
    }

    /// Whether the net has a loss or the like, and so has labels among its inputs.
    pub fn is_for_training(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.layer.job, Job::Score))
    }

    /// The blobs with these names, or else the first tops of the layers with them.
    pub fn chosen_outputs(&self, names: &'a [String]) -> Result<Vec<(&'a str, Reading)>> {
        let mut seen = HashSet::new();
        let find = |name: &'a String| {
            let of_layer = || self.steps.iter().find(|step| step.layer.name == name)?.tops.first();
            match (self.latest.get(name.as_str()), of_layer()) {
                (Some(&top), _) => Ok((name.as_str(), self.memory.reading(name, top)?)),
                (_, Some(&top)) => Ok((name.as_str(), Reading { top, contents: top })),
                _ => {
                    let mut blobs = Vec::from_iter(self.latest.iter());
                    blobs.sort_by_key(|&(_, top)| top);
                    Err(common::unknown_output(name, blobs.into_iter().map(|(blob, _)| *blob)))
                }
            }
        };
        names.iter().filter(|&name| seen.insert(name)).map(find).collect()
    }

    /// The tops that nothing reads, in the order of the file. With the scores gone, what they were
    /// computed from takes their place, but not the labels.
    pub fn own_outputs(&self) -> Result<Vec<(&'a str, Reading)>> {
        let (mut read, mut labels, mut predictions) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        let (mut scores, mut trained) = (HashSet::new(), HashSet::new());
        for Step { layer, bottoms, tops, .. } in &self.steps {
            let from = |set: &HashSet<TopId>| bottoms.iter().any(|bottom| set.contains(bottom));
            if matches!(layer.job, Job::Score) || from(&scores) {
                let is_prediction = |&(position, bottom): &(usize, &TopId)| {
                    if from(&trained) { trained.contains(bottom) } else { position == 0 }
                };
                predictions
                    .extend(bottoms.iter().enumerate().filter(is_prediction).map(|(_, &top)| top));
                labels.extend(bottoms.iter().copied());
                scores.extend(tops);
                continue;
            }
            read.extend(bottoms.iter().copied());
            if from(&trained) || TRAINED.contains(&layer.type_name) {
                trained.extend(tops);
            }
            if matches!(layer.job, Job::Data) {
                labels.extend(tops);
            }
        }
        let is_output = |top: &TopId| {
            let is_label = labels.contains(top) && !predictions.contains(top);
            !(read.contains(top) || scores.contains(top) || is_label)
        };
        let named = |step: &Step<'a>| step.layer.tops.iter().copied().zip(step.tops.clone());
        let outputs = self.steps.iter().flat_map(named).filter(|(_, top)| is_output(top));
        outputs.map(|(name, top)| Ok((name, self.memory.reading(name, top)?))).collect()
    }

    /// The steps that these tops depend on. Fails with all of them that cannot be computed.
    pub fn needed<'w>(&'w self, outputs: &'w [TopId]) -> Result<Vec<&'w Step<'a>>> {
        let steps = common::needed(&self.steps, outputs, |step| (&step.sources, &step.tops));
        let is_refused =
            |layer: &&PrototxtLayer| matches!(layer.job, Job::Unsupported | Job::Score);
        let refused: Vec<_> = steps.iter().map(|step| step.layer).filter(is_refused).collect();
        let entry = |layer: &&PrototxtLayer| {
            let known = LAYERS.iter().map(|known| known.name).chain(["Input"]);
            let hint =
                near_miss(layer.type_name, known).map(|near| format!(" (did you mean {near}?)"));
            (format!("{}{}", layer.type_name, hint.unwrap_or_default()), layer.name.to_owned())
        };
        common::refuse_unsupported(refused.iter().map(entry))
            .map_err(|list| refused[0].block.blame("type", list))?;
        Ok(steps)
    }
}
