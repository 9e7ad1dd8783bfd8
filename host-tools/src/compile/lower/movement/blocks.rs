//! Copies of blocks of bytes.

use tazzina::format::movement::{Block, BlocksParams};
use tazzina::kernel;
use zerocopy::IntoBytes;

use crate::Result;
use crate::compile::lower::Lowered;

/// The most bytes in a block, between two of which an inference can pause.
const BLOCK_BYTES: usize = 2048;

/// `length` bytes of the input, written `times` over to the output.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub from: usize,
    pub to: usize,
    pub length: usize,
    pub times: usize,
}

/// Copies the spans in order, each from its start on. One that repeats must be short.
pub fn copy_spans(spans: &[Span], output_bytes: usize) -> Result<Lowered> {
    let mut blocks = Vec::new();
    for &Span { from, to, length, times } in spans {
        let most = if times > 1 { BLOCK_BYTES / length * length } else { BLOCK_BYTES };
        for done in (0..length * times).step_by(most) {
            let bytes = most.min(length * times - done);
            let fields = match times {
                1 => [from + done, to + done, bytes, 1],
                _ => [from, to + done, length, bytes / length],
            };
            let [from, to, length, times] = fields.map(|field| field as u32);
            blocks.push(Block { from, to, length, times });
        }
    }
    let params = BlocksParams { output_bytes, blocks: blocks.len() };
    Ok(Lowered { data: blocks.as_bytes().to_vec(), ..Lowered::new(kernel::COPY_BLOCKS, &params)? })
}
