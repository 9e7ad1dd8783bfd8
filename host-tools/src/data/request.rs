//! What a build asks to have in its image: which data, which splits of it, and how much.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tazzina::Model;

use super::pack::Packer;
use super::{Examples, TEST, Wanted, choose_split, classes, split_in_name, split_names};
use crate::Result;
use crate::error::Context;
use crate::image_file::Section;
use crate::progress::count;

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
    /// The class names, then each split in the form of the model's inputs. `room` is the bytes
    /// that the board has left for them, their directory entries included.
    pub fn sections(&self, model: Option<&Model>, room: Option<usize>) -> Result<Vec<Section>> {
        let splits = self.open()?;
        let names = match &self.labels {
            Some(path) => classes::read(path, model)?,
            None => all_classes(&splits),
        };
        let mut sections = Vec::new();
        if !names.is_empty() {
            sections.push(classes::section(&names)?);
        }
        let inputs: Option<Vec<_>> = model.map(|model| model.inputs().map(Wanted::from).collect());
        let packer = |(name, examples): (String, Examples)| {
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
        let mut found = Vec::<(String, &Path)>::new();
        for Source { split, path } in &self.sources {
            let mut names = split_names(path)?;
            if split.is_some() || names.is_empty() {
                let lone = self.splits.first().filter(|_| self.sources.len() == 1);
                let name = split.as_deref().or(split_in_name(path)).or(lone.map(String::as_str));
                names = vec![name.unwrap_or(TEST).to_owned()];
            }
            for name in names {
                if let Some((_, other)) = found.iter().find(|(taken, _)| *taken == name) {
                    refuse!(
                        "both {} and {} would be the split {name:?}", other.display(), path.display();
                        "name each, as in --data train=FILE --data test=FILE"
                    );
                }
                found.push((name, path));
            }
        }
        let names: Vec<_> = found.iter().map(|(name, _)| name.clone()).collect();
        for asked in &self.splits {
            choose_split(&names, Some(asked), TEST)?;
        }
        found.retain(|(name, _)| self.splits.is_empty() || self.splits.contains(name));
        let open =
            |(name, path): (String, _)| Ok((name.clone(), Examples::open(path, Some(&name))?));
        found.into_iter().map(open).collect()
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
