//! Shapeset: a rectangle, an ellipse or a triangle on a plain background, in eight levels of grey.
//!
//! The pixels keep the order of the original files, which is column by column.

use zerocopy::IntoBytes;

use crate::tensor::DType;

/// The height and the width of a picture.
pub const SIDE: usize = 32;

/// The pixels in a picture.
pub const PIXELS: usize = SIDE * SIDE;

/// The names of the classes, by label.
pub const CLASSES: [&str; 3] = ["rectangle", "ellipse", "triangle"];

/// The levels as `f32`: sevenths to two decimal places, as the files have them.
pub const LEVELS_F32: [f32; 8] = [0.0, 0.14, 0.29, 0.43, 0.57, 0.71, 0.86, 1.0];

/// The levels as `u8`: 255 times [`LEVELS_F32`], rounded.
pub const LEVELS_U8: [u8; 8] = [0, 36, 74, 110, 145, 181, 219, 255];

/// The levels as `i8`: [`LEVELS_U8`] less 128.
pub const LEVELS_I8: [i8; 8] = [-128, -92, -54, -18, 17, 53, 91, 127];

/// The bytes of the eight levels, if they have a form in this type.
#[doc(hidden)]
pub fn levels(dtype: DType) -> Option<&'static [u8]> {
    match dtype {
        DType::F32 => Some(LEVELS_F32.as_bytes()),
        DType::U8 => Some(&LEVELS_U8),
        DType::I8 => Some(LEVELS_I8.as_bytes()),
        _ => None,
    }
}
