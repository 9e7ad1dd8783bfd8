//! A node's attributes. One that nothing asks for might change the result, so it is refused.

use std::cell::RefCell;

use super::proto::{self, Attribute, Kind};
use crate::Result;

/// These concern training, precision beyond f32, or types and modes that are refused anyway.
const WITHOUT_EFFECT: &[&str] = &[
    "classlabels_int64s",
    "cubic_coeff_a",
    "exclude_outside",
    "extrapolation_value",
    "momentum",
    "multi_class",
    "precision",
    "ratio",
    "round_mode",
    "saturate",
    "seed",
    "sorted",
    "stash_type",
    "storage_order",
];

pub struct Attributes<'m> {
    all: &'m [Attribute],
    asked_for: RefCell<Vec<&'static str>>,
}

impl<'m> Attributes<'m> {
    pub fn new(all: &'m [Attribute]) -> Self {
        Self { all, asked_for: RefCell::default() }
    }

    pub fn find(&self, name: &'static str, kind: Kind) -> Result<Option<&'m Attribute>> {
        self.asked_for.borrow_mut().push(name);
        match self.all.iter().find(|attribute| attribute.name == name) {
            Some(attribute) if attribute.kind != kind as i32 => {
                refuse!("its attribute {name} must be of the type {kind:?}")
            }
            found => Ok(found),
        }
    }

    pub fn float(&self, name: &'static str, default: f32) -> Result<f32> {
        Ok(self.find(name, Kind::Float)?.map_or(default, |attribute| attribute.float))
    }

    pub fn integer(&self, name: &'static str, default: i64) -> Result<i64> {
        Ok(self.find(name, Kind::Integer)?.map_or(default, |attribute| attribute.integer))
    }

    pub fn required_integer(&self, name: &'static str) -> Result<i64> {
        Ok(self.required(name, Kind::Integer)?.integer)
    }

    pub fn flag(&self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.integer(name, default.into())? != 0)
    }

    /// Like the other lists, it is empty if it is left out.
    pub fn integers(&self, name: &'static str) -> Result<&'m [i64]> {
        Ok(self.find(name, Kind::Integers)?.map_or(&[], |attribute| &attribute.integers))
    }

    pub fn floats(&self, name: &'static str) -> Result<&'m [f32]> {
        Ok(self.find(name, Kind::Floats)?.map_or(&[], |attribute| &attribute.floats))
    }

    pub fn texts(&self, name: &'static str) -> Result<&'m [Vec<u8>]> {
        Ok(self.find(name, Kind::Texts)?.map_or(&[], |attribute| &attribute.texts))
    }

    /// What a word means. The first meaning is the default.
    pub fn choice<T: Copy>(&self, name: &'static str, meanings: &[(&str, T)]) -> Result<T> {
        let Some(attribute) = self.find(name, Kind::Text)? else { return Ok(meanings[0].1) };
        let word = String::from_utf8_lossy(&attribute.text);
        let words = || meanings.iter().map(|&(word, _)| word).collect::<Vec<_>>().join(", ");
        match meanings.iter().find(|(known, _)| *known == word) {
            Some(&(_, meaning)) => Ok(meaning),
            None => refuse!("the {name} {word:?} is not supported"; "use one of {}", words()),
        }
    }

    pub fn graph(&self, name: &'static str) -> Result<&'m proto::Graph> {
        let graph = self.required(name, Kind::Graph)?.graph.as_deref();
        graph.ok_or_else(|| error!("its attribute {name} is empty"))
    }

    /// Fails unless an integer attribute has its default value.
    pub fn expect(&self, name: &'static str, default: i64) -> Result<()> {
        match self.integer(name, default)? {
            value if value == default => Ok(()),
            value => refuse!("{name} = {value} is not supported, only {default}"),
        }
    }

    pub fn refuse_the_rest(&self) -> Result<()> {
        let asked_for = self.asked_for.borrow();
        let mut names = self.all.iter().map(|attribute| attribute.name.as_str());
        match names.find(|name| !asked_for.contains(name) && !WITHOUT_EFFECT.contains(name)) {
            Some(name) => refuse!("its attribute {name:?} is not supported"),
            None => Ok(()),
        }
    }

    fn required(&self, name: &'static str, kind: Kind) -> Result<&'m Attribute> {
        self.find(name, kind)?.ok_or_else(|| error!("its attribute {name} is missing"))
    }
}
