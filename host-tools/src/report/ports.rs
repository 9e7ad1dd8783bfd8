//! The model's inputs and outputs, and what their integers stand for.

use std::fmt::{self, Formatter};

use tazzina::Model;
use tazzina::model::Port;

use super::Text;
use crate::data::values;

pub fn write(f: &mut Formatter<'_>, model: &Model) -> fmt::Result {
    writeln!(
        f,
        "<h2>Inputs and outputs</h2>\n<p>A quantised element stands for scale × (element − zero \
         point).\n<div class=scroll><table>\n<tr><th><th>name<th>type and shape<th class=n>scale\
         <th class=n>zero point<th class=n>real values"
    )?;
    let ports = model.inputs().map(|it| ("input", it));
    for (role, port) in ports.chain(model.outputs().map(|it| ("output", it))) {
        let (Port { dtype, shape, quantisation, .. }, name) = (port, Text(port.name));
        write!(f, "<tr><td class=faint>{role}<td class=name title=\"{name}\">{name}")?;
        write!(f, "<td>{dtype} {shape}")?;
        let Some(quantisation) = quantisation else {
            writeln!(f, "<td><td><td class=\"n faint\">as they are")?;
            continue;
        };
        let (least, greatest) = values::span(dtype, quantisation);
        writeln!(
            f,
            "<td class=n>{}<td class=n>{}<td class=n>{least:.3} to {greatest:.3}",
            quantisation.scale, quantisation.zero_point
        )?;
    }
    writeln!(f, "</table></div>")
}
