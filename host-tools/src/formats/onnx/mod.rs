use std::path::Path;

use super::Source;
use crate::Result;
use crate::graph::Graph;

pub fn read(_path: &Path, _source: &Source) -> Result<Graph> {
    refuse!("this format is not read yet")
}
