//! Weights of four bits, which are widened to bytes for the readers.

use std::collections::HashSet;

use super::proto::Graph;

/// ONNX's numbers for uint4 and int4, each with that of its byte.
const UNSIGNED: [i32; 2] = [21, 2];
const SIGNED: [i32; 2] = [22, 3];

/// Widens the initialisers that only DequantizeLinear and Gather read, and says whether there were
/// any. To other operators the width of a type matters, so they refuse it.
pub fn widen(graph: &mut Graph) -> bool {
    let others =
        graph.nodes.iter().filter(|it| !matches!(&*it.operator, "DequantizeLinear" | "Gather"));
    let (kept, mut found_any): (HashSet<_>, _) =
        (others.flat_map(|node| &node.inputs).collect(), false);
    for tensor in
        graph.initialisers.iter_mut().filter(|it| !it.is_external && !kept.contains(&it.name))
    {
        let (dtype, nibbles): (_, fn(u8) -> [u8; 2]) = match tensor.dtype {
            code if code == UNSIGNED[0] => (UNSIGNED[1], |byte| [byte & 0xF, byte >> 4]),
            code if code == SIGNED[0] => {
                (SIGNED[1], |byte| [byte << 4, byte].map(|it| (it as i8 >> 4) as u8))
            }
            _ => continue,
        };
        let listed = tensor.narrow_integers.drain(..).map(|byte| byte as u8);
        let mut bytes: Vec<_> =
            tensor.raw.iter().copied().chain(listed).flat_map(nibbles).collect();
        if tensor.lengths.iter().all(|length| length % 2 == 1) {
            bytes.pop();
        }
        (tensor.raw, tensor.dtype, found_any) = (bytes.into(), dtype, true);
    }
    found_any
}
