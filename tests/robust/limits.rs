//! Small files that ask for much. Those of tensors are in `tensors/limits.rs`.

use std::fs::File;

use prost::encoding::bytes;

use super::{NET, capped, refused, with_net};

const BUILD: &str = "build FILE -o out.bin";

/// A protobuf message with one field.
fn holding(field: u32, contents: Vec<u8>) -> Vec<u8> {
    let mut message = Vec::new();
    bytes::encode(field, &contents, &mut message);
    message
}

#[test]
fn a_file_that_is_too_long_is_not_read() {
    let sandbox = with_net();
    for (arguments, name) in [
        (BUILD, "long.onnx"),
        (BUILD, "long.tflite"),
        (BUILD, "long.prototxt"),
        ("build net.prototxt --weights FILE -o out.bin", "long.caffemodel"),
        ("build net.prototxt --labels FILE -o out.bin", "long.txt"),
        ("build net.prototxt --board FILE -o out.bin", "long.toml"),
        ("inspect FILE", "long.npz"),
        ("inspect FILE", "long.amat"),
        ("inspect FILE", "long.bin"),
    ] {
        File::create(sandbox.path(name)).unwrap().set_len(3 << 30).unwrap();
        let stderr = capped(&sandbox, &arguments.replace("FILE", name), 1).stderr;
        assert!(stderr.contains(name) && stderr.contains("limit"), "{stderr}");
    }
    let endless = capped(&sandbox, "build net.prototxt --labels /dev/zero -o out.bin", 1);
    assert!(endless.stderr.contains("limit"), "{}", endless.stderr);
}

#[test]
fn nesting_is_limited() {
    let sandbox = with_net();
    refused(&sandbox, BUILD, "deep.prototxt", "layer {".repeat(100_000), "at most 64 deep");
    let board = format!("core = {}", "[".repeat(100_000));
    refused(&sandbox, "build net.prototxt --board FILE -o out.bin", "deep.toml", board, "line 1");
    let table = [&100_000u64.to_le_bytes()[..], br#"{"x":"#, &[b'['; 99_995]].concat();
    refused(&sandbox, "inspect FILE", "deep.safetensors", table, "damaged");
    // A graph's node has an attribute that is a graph.
    let graph = (0..1000).fold(Vec::new(), |graph, _| holding(1, holding(5, holding(6, graph))));
    refused(&sandbox, BUILD, "deep.onnx", holding(7, graph), "recursion limit");
}

#[test]
fn millions_of_empty_parts_are_not_decoded() {
    let sandbox = with_net();
    let nodes = holding(1, Vec::new()).repeat(10_000_000);
    refused(&sandbox, BUILD, "nodes.onnx", holding(7, nodes), "limit");
    let layer = holding(100, holding(7, Vec::new()).repeat(10_000_000));
    refused(&sandbox, "inspect net.prototxt --weights FILE", "blobs.caffemodel", layer, "limit");

    // The root table's third field leads to the list of subgraphs.
    let words = [20, u32::from_le_bytes(*b"TFL3"), 10 | 8 << 16, 0, 4, 12, 4, 1 << 20];
    let start = words.map(u32::to_le_bytes).concat();
    refused(&sandbox, BUILD, "graphs.tflite", [start, vec![0; 4 << 20]].concat(), "limit");
}

#[test]
fn a_tensor_cannot_be_as_large_as_it_likes() {
    let sandbox = with_net();
    for (lengths, reason) in [
        ("1, 1099511627776", "at most 268435456 elements"),
        ("1, 1, 1, 1, 1, 1, 1, 1, 1", "at most 8 axes"),
        ("1, 1, 16384, 16000", "bytes of RAM"),
    ] {
        refused(&sandbox, BUILD, "large.prototxt", NET.replace("1, 3, 2, 2", lengths), reason);
    }
    let wide =
        NET.replace(r#""ReLU""#, "'InnerProduct' inner_product_param { num_output: 20000000 }");
    refused(&sandbox, "inspect FILE", "wide.prototxt", wide, "limit for one without weights");
    refused(&sandbox, "inspect FILE", "rows.amat", "#size: 1099511627776 2\n1 2\n", "declares");

    sandbox.run("build net.prototxt -o net.bin");
    for header in ["P5 20000 20000 255\n", "P5 90000000 1 255\n"] {
        refused(&sandbox, "run net.bin --input FILE", "large.pgm", header, "limit");
    }
}

#[test]
fn long_names_are_not_compared_letter_by_letter() {
    let [top, bottom] = ["a", "b"].map(|letter| letter.repeat(100_000));
    let net = format!("input: '{top}' layer {{ type: 'ReLU' bottom: '{bottom}' top: 'y' }}");
    refused(&with_net(), BUILD, "names.prototxt", net, "no earlier layer");
}
