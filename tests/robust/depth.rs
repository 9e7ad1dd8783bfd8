//! Nets of 5,000 layers, which any work for each pair of layers would make take minutes.

use super::capped;
use crate::support::{Sandbox, read_npz};

const LAYERS: usize = 5000;

/// What a net makes of the numbers -1 and 2. Layer `n` writes the top `n`, and 0 is the input.
fn outputs(layer: impl Fn(usize) -> String) -> Vec<f32> {
    let layers = (1..=LAYERS).map(|n| format!("layer {{ top: '{n}' {} }}\n", layer(n)));
    let input = "input: '0' input_shape { dim: [1, 1, 1, 2] }\n".to_owned();
    let sandbox = Sandbox::new();
    sandbox.write("net.prototxt", layers.fold(input, |net, layer| net + &layer));
    capped(&sandbox, "build net.prototxt -o net.bin", 0);

    let header = b"{'descr': '|i1', 'fortran_order': False, 'shape': (1, 1, 1, 2)}";
    let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header];
    sandbox.write("x.npy", [&start.concat()[..], &[0xFF, 2]].concat());
    capped(&sandbox, "run net.bin --input x.npy -o y.npz", 0);
    read_npz(&sandbox.path("y.npz"))[0].floats()
}

#[test]
fn a_long_chain_builds() {
    const ADD_ONE: &str = "type: 'Convolution' convolution_param { num_output: 1 kernel_size: 1 }
        blobs { shape { dim: [1, 1, 1, 1] } data: 1 } blobs { shape { dim: 1 } data: 1 }";
    let layer = |n| format!("bottom: '{}' {}", n - 1, [ADD_ONE, "type: 'ReLU'"][n % 2]);
    assert_eq!(outputs(layer), [2500.0, 2502.0]);
}

/// The second half adds up what the first half made, from the last back to the first.
#[test]
fn thousands_of_values_can_wait_to_be_read() {
    let layer = |n| match n {
        ..=2500 => format!("type: 'AbsVal' bottom: '{}'", n - 1),
        _ => format!("type: 'Eltwise' bottom: '{}' bottom: '{}'", n - 1, LAYERS - n),
    };
    assert_eq!(outputs(layer), [2499.0, 5002.0]);
}
