//! NonMaxSuppression. Its rows have no fixed number, so the output has room for all that there can be.

use std::collections::HashMap;

use tazzina::op::{BoxCoding, Rivals, Suppression};
use tazzina::tensor::DType;

use super::proto::Node;
use super::step::Step;
use crate::Result;
use crate::ir::ValueId;

pub fn suppression(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (boxes, scores) = step.pair()?;
    let (&[1, count, 4], &[1, classes, scored]) = (&*step[boxes].shape, &*step[scores].shape)
    else {
        refuse!("expected boxes of 1 x N x 4 and scores of 1 x C x N, found {} and {}",
            step[boxes].shape, step[scores].shape;
            "give the model a batch of 1 with --input-shape");
    };
    let mut setting = |position| step.optional(position)?.map(|it| step.number(it)).transpose();
    let (most, max_overlap, threshold) = (setting(2)?, setting(3)?, setting(4)?);
    let kept = (most.unwrap_or(0.0) as usize).min(count);
    if kept == 0 {
        refuse!("it can select no box"; "give it a max_output_boxes_per_class");
    }
    let has_centres = step.attributes.flag("center_point_box", false)?;
    let op = Suppression {
        coding: if has_centres { BoxCoding::Centre } else { BoxCoding::AnyCorners },
        rivals: Rivals::SameClass {
            candidates: u32::MAX,
            kept: kept as u32,
            eta: 1.0,
            by_class: true,
        },
        detections: classes * kept,
        min_score: threshold.map_or(f32::NEG_INFINITY, |threshold| (threshold as f32).next_up()),
        max_overlap: max_overlap.unwrap_or(0.0) as f32,
        background: None,
        class_offset: 0,
        filler: -1.0,
    };
    let scores = step.rearrange(scores, &[classes, scored], &[1, 0], &[scored, classes])?;
    let boxes = step.reshape(boxes, &[count, 1, 4])?;
    // The count is named after this layer, and so after the tensor that it counts.
    step.layer = step.node.outputs.first().cloned().unwrap_or_default();
    let found = step.suppress(op, &[scores, boxes])?;
    let batch = step.vector(&vec![0.0; op.rows()])?;
    let rows = step.stack(&[batch, found.classes, found.indices], 1)?;
    Ok(step.as_position(rows, DType::I64))
}

/// The operators that treat each selected box alone, so that unused rows change no other.
const ROW_BY_ROW: &str = "Abs Add And Cast CastLike Ceil Clip Concat DequantizeLinear Div Equal Exp Expand \
    Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity Less LessOrEqual Log Max Min \
    Mul Neg Not Or Pow QuantizeLinear Relu Reshape Round Sigmoid Slice Split Sqrt Squeeze Sub Transpose \
    Unsqueeze Where";

/// What a tensor owes to a selection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Debt {
    Length,
    Rows,
}

/// Refuses a model whose results the unused rows could change.
pub fn check_readers<'m>(nodes: impl Iterator<Item = &'m Node>, outputs: &[&String]) -> Result<()> {
    const HELP: &str = "end the model before that with --output TENSOR: the selected boxes have a \
        fixed number of rows here, and an output of their own with the count";
    let mut debts = HashMap::new();
    for node in nodes {
        let owed = node.inputs.iter().filter_map(|input| debts.get(input)).max().copied();
        let operator = node.full_operator();
        let debt = match (&*operator, owed) {
            ("NonMaxSuppression", None) => Debt::Rows,
            (_, None) => continue,
            ("Shape" | "Size", _) | (_, Some(Debt::Length)) => Debt::Length,
            _ if ROW_BY_ROW.split_ascii_whitespace().any(|name| name == operator) => Debt::Rows,
            _ => {
                refuse!("{operator} {:?} could mix the boxes that NonMaxSuppression selects with unused rows",
                node.label(); "{HELP}")
            }
        };
        debts.extend(node.outputs.iter().filter(|name| !name.is_empty()).map(|name| (name, debt)));
    }
    match outputs.iter().find(|&name| debts.get(name) == Some(&Debt::Length)) {
        Some(name) => {
            refuse!("the output {name:?} depends on how many boxes are selected"; "{HELP}")
        }
        None => Ok(()),
    }
}
