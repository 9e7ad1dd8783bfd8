//! Replaces a model's text by numbers. The texts become the names of its classes.
//!
//! An exporter's only texts are labels, which the model picks among and passes on. So each is given
//! its position in a list, and a tensor of text becomes one of `int64`.

use std::collections::{HashMap, HashSet};

use super::super::proto::{Attribute, Graph, Kind, Tensor};

// ONNX's numbers for the two element types.
const INT64: i32 = 7;
const TEXT: i32 = 8;

/// Gives the texts, by number.
pub fn number_labels(graph: &mut Graph) -> Vec<String> {
    let (mut names, mut texts) = (Names::default(), HashSet::new());
    // A classifier's labels go first, so that they are numbered as its scores are.
    for node in &mut graph.nodes {
        let integers = match &*node.operator {
            "TreeEnsembleClassifier" | "ZipMap" => "classlabels_int64s",
            _ => "classlabels_ints",
        };
        let labels = node.attributes.iter_mut().filter(|it| it.name == "classlabels_strings");
        if labels.fold(false, |_, labels| names.number_list(labels, integers)) {
            texts.extend(node.outputs.first().cloned());
        }
    }
    for tensor in &mut graph.initialisers {
        if names.number_tensor(tensor) {
            texts.insert(tensor.name.clone());
        }
    }
    for node in &mut graph.nodes {
        let reads_text = node.inputs.first().is_some_and(|input| texts.contains(input));
        let mut gives_text = reads_text && node.operator != "LabelEncoder";
        for attribute in &mut node.attributes {
            match &*attribute.name {
                "keys_strings" => _ = names.number_list(attribute, "keys_int64s"),
                "values_strings" => gives_text = names.number_list(attribute, "values_int64s"),
                "to" if reads_text && attribute.integer == i64::from(TEXT) => {
                    attribute.integer = INT64.into();
                }
                // An element type that no reader takes, since a label's number is not its value.
                "to" if reads_text => attribute.integer = TEXT.into(),
                _ => {
                    gives_text |=
                        attribute.tensor.as_mut().is_some_and(|it| names.number_tensor(it))
                }
            }
        }
        node.attributes.retain(|it| it.name != "default_string");
        if gives_text {
            texts.extend(node.outputs.first().cloned());
        }
    }
    names.list
}

#[derive(Default)]
struct Names {
    list: Vec<String>,
    numbers: HashMap<Vec<u8>, i64>,
}

impl Names {
    fn number_all(&mut self, texts: &mut Vec<Vec<u8>>) -> Vec<i64> {
        let number = |text| {
            *self.numbers.entry(text).or_insert_with_key(|text| {
                self.list.push(String::from_utf8_lossy(text).into_owned());
                self.list.len() as i64 - 1
            })
        };
        texts.drain(..).map(number).collect()
    }

    /// Turns a list of texts into the attribute `name`. Says whether it had any.
    fn number_list(&mut self, attribute: &mut Attribute, name: &str) -> bool {
        let has_texts = !attribute.texts.is_empty();
        if has_texts {
            attribute.integers = self.number_all(&mut attribute.texts);
            (attribute.name, attribute.kind) = (name.to_owned(), Kind::Integers as i32);
        }
        has_texts
    }

    /// Says whether it was text.
    fn number_tensor(&mut self, tensor: &mut Tensor) -> bool {
        let is_text = tensor.dtype == TEXT;
        if is_text {
            (tensor.integers, tensor.dtype) = (self.number_all(&mut tensor.texts), INT64);
        }
        is_text
    }
}
