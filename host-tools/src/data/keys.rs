//! Finding arrays by their usual names.

/// The usual names of the examples and of their targets, each in order of preference.
const EXAMPLE_KEYS: [&str; 6] = ["x", "X", "images", "inputs", "features", "data"];
const TARGET_KEYS: [&str; 6] = ["y", "Y", "labels", "label", "targets", "target"];

/// The position of the array that a model of one input takes, where no name is the input's own.
pub fn main_array<T>(arrays: &[(String, T)]) -> Option<usize> {
    position(arrays, &EXAMPLE_KEYS).or((arrays.len() == 1).then_some(0))
}

/// The position of the array of labels or other targets.
pub fn target_array<T>(arrays: &[(String, T)]) -> Option<usize> {
    position(arrays, &TARGET_KEYS)
}

fn position<T>(arrays: &[(String, T)], keys: &[&str]) -> Option<usize> {
    keys.iter().find_map(|wanted| arrays.iter().position(|(key, _)| key == wanted))
}
