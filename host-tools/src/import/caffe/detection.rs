//! The layers of the SSD fork that make its default boxes and choose among its detections.

use tazzina::net::backend::Backend;
use tazzina::op::{Binary, BoxCoding, Rivals, Suppression};
use tazzina::tensor::{DType, Layout, Map, Shape};

use super::block::Block;
use super::literal::{Choice, Literal};
use super::nodes::Recipe;
use super::recipes::recipe;
use crate::Result;
use crate::import::common::Builder;
use crate::ir::{ValueId, generated_name};

/// A width and a height above 0, from one field for both or from one for each.
fn both_axes<T>(b: &Block<'_>, [both, width, height]: [&'static str; 3]) -> Result<Option<[T; 2]>>
where
    T: for<'a> Literal<'a> + Copy + Default + PartialOrd,
{
    let pair = match (b.optional(both)?, b.optional(width)?, b.optional(height)?) {
        (None, None, None) => return Ok(None),
        (Some(size), None, None) => Some([size; 2]),
        (None, width, height) => width.zip(height).map(Into::into),
        _ => None,
    };
    let error = || error!("give {both} alone, or both {height} and {width}, and above 0");
    pair.filter(|pair| pair.iter().all(|&size| size > T::default()))
        .map(Some)
        .ok_or_else(|| b.blame(both, error()))
}

/// The width and the height of each of a cell's boxes, in pixels.
fn prior_sizes(b: &Block<'_>) -> Result<Vec<[f32; 2]>> {
    const MOST: usize = 64;
    let [least, greatest, given]: [Vec<f32>; 3] =
        [b.all("min_size")?, b.all("max_size")?, b.all("aspect_ratio")?];
    if !(1..=MOST).contains(&least.len()) || !least.iter().all(|&size| size > 0.0) {
        return Err(b.blame("min_size", error!("it needs 1 to {MOST} of min_size, each above 0")));
    }
    let is_paired =
        greatest.len() == least.len() && greatest.iter().zip(&least).all(|(max, min)| max > min);
    if !is_paired && !greatest.is_empty() {
        return Err(
            b.blame("max_size", error!("give no max_size, or a greater one for each min_size"))
        );
    }
    if given.len() > MOST || !given.iter().all(|&ratio| ratio > 0.0) {
        return Err(
            b.blame("aspect_ratio", error!("it takes up to {MOST} of aspect_ratio, each above 0"))
        );
    }
    let (flips, mut ratios) = (b.optional("flip")?.unwrap_or(true), vec![1.0]);
    for ratio in given {
        if ratios.iter().all(|known: &f32| (known - ratio).abs() >= 1e-6) {
            ratios.extend([ratio].into_iter().chain(flips.then(|| ratio.recip())));
        }
    }
    let mut sizes = Vec::new();
    for (index, side) in least.into_iter().enumerate() {
        // The fork cuts both sizes to whole pixels.
        let side = side.trunc();
        sizes.push([side; 2]);
        sizes.extend(greatest.get(index).map(|max| [(side * max.trunc()).sqrt(); 2]));
        sizes.extend(ratios[1..].iter().map(|ratio| [side * ratio.sqrt(), side / ratio.sqrt()]));
    }
    Ok(sizes)
}

