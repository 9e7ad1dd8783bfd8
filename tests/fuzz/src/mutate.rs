//! Changes that leave a file well formed, and so get past its parser. libFuzzer's own seldom do.

use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};
use rand_mt::Mt;

/// Numbers at which arithmetic goes wrong.
const EDGES: [i64; 10] = [
    -1,
    255,
    1 << 16,
    1 << 28,
    (1 << 31) - 1,
    -(1 << 31),
    (1 << 32) - 1,
    1 << 40,
    i64::MAX,
    i64::MIN,
];

/// The body of a `fuzz_mutator!`, which tries `change` on one input in `period`.
pub fn sometimes(
    period: u32,
    change: fn(&[u8], &mut Mt) -> Option<Vec<u8>>,
    (room, size, most, seed): (&mut [u8], usize, usize, u32),
) -> usize {
    let changed = seed.is_multiple_of(period).then(|| change(&room[..size], &mut Mt::new(seed)));
    match changed.flatten() {
        Some(bytes) if bytes.len() <= most => {
            room[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(room, size, most),
    }
}

pub fn below(limit: usize, random: &mut Mt) -> Option<usize> {
    (random.next_u32() as usize).checked_rem(limit)
}

fn number(random: &mut Mt) -> i64 {
    let choice = random.next_u32() as usize % (2 * EDGES.len());
    EDGES.get(choice).copied().unwrap_or(choice as i64 - EDGES.len() as i64 - 3)
}

/// Replaces one of the numbers before the first zero byte.
pub fn text(bytes: &[u8], random: &mut Mt) -> Option<Vec<u8>> {
    let text = bytes.split(|&byte| byte == 0).next()?;
    let starts_number = |&at: &usize| text[at - 1] == b' ' && text[at].is_ascii_digit();
    let starts: Vec<_> = (1..text.len()).filter(starts_number).collect();
    let (before, rest) = bytes.split_at(starts[below(starts.len(), random)?]);
    let after = &rest[rest.iter().position(|byte| !byte.is_ascii_digit())?..];
    Some([before, number(random).to_string().as_bytes(), after].concat())
}

/// Drops or repeats one field at any depth, or replaces a number in it.
pub fn protobuf(message: &[u8], random: &mut Mt) -> Option<Vec<u8>> {
    let (mut rest, mut fields) = (message, Vec::new());
    while !rest.is_empty() {
        let start = message.len() - rest.len();
        let (tag, wire_type) = decode_key(&mut rest).ok()?;
        skip_field(wire_type, tag, &mut rest, DecodeContext::default()).ok()?;
        let range = start..message.len() - rest.len();
        // Names are never worth a change, and long fields are likely to hold others.
        let is_name = message[range.clone()].iter().skip(2).all(u8::is_ascii_graphic);
        let weight = if is_name { 1 } else { range.len().min(32) };
        fields.extend(std::iter::repeat_n(range, weight));
    }
    let range = fields[below(fields.len(), random)?].clone();
    let old = &message[range.clone()];
    let new = match below(24, random)? {
        0 => Vec::new(),
        1 => old.repeat(2),
        _ => field(old, random)?,
    };
    Some([&message[..range.start], &new, &message[range.end..]].concat())
}

fn field(mut old: &[u8], random: &mut Mt) -> Option<Vec<u8>> {
    let ((tag, wire_type), mut new) = (decode_key(&mut old).ok()?, Vec::new());
    encode_key(tag, wire_type, &mut new);
    match wire_type {
        WireType::Varint => encode_varint(number(random) as u64, &mut new),
        WireType::ThirtyTwoBit => new.extend((number(random) as f32).to_le_bytes()),
        WireType::LengthDelimited => {
            decode_varint(&mut old).ok()?;
            let contents = protobuf(old, random).or_else(|| raw_integers(old, random))?;
            encode_varint(contents.len() as u64, &mut new);
            new.extend(contents);
        }
        _ => return None,
    }
    Some(new)
}

fn raw_integers(bytes: &[u8], random: &mut Mt) -> Option<Vec<u8>> {
    let mut bytes = bytes.to_vec();
    let words = bytes.as_chunks_mut().0;
    words[below(words.len(), random)?] = number(random).to_le_bytes();
    Some(bytes)
}

/// Replaces one of the small words, which in a flatbuffer are lengths, indices and options.
pub fn words(bytes: &[u8], random: &mut Mt) -> Option<Vec<u8>> {
    let mut bytes = bytes.to_vec();
    let words = bytes.as_chunks_mut().0.iter_mut();
    let mut small: Vec<_> = words.filter(|word| i32::from_le_bytes(**word) / 64 == 0).collect();
    let chosen = below(small.len(), random)?;
    *small[chosen] = (number(random) as i32).to_le_bytes();
    Some(bytes)
}
