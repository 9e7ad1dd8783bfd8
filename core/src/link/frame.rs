//! ```text
//! 0 | COBS( length of body | body: sequence number, message | CRC-32 of body ) | 0
//! ```
//! The leading zero ends whatever noise came before, so that noise costs no good frame.

use serde::{Deserialize, Serialize};

use super::CHUNK_BYTES;
use crate::image::Crc;

const MAX_BODY_BYTES: usize = CHUNK_BYTES + 16;

/// The longest frame: a body, its length and CRC, COBS's overhead and both zeros.
pub const MAX_FRAME_BYTES: usize = MAX_BODY_BYTES + 2 + 4 + 2 + 2;

type Envelope<'a> = (&'a [u8], [u8; 4]);

fn crc(body: &[u8]) -> [u8; 4] {
    Crc::of(body).to_le_bytes()
}

/// Frames a message. Gives `None` if it is too long.
#[inline(never)] // Its buffer must not stay on the stack during inference.
pub fn encode<'b>(
    sequence: u16,
    message: &impl Serialize,
    buffer: &'b mut [u8; MAX_FRAME_BYTES],
) -> Option<&'b [u8]> {
    let mut body = [0; MAX_BODY_BYTES];
    let body = postcard::to_slice(&(sequence, message), &mut body).ok()?;
    let [leading, rest @ ..] = buffer;
    *leading = 0;
    let length = postcard::to_slice_cobs::<Envelope>(&(body, crc(body)), rest).ok()?.len();
    buffer.get(..=length)
}

/// Finds the frames in a stream of bytes.
#[derive(Debug, Default)]
pub struct Receiver {
    bytes: heapless::Vec<u8, MAX_FRAME_BYTES>,
    ended: bool,
}

impl Receiver {
    /// Takes the next byte, and says whether it completes a frame. Damaged frames are dropped.
    pub fn push(&mut self, byte: u8) -> bool {
        if core::mem::replace(&mut self.ended, byte == 0) {
            self.bytes.clear();
        }
        if byte != 0 {
            // What overflows is no frame, and fails its check.
            _ = self.bytes.push(byte);
            return false;
        }
        // This decodes in place.
        postcard::from_bytes_cobs::<Envelope>(&mut self.bytes)
            .is_ok_and(|(body, expected)| crc(body) == expected)
    }

    /// The sequence number of the frame just completed, and its message unless that is of a kind
    /// which this version does not know.
    pub fn frame<'a, T: Deserialize<'a>>(&'a self) -> (u16, Option<T>) {
        let body = postcard::from_bytes(&self.bytes).unwrap_or_default();
        let (sequence, message) = postcard::take_from_bytes(body).unwrap_or_default();
        (sequence, postcard::from_bytes(message).ok())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::link::{Reply, Request};

    /// The example in `docs/link.md`.
    const WRITE_FRAME: &[u8] = &[0, 4, 9, 5, 1, 5, 172, 2, 3, 7, 6, 9, 69, 210, 12, 26, 0];

    /// The sequence numbers of the frames in `stream`.
    fn sequences(stream: &[u8]) -> Vec<u16> {
        let mut receiver = Receiver::default();
        let sequence = |&byte| {
            receiver.push(byte).then(|| {
                _ = receiver.frame::<Reply>();
                receiver.frame::<Request>().0
            })
        };
        stream.iter().filter_map(sequence).collect()
    }

    #[test]
    fn the_longest_message_fits() {
        let far = i32::MAX as usize;
        let request = Request::WriteInput { input: far, offset: far, bytes: &[1; CHUNK_BYTES] };
        assert_eq!(sequences(encode(u16::MAX, &request, &mut [0; _]).unwrap()), [u16::MAX]);
    }

    #[test]
    fn a_flipped_bit_or_a_lost_byte_costs_only_its_own_frame() {
        for index in 1..WRITE_FRAME.len() - 1 {
            let mut stream = WRITE_FRAME.repeat(2);
            for bit in 0..8 {
                stream[index] = WRITE_FRAME[index] ^ 1 << bit;
                assert_eq!(sequences(&stream), [5], "bit {bit} of byte {index}");
            }
            stream.remove(index);
            assert_eq!(sequences(&stream), [5], "without byte {index}");
        }
    }

    proptest! {
        #[test]
        fn a_frame_is_found_after_any_noise(noise in vec(any::<u8>(), 0..1000)) {
            prop_assert_eq!(sequences(&[&noise, WRITE_FRAME].concat()), [5]);
        }

        #[test]
        fn any_message_in_a_good_frame_is_read_or_refused(message: [u8; 32]) {
            prop_assert_eq!(sequences(encode(9, &message, &mut [0; _]).unwrap()), [9]);
        }
    }
}
