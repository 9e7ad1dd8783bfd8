//! The datasets that a build stores: sources, splits and limits.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tazzina::{Image, Model};

use super::pack::Packer;
use super::{Dataset, Examples, Preparation, classes, split_in_name, splits};
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::Section;
use crate::base::progress::count;

/// A file or folder of examples, written `[SPLIT=]DATA`.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name to give the examples; or, where `path` has several splits, the one to take.
    pub split: Option<String>,
    pub path: PathBuf,
}

impl FromStr for Source {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.split_once('=').filter(|_| !Path::new(text).exists()) {
            Some((split, path)) => Self { split: Some(split.to_owned()), path: path.into() },
            None => Self { split: None, path: text.into() },
        })
    }
}

/// How many examples go into an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// At most this many in each split.
    Count(usize),
    /// As many as the board holds, the same share of each split.
    Fit,
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(count @ 1..) => Ok(Self::Count(count)),
            _ if text.eq_ignore_ascii_case("fit") => Ok(Self::Fit),
            _ => Err("expected a number from 1, or `fit`"),
        }
    }
}

/// The examples and the class names that an image is to hold.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub sources: Vec<Source>,
    /// The splits to keep, if not all.
    pub splits: Vec<String>,
    pub limit: Option<Limit>,
    /// A file of class names, in place of the data's own.
    pub labels: Option<PathBuf>,
}

impl Request {
    /// The class names, then each split in the form of the model's inputs. `image` has all else
    /// that is built. `own_names` are the model's own names for its classes. `room` is the bytes
    /// that the board has left, directory entries included.
    pub fn sections(
        &self,
        image: &Image,
        model: Option<&Model>,
        own_names: Vec<String>,
        room: Option<usize>,
    ) -> Result<Vec<Section>> {
        let prepared = |(name, examples): (String, Examples)| match model {
            Some(model) => Ok((name, examples.for_model(image, model)?)),
            None => Ok((name, examples.prepared(Preparation::of_image(image)?))),
        };
        let splits = self.open()?.into_iter().map(prepared).collect::<Result<Vec<_>>>()?;
        let names = match &self.labels {
            Some(path) => classes::read(path, model)?,
            None if own_names.is_empty() => all_classes(&splits),
            None => own_names,
        };
        let mut sections = Vec::new();
        if !names.is_empty() {
            sections.push(classes::section(&names)?);
        }
        let packer = |(name, examples): (String, Examples)| {
            let inputs = model.map(|model| examples.inputs_of(model)).transpose()?;
            Packer::new(&name, examples.with_classes(&names)?, inputs.as_deref())
        };
        let packers = splits.into_iter().map(packer).collect::<Result<Vec<_>>>()?;
        let taken: usize = sections.iter().map(|(_, bytes)| super::pack::room(bytes.len())).sum();
        let counts = self.counts(&packers, room.map(|room| room.saturating_sub(taken)))?;
        for (packer, count) in packers.iter().zip(counts) {
            sections.extend(packer.sections(count)?);
        }
        Ok(sections)
    }

    /// The splits that were asked for, each with its name. No others are read.
    fn open(&self) -> Result<Vec<(String, Examples)>> {
        let datasets = self.sources.iter().map(|source| Dataset::open(&source.path));
        let datasets = datasets.collect::<Result<Vec<_>>>()?;
        let mut found = Vec::<(&str, &Path, &Dataset, usize)>::new();
        for (source, dataset) in self.sources.iter().zip(&datasets) {
            let named = self.names(source, dataset)?.into_iter();
            found.extend(named.map(|(name, split)| (name, &*source.path, dataset, split)));
        }
        for (at, (name, path, ..)) in found.iter().enumerate() {
            if let Some((_, other, ..)) = found[..at].iter().find(|(taken, ..)| taken == name) {
                refuse!(
                    "both {} and {} would be the split {name:?}", other.display(), path.display();
                    "name each, as in --data train=FILE --data test=FILE"
                );
            }
        }
        let names: Vec<_> = found.iter().map(|&(name, ..)| name).collect();
        let kept = self.splits.iter().map(|asked| splits::find(&names, asked));
        let kept = kept.collect::<Result<Vec<_>>>()?;
        let found = found.iter().enumerate().filter(|(at, _)| kept.is_empty() || kept.contains(at));
        found
            .map(|(_, &(name, _, dataset, split))| Ok((name.to_owned(), dataset.examples(split)?)))
            .collect()
    }

    /// The name that each split of a source would have in the image, and its place in the source.
    fn names<'a>(
        &'a self,
        source: &'a Source,
        dataset: &'a Dataset,
    ) -> Result<Vec<(&'a str, usize)>> {
        let own = dataset.names();
        if dataset.is_lone {
            let asked = self.splits.first().filter(|_| self.sources.len() == 1).map(String::as_str);
            let name = source.split.as_deref().or(split_in_name(&source.path)).or(asked);
            return Ok(vec![(name.unwrap_or(own[0]), 0)]);
        }
        if let Some(name) = &source.split {
            return Ok(vec![(name, splits::find(&own, name).in_file(&source.path)?)]);
        }
        // Any other folder, even `dev` beside `val`, is taken only when it is asked for by name.
        let named = |split: usize| match dataset.usual_name(split) {
            Some(usual) if splits::find(&own, usual).is_ok_and(|at| at == split) => {
                Some((usual, split))
            }
            _ => self.splits.iter().any(|asked| asked == own[split]).then_some((own[split], split)),
        };
        Ok((0..own.len()).filter_map(named).collect())
    }

    /// How many examples of each split to take.
    fn counts(&self, packers: &[Packer], room: Option<usize>) -> Result<Vec<usize>> {
        let Some(longest) = packers.iter().map(Packer::len).max() else { return Ok(Vec::new()) };
        let needed = |counts: &[usize]| -> usize {
            packers.iter().zip(counts).map(|(packer, &count)| packer.room(count)).sum()
        };
        let shares = |of_longest: usize| -> Vec<_> {
            packers.iter().map(|packer| (packer.len() * of_longest).div_ceil(longest)).collect()
        };
        let counts = match (self.limit, room) {
            (None, _) => shares(longest),
            (Some(Limit::Count(most)), _) => packers.iter().map(|p| p.len().min(most)).collect(),
            (Some(Limit::Fit), None) => {
                refuse!("--limit fit needs a board to fit"; "add --board, or give --limit a number")
            }
            (Some(Limit::Fit), Some(room)) => {
                let sizes: Vec<_> = (1..=longest).collect();
                shares(sizes.partition_point(|&size| needed(&shares(size)) <= room).max(1))
            }
        };
        match room {
            Some(room) if needed(&counts) > room => Err(error!(
                "{} examples need {} bytes of flash, and the board has {} left",
                count(counts.iter().sum()),
                count(needed(&counts)),
                count(room)
            ))
            .help(match needed(&shares(1)) <= room {
                true => "add --limit fit to take as many as it holds, or choose a --split",
                false => "leave out --data, or choose a larger board",
            }),
            _ => Ok(counts),
        }
    }
}

/// The names of all splits' classes, for one split may lack a class that another has.
fn all_classes(splits: &[(String, Examples)]) -> Vec<String> {
    let mut lists: Vec<_> = splits.iter().map(|(_, examples)| examples.classes()).collect();
    lists.sort_by_key(|list| std::cmp::Reverse(list.len()));
    let mut seen = std::collections::HashSet::new();
    lists.into_iter().flatten().filter(|&name| seen.insert(name)).cloned().collect()
}