/// A constant: the corners of each cell's default boxes, and then their variances.
pub fn prior_box(b: &Block<'_>) -> Result<Recipe> {
    let sizes = prior_sizes(b)?;
    let variances = match b.all::<f32>("variance")?[..] {
        [] => [0.1; 4],
        [all] => [all; 4],
        [a, b, c, d] => [a, b, c, d],
        _ => return Err(b.blame("variance", error!("expected one variance or four"))),
    };
    let picture = both_axes::<usize>(b, ["img_size", "img_w", "img_h"])?;
    let steps = both_axes::<f32>(b, ["step", "step_w", "step_h"])?;
    let (offset, clips) =
        (b.optional("offset")?.unwrap_or(0.5_f32), b.optional("clip")?.unwrap_or(false));
    recipe(move |nodes, [features, data]| {
        let extent =
            |map| Map::of(&nodes.shape(map), Layout::ChannelFirst).map(|it| [it.width, it.height]);
        let (cells, picture) = (extent(features)?, picture.map_or_else(|| extent(data), Ok)?);
        let steps = steps.unwrap_or([0, 1].map(|axis| picture[axis] as f32 / cells[axis] as f32));
        let count = (cells[0] * cells[1]).saturating_mul(4 * sizes.len());
        let corner = |at: usize| {
            let (axis, cell, size) = (at % 2, at / 4 / sizes.len(), sizes[at / 4 % sizes.len()]);
            let centre = ([cell % cells[0], cell / cells[0]][axis] as f32 + offset) * steps[axis];
            let reach = f64::from(size[axis]) * if at % 4 < 2 { -0.5 } else { 0.5 };
            let share = (f64::from(centre) + reach) / picture[axis] as f64;
            if clips { share.clamp(0.0, 1.0) } else { share }
        };
        let numbers = (0..count).map(corner).chain(variances.map(f64::from).into_iter().cycle());
        nodes.builder().constant(DType::F32, Shape::new(&[1, 2, count])?, numbers)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum CodeType {
    Corner,
    CentreSize,
    CornerSize,
}

impl Choice for CodeType {
    const ALL: &[(&str, i64, Self)] = &[
        ("CORNER", 1, Self::Corner),
        ("CENTER_SIZE", 2, Self::CentreSize),
        ("CORNER_SIZE", 3, Self::CornerSize),
    ];
}

/// The suppression's coding, and its inputs after the scores.
fn coded_boxes(
    builder: &mut Builder,
    code: CodeType,
    offsets: ValueId,
    priors: &[[f32; 4]],
    variances: &[[f32; 4]],
) -> Result<(BoxCoding, Vec<ValueId>)> {
    let mut with_each = |op, boxes, rows: &[[f32; 4]]| {
        let numbers = builder.vector(rows.as_flattened())?;
        let numbers = builder.reshape(numbers, &[rows.len(), 1, 4])?;
        builder.binary(op, boxes, numbers)
    };
    let size = |prior: &[f32; 4], axis: usize| prior[2 + axis % 2] - prior[axis % 2];
    if code != CodeType::CentreSize {
        let unit = |prior, axis| if code == CodeType::Corner { 1.0 } else { size(prior, axis) };
        let gains = |(prior, variance): (_, &[f32; 4])| {
            std::array::from_fn(|axis| variance[axis] * unit(prior, axis))
        };
        let shifts = with_each(
            Binary::Mul,
            offsets,
            &priors.iter().zip(variances).map(gains).collect::<Vec<_>>(),
        )?;
        return Ok((BoxCoding::Corners, vec![with_each(Binary::Add, shifts, priors)?]));
    }
    let (gains, offsets) = match variances {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => (*first, offsets),
        _ => ([1.0; 4], with_each(Binary::Mul, offsets, variances)?),
    };
    let anchor =
        |it: &[f32; 4]| [(it[0] + it[2]) / 2.0, (it[1] + it[3]) / 2.0, size(it, 0), size(it, 1)];
    let anchors = builder.vector(&priors.iter().flat_map(anchor).collect::<Vec<_>>())?;
    Ok((BoxCoding::Offsets(gains), vec![offsets, builder.reshape(anchors, &[priors.len(), 4])?]))
}

/// Rows of the picture's number, a label, a score and a box, with room for all that there can be.
pub fn detection_output(b: &Block<'_>) -> Result<Recipe> {
    let Some(classes @ 1..) = b.optional::<usize>("num_classes")? else {
        return Err(b.blame("num_classes", error!("it needs a num_classes of 1 or more")));
    };
    let variants = if b.optional("share_location")?.unwrap_or(true) { 1 } else { classes };
    let background = u16::try_from(b.optional::<i32>("background_label_id")?.unwrap_or(0)).ok();
    let code = b.optional("code_type")?.unwrap_or(CodeType::Corner);
    let has_own_variance = b.optional("variance_encoded_in_target")?.unwrap_or(false);
    let min_score = b.optional("confidence_threshold")?.map_or(f32::MIN, f32::next_up);
    // A negative limit is none.
    let limit = |block: &Block<'_>, name| {
        block
            .optional(name)
            .map(|it: Option<i32>| it.and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX))
    };
    let nms = b.block("nms_param")?;
    let (most, candidates) = (limit(b, "keep_top_k")?, limit(&nms, "top_k")?);
    let (max_overlap, eta) =
        (nms.optional("nms_threshold")?.unwrap_or(0.3), nms.optional("eta")?.unwrap_or(1.0));
    nms.finish()?;
    b.allow(&["save_output_param", "visualize", "visualize_threshold", "save_file"]);

    // A fourth bottom is the picture, which only `visualize` reads.
    let rows = recipe(move |nodes, [offsets, scores, priors]| {
        let builder = nodes.builder();
        let (&[1, 2, numbers @ (4..)], Some(1)) =
            (&*builder[priors].shape, builder[scores].shape.first().copied())
        else {
            refuse!(
                "expected scores with a batch of 1, and default boxes of 1 x 2 x N from PriorBox"
            );
        };
        let (count, both) = (numbers / 4, builder.floats(priors)?);
        let (priors, variances) = (both[..numbers].as_chunks().0, both[numbers..].as_chunks().0);
        let variances = if has_own_variance { &vec![[1.0; 4]; count] } else { variances };
        let scores = builder.reshape(scores, &[count, classes])?;
        let offsets = builder.reshape(offsets, &[count, variants, 4])?;
        // The suppression gets the layer's own name, after which the count is named.
        let name = builder.layer.clone();
        builder.layer = generated_name(&name, "boxes");
        let (coding, boxes) = coded_boxes(builder, code, offsets, priors, variances)?;
        builder.layer = name;

        let detected =
            classes - usize::from(background.is_some_and(|it| usize::from(it) < classes));
        let op = Suppression {
            coding,
            rivals: Rivals::SameClass { candidates, kept: u32::MAX, eta, by_class: true },
            detections: (detected * count.min(candidates as usize)).min(most as usize),
            min_score,
            max_overlap,
            background,
            class_offset: 0,
            filler: -1.0,
        };
        let found = builder.suppress(op, &[&[scores], &boxes[..]].concat())?;
        let pictures = builder.vector(&vec![0.0; op.rows()])?;
        let mut column = |value| builder.reshape_open(value, &[1, 1, op.rows() as i64, -1]);
        let columns = [
            column(pictures)?,
            column(found.classes)?,
            column(found.scores)?,
            column(found.corners)?,
        ];
        builder.concat(&columns, 3)
    })?;
    Ok(Box::new(move |nodes, bottoms| {
        rows(nodes, if bottoms.len() == 4 { &bottoms[..3] } else { bottoms })
    }))
}
