//! The names of classes: from a labels file, into an image, and matched with a dataset's own.

use std::path::Path;

use tazzina::image::SectionTag;
use tazzina::model::Classes;
use tazzina::{Image, Model};

use super::Examples;
use crate::error::Context;
use crate::image_file::Section;
use crate::{Result, files};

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

impl Examples {
    /// The same examples among the classes `names`, if there are any. Where the data has names of
    /// its own, its classes are found by them; where no name is shared, they keep their numbers.
    pub fn with_classes(mut self, names: &[String]) -> Result<Self> {
        if names.is_empty() || names == self.classes {
            return Ok(self);
        }
        let find = |own: &String| {
            let exact = names.iter().position(|name| name == own);
            exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(own)))
        };
        let found: Vec<_> = self.classes.iter().map(find).collect();
        let moves = found.iter().enumerate().any(|(own, new)| new.is_some_and(|new| new != own));
        if moves {
            let renumber = |&label: &usize| {
                found.get(label).copied().flatten().ok_or_else(|| {
                    error!("the class {:?} is not among the image's", self.class_name(label))
                        .help(format!("name it as one of: {}", names.join(", ")))
                })
            };
            let labels = self.labels.as_ref().map(|all| all.iter().map(renumber).collect());
            self.labels = Option::<Result<_>>::transpose(labels).in_file(&self.origin)?;
        }
        Ok(Self { classes: names.to_vec(), ..self })
    }

    /// The name of a class, or its number if it has none.
    pub fn class_name(&self, class: usize) -> String {
        self.classes.get(class).cloned().unwrap_or_else(|| class.to_string())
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
