//! A net's weights from named tensors, in place of a caffemodel.

use safetensors::tensor::{Dtype, TensorView};
use zerocopy::IntoBytes;

use super::{case, text};
use crate::support::Case;

const BUILD: &str = "build model.prototxt --weights weights.safetensors -o image.bin";

/// A case whose two blobs have moved from its prototxt to these keys.
fn keyed(keys: [&str; 2], matrix: [usize; 2]) -> Case {
    let case = case("weights_in_prototxt");
    let prototxt = text(&case.sandbox, "model.prototxt");
    let rest: Vec<_> = prototxt.lines().filter(|line| !line.contains("blobs")).collect();
    case.sandbox.write("model.prototxt", rest.join("\n"));

    let blobs: [(&[usize], &[f32]); 2] =
        [(&matrix, &[0.5, -1.0, 2.0, 0.25, 3.0, -0.75]), (&[2, 1], &[1.0, -2.0])];
    let views = blobs
        .map(|(shape, blob)| TensorView::new(Dtype::F32, shape.to_vec(), blob.as_bytes()).unwrap());
    let file = safetensors::serialize(keys.into_iter().zip(views), None).unwrap();
    case.sandbox.write("weights.safetensors", file);
    case
}

#[test]
fn keys_that_are_named_after_their_layer_are_found() {
    for keys in [["innerp_out.weight", "innerp_out.bias"], ["innerp_out_0", "innerp_out/b"]] {
        let case = keyed(keys, [2, 3]);
        case.sandbox.run(BUILD);
        case.check_outputs("image.bin");
    }
}

#[test]
fn other_keys_are_bound() {
    let case = keyed(["matrix", "offsets"], [2, 3]);
    case.sandbox.refuses(BUILD, &["--bind innerp_out=KEY,KEY"]);
    let bound = |binding| format!("{BUILD} --bind {binding}");
    case.sandbox.refuses(&bound("innerp_out=matrix,offset"), &["did you mean \"offsets\""]);
    case.sandbox.refuses(&bound("inner_out=matrix,offsets"), &["did you mean \"innerp_out\""]);
    case.sandbox.run(&bound("innerp_out=matrix,offsets"));
    case.check_outputs("image.bin");
}

#[test]
fn a_transposed_matrix_is_not_taken_for_the_right_one() {
    let words = ["expected the shape 2x3", "found 3x2", "transpose: true"];
    keyed(["innerp_out.weight", "innerp_out.bias"], [3, 2]).sandbox.refuses(BUILD, &words);
}
