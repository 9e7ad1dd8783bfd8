//! The names of classes: from a labels file, into an image, and matched with a dataset's own.

use std::path::Path;

use tazzina::image::SectionTag;
use tazzina::model::{Classes, Port};
use tazzina::{Image, Model};

use super::fit::squeezed;
use super::{Examples, Targets};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::Section;

/// Names that share a shorter start than this do so by chance.
const MIN_STEM: usize = 3;
const PAIRS_SHOWN: usize = 10;

/// The names in a labels file, which must be as many as the model has scores.
pub fn read(path: &Path, model: Option<&Model>) -> Result<Vec<String>> {
    let names = parse(&files::read_text(path)?).in_file(path)?;
    model.map_or(Ok(()), |model| expect_scores(model, names.len())).in_file(path)?;
    Ok(names)
}

fn parse(text: &str) -> Result<Vec<String>> {
    if text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
        refuse!("this is not UTF-8 text"; "save the names as UTF-8, one on each line");
    }
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let unnumbered = lines.clone().enumerate().map(|(class, line)| {
        let (number, name) = line.split_once(char::is_whitespace)?;
        (number.parse() == Ok(class)).then(|| name.trim().to_owned())
    });
    let names: Vec<_> =
        unnumbered.collect::<Option<_>>().unwrap_or_else(|| lines.map(str::to_owned).collect());
    if names.is_empty() {
        refuse!("there are no names"; "write one on each line, from class 0 on");
    }
    Ok(names)
}

fn expect_scores(model: &Model, classes: usize) -> Result<()> {
    // A lone number may be the class itself.
    if model.outputs().any(|port| port.shape.contains(&classes) || port.shape.elements() == 1) {
        return Ok(());
    }
    let shapes: Vec<_> = model.outputs().map(|port| port.shape.to_string()).collect();
    refuse!(
        "there are {classes} names, and the model's output is {}", shapes.join(" and ");
        "write one name on each line for each of the model's scores"
    )
}

pub fn section(names: &[String]) -> Result<Section> {
    Ok((SectionTag::CLASSES, postcard::to_stdvec(names)?))
}

/// The names that an image has, if any.
pub fn of_image(image: &Image) -> Result<Vec<String>> {
    Ok(Classes::open(image)?.iter().map(str::to_owned).collect())
}

/// Whether an output is each example's class itself, as scikit-learn's and an arg max's are.
pub fn is_label_output(output: &Port, batch: usize) -> bool {
    !output.dtype.is_float() && output.quantisation.is_none() && output.shape.elements() == batch
}

/// Where each of the data's classes is among `names`, with which they share none: at a similar name
/// if all have one. Otherwise none is found, and their order must be able to stand for the names'.
fn match_loosely(own: &[String], names: &[String]) -> Result<Vec<Option<usize>>> {
    let similar = similar_names(own, names);
    let is_whole = similar.iter().all(Option::is_some);
    let is_moved = |(class, found): (usize, &Option<usize>)| found.is_some_and(|at| at != class);
    if !is_whole && (own.len() < names.len() || similar.iter().enumerate().any(is_moved)) {
        refuse!(
            "none of the classes {own:?} is among the flash image's";
            "name each as one of: {}", names.join(", ")
        );
    }
    let found = if is_whole { similar } else { vec![None; own.len()] };
    if own.iter().enumerate().any(|(class, name)| name.parse() != Ok(class)) {
        let pair = |(class, own): (usize, &String)| {
            Some(format!("{own:?} is {:?}", names.get(found[class].unwrap_or(class))?))
        };
        let pairs = Vec::from_iter(own.iter().enumerate().filter_map(pair).take(PAIRS_SHOWN));
        let rest = if own.len() > PAIRS_SHOWN { ", and so on" } else { "" };
        let way = if is_whole { "by similar names" } else { "in order, as their names differ" };
        log::info!("Matching the classes {way}: {}{rest}", pairs.join(", "));
    }
    Ok(found)
}

/// For each of `own`, the one name that has its letters, or else the one whose letters begin or
/// continue them. A name that two would take goes to neither.
fn similar_names(own: &[String], names: &[String]) -> Vec<Option<usize>> {
    let letters = |name: &String| name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    let names = Vec::from_iter(names.iter().map(letters));
    let only = |test: &dyn Fn(&str) -> bool| {
        let mut all = (0..names.len()).filter(|&at| test(&names[at]));
        all.next().filter(|_| all.next().is_none())
    };
    let begins = |long: &str, stem: &str| stem.len() >= MIN_STEM && long.starts_with(stem);
    let similar = |own: String| {
        only(&|name| !own.is_empty() && name == own)
            .or_else(|| only(&|name| begins(name, &own) || begins(&own, name)))
    };
    let found = Vec::from_iter(own.iter().map(letters).map(similar));
    let is_alone = |at: &usize| found.iter().filter(|other| **other == Some(*at)).count() == 1;
    found.iter().map(|at| at.filter(is_alone)).collect()
}

