use tazzina::tensor::{DType, Quantisation, Shape};

/// The header's `tazzina_tensor`.
#[repr(C)]
pub struct Tensor {
    pub data: *mut u8,
    pub bytes: usize,
    elements: usize,
    dtype: i32,
    rank: usize,
    shape: [usize; 8],
    scale: f32,
    zero_point: i32,
    name: *const u8,
    name_bytes: usize,
    reserved: [u32; 7],
}

#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<Tensor>() == 96 && tazzina::tensor::MAX_RANK == 8);

impl Tensor {
    pub fn new(
        name: &str,
        dtype: DType,
        shape: &Shape,
        quantisation: Option<Quantisation>,
        data: *mut u8,
    ) -> Self {
        let Quantisation { scale, zero_point } = quantisation.unwrap_or(Quantisation::IDENTITY);
        Self {
            data,
            bytes: shape.elements() * dtype.size(),
            elements: shape.elements(),
            // The header numbers the types as images do.
            dtype: dtype as i32,
            rank: shape.rank(),
            shape: core::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0)),
            scale,
            zero_point,
            name: name.as_ptr(),
            name_bytes: name.len(),
            reserved: [0; 7],
        }
    }
}
