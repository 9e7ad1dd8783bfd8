//! The post-processing of TensorFlow's Object Detection API.

use tazzina::op::{BoxCoding, Rivals, Suppression};

use super::step::Step;
use crate::Result;
use crate::import::common::{Border, count};
use crate::ir::ValueId;

pub fn post_process(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (offsets, scores, anchors) = (step.real(0)?, step.real(1)?, step.real(2)?);
    let (&[1, boxes, numbers], &[1, scored, columns]) =
        (&*step[offsets].shape, &*step[scores].shape)
    else {
        refuse!("its boxes and its scores must each have three axes, and a batch of 1");
    };
    let options = step.custom_options()?;
    let size = |key| count(options.required(key)? as i64);
    let class_offset = match columns.checked_sub(size("num_classes")?) {
        Some(offset @ (0 | 1)) => offset as u16,
        _ => refuse!(
            "its {columns} scores for each box must be num_classes, or one more for the background"
        ),
    };
    let (detections, rows_per_box) = (size("max_detections")?, size("max_classes_per_detection")?);
    let rivals = match options.number("use_regular_nms")? {
        None | Some(0.0) => Rivals::All { rows_per_box },
        Some(_) => {
            let kept = options.number("detections_per_class")?.unwrap_or(100.0) as u32;
            Rivals::SameClass { candidates: u32::MAX, kept, eta: 1.0, by_class: false }
        }
    };
    let gain = |key| options.required(key).map(|scale| scale.recip() as f32);
    let op = Suppression {
        coding: BoxCoding::Offsets([
            gain("y_scale")?,
            gain("x_scale")?,
            gain("h_scale")?,
            gain("w_scale")?,
        ]),
        rivals,
        detections,
        min_score: options.required("nms_score_threshold")? as f32,
        max_overlap: options.required("nms_iou_threshold")? as f32,
        background: (class_offset == 1).then_some(0),
        class_offset,
        filler: 0.0,
    };
    let inputs = [
        step.reshape(scores, &[scored, columns])?,
        step.reshape(offsets, &[boxes, 1, numbers])?,
        anchors,
    ];
    let found = step.suppress(op, &inputs)?;

    // Regular suppression has the outputs of the fast one, but uses only a row for each box.
    let unused = detections.saturating_mul(rows_per_box).saturating_sub(op.rows()) as i64;
    let zero = step.scalar(0.0)?;
    let mut batched = |rows| {
        let all = step.pad(rows, 0, [0, unused], Border::Constant(zero))?;
        step.unsqueeze(all, &[0])
    };
    Ok(vec![batched(found.corners)?, batched(found.classes)?, batched(found.scores)?, found.count])
}