impl Examples {
    /// The same examples among the classes `names`, if there are any. Where the data has names of
    /// its own, its classes are found by them; where the names do not tell, they keep their numbers.
    pub fn with_classes(mut self, names: &[String]) -> Result<Self> {
        if let [name] = names
            && let Some(codes) = self.against_the_rest(name)
        {
            let classes = vec!["other".to_owned(), name.clone()];
            return Ok(Self { classes, targets: Targets::classes(codes), ..self });
        }
        if names.is_empty() || names == self.classes {
            return Ok(self);
        }
        let find = |own: &String| {
            let exact = names.iter().position(|name| name == own);
            exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(own)))
        };
        let mut found: Vec<_> = self.classes.iter().map(find).collect();
        if found.iter().all(Option::is_none) && !self.is_shapeset() {
            found = match_loosely(&self.classes, names).in_file(&self.origin)?;
        }
        if found.iter().any(Option::is_some) {
            let renumber = |&code: &i64| {
                let new = usize::try_from(code).ok().and_then(|own| *found.get(own)?);
                new.map(|new| new as i64).ok_or_else(|| {
                    error!("the class {:?} is not among the flash image's", self.class_name(code))
                        .help(format!("name it as one of: {}", names.join(", ")))
                })
            };
            let codes = self.targets.codes().map(|all| all.iter().map(renumber).collect());
            let codes: Option<Vec<_>> =
                Option::<Result<_>>::transpose(codes).in_file(&self.origin)?;
            if codes.as_deref() != self.targets.codes() {
                self.targets = codes.map(Targets::classes).unwrap_or_default();
            }
        }
        Ok(Self { classes: names.to_vec(), ..self })
    }

    /// For a model whose one score has a name: 1 for each example of that class, and else 0.
    fn against_the_rest(&self, name: &String) -> Option<Vec<i64>> {
        let (codes, name) = (self.targets.codes()?, std::slice::from_ref(name));
        if self.classes == name {
            // Examples that a flash image holds are numbered so already.
            return codes.contains(&1).then(|| codes.to_vec());
        }
        let own = similar_names(&self.classes, name).iter().position(Option::is_some)?;
        Some(codes.iter().map(|&code| i64::from(code == own as i64)).collect())
    }

    /// Takes folders that are numbers as the model's own classes, where their order cannot be
    /// what is meant: some are missing, or they are codes such as 101 and 205.
    pub(super) fn with_numbered_folders(self, model: &Model) -> Self {
        let numbers: Option<Vec<i64>> = self.classes.iter().map(|name| name.parse().ok()).collect();
        let (Some(numbers), Some(output)) = (numbers, model.outputs().next()) else { return self };
        let (named, scores) =
            (numbers.len() as i64, squeezed(&output.shape).last().map_or(1, |&it| it as i64));
        let classes = if is_label_output(&output, 1) {
            numbers.iter().any(|number| !(0..=named).contains(number)).then(Vec::new)
        } else {
            let is_subset = named < scores && numbers.iter().all(|it| (0..scores).contains(it));
            is_subset.then(|| (0..scores).map(|class| class.to_string()).collect())
        };
        let number = |&code: &i64| numbers.get(code as usize).copied();
        let codes = self.targets.codes().and_then(|codes| codes.iter().map(number).collect());
        match classes.zip(codes) {
            Some((classes, codes)) => Self { classes, targets: Targets::classes(codes), ..self },
            None => self,
        }
    }

    /// Shapeset's classes have their numbers whatever the model calls them.
    pub(super) fn is_shapeset(&self) -> bool {
        self.arrays.iter().any(|(_, array)| array.is_levels())
    }

    /// The name of a class, if it has one.
    pub fn name_of(&self, class: i64) -> Option<&str> {
        Some(self.classes.get(usize::try_from(class).ok()?)?)
    }

    /// The name of a class, or its number if it has none.
    pub fn class_name(&self, class: i64) -> String {
        self.name_of(class).map_or_else(|| class.to_string(), str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_names_however_they_end() {
        let names = parse("\n cat \r\n\r\nsea lion\r3 bears\n\t\n").unwrap();
        assert_eq!(names, ["cat", "sea lion", "3 bears"]);
    }

    #[test]
    fn numbers_go_only_if_they_count_the_lines() {
        assert_eq!(parse("0 cat\n1\t sea lion\n").unwrap(), ["cat", "sea lion"]);
        assert_eq!(parse("0 eggs\n6 eggs\n").unwrap(), ["0 eggs", "6 eggs"]);
        assert_eq!(parse("0\n1\n").unwrap(), ["0", "1"]);
    }
}
