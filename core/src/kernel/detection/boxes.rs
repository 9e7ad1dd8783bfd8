//! The geometry of boxes.

use crate::kernel::elementwise::unary::exp;
use crate::op::BoxCoding;

/// The lesser corner, then the greater.
pub(super) type Corners = [f32; 4];

/// The corners of the box that `numbers` describe. Only offsets heed the anchor.
pub(super) fn decode(coding: BoxCoding, numbers: [f32; 4], anchor: [f32; 4]) -> Corners {
    let [a, b, c, d] = numbers;
    let [x, y, width, height] = match coding {
        BoxCoding::Corners => return numbers,
        BoxCoding::AnyCorners => return [a.min(c), b.min(d), a.max(c), b.max(d)],
        BoxCoding::Centre => numbers,
        BoxCoding::Offsets(gains) => [
            gains[0] * a * anchor[2] + anchor[0],
            gains[1] * b * anchor[3] + anchor[1],
            exp(gains[2] * c) * anchor[2],
            exp(gains[3] * d) * anchor[3],
        ],
    };
    [x - 0.5 * width, y - 0.5 * height, x + 0.5 * width, y + 0.5 * height]
}

/// The intersection over union, which is 0 if either box is empty.
pub(super) fn overlap(a: &Corners, b: &Corners) -> f32 {
    let width = a[2].min(b[2]) - a[0].max(b[0]);
    let height = a[3].min(b[3]) - a[1].max(b[1]);
    if width > 0.0 && height > 0.0 {
        let area = |corners: &Corners| (corners[2] - corners[0]) * (corners[3] - corners[1]);
        width * height / (area(a) + area(b) - width * height)
    } else {
        0.0
    }
}
