//! Holds the pages under `docs/kernels` to the code.

#![cfg(test)]

use std::fs;

use serde::Serialize;
use tazzina::format::depthwise::{Cut, DepthwiseParams};
use tazzina::format::elementwise::{
    AddEvenParams, Arithmetic, BinaryF32Params, BinaryI8Params, CentreParams, Coding,
    ConvertParams, Line, Normalisation, Repeat, WeightedSum,
};
use tazzina::format::gemm::{ConvParams, DeconvParams, InnerProductParams, PooledConvParams};
use tazzina::format::movement::{MoveParams, PadParams, ResizeEvenParams};
use tazzina::format::pool::PoolParams;
use tazzina::format::reduce::{Dequantise, ReduceParams, Requantise, SoftmaxI8Params};
use tazzina::format::requantise::{Multiplier, OutputStage, QuantParams};
use tazzina::format::walk::{Axis, Walk};
use tazzina::kernel;
use tazzina::op::{
    Binary, Clamp, Convolution, Deconvolution, Function, InnerProduct, Pool, Pooling, Reduce,
    Reduction, Rounding, Softmax, Sweep, Window,
};
use tazzina::tensor::{DType, Quantisation};

/// The rows of a page's tables, without backticks.
fn rows(page: &str) -> Vec<Vec<String>> {
    let path = format!("{}/../docs/kernels/{page}.md", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(path).unwrap().replace('`', "");
    let cells = |row: &str| row.split('|').map(|cell| cell.trim().to_owned()).collect();
    text.lines().filter_map(|line| line.strip_prefix('|')?.strip_suffix('|')).map(cells).collect()
}

fn hex(value: impl Serialize) -> String {
    let mut buffer = [0; 64];
    postcard::to_slice(&value, &mut buffer)
        .unwrap()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[test]
fn the_pages_give_every_kernel_its_number() {
    const OPERATORS: [&str; 4] =
        ["CONVOLUTION", "POOLED_CONVOLUTION", "DECONVOLUTION", "INNER_PRODUCT"];
    let mut listed = Vec::new();
    let pages = fs::read_dir(format!("{}/../docs/kernels", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let pages = pages.map(|page| page.unwrap().path().file_stem().unwrap().display().to_string());
    for row in pages.filter(|page| page != "parameters").flat_map(|page| rows(&page)) {
        match row.as_slice() {
            [_, suffix, numbers @ ..] if suffix.starts_with('_') => {
                let named = OPERATORS.iter().zip(numbers);
                listed.extend(named.filter_map(|(name, number)| {
                    Some((number.parse().ok()?, format!("{name}{suffix}")))
                }));
            }
            [number, name, ..]
                if name.contains('_')
                    || name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_uppercase()) =>
            {
                listed.extend(number.parse::<u16>().map(|number| (number, name.clone())));
            }
            _ => {}
        }
    }
    let mut all: Vec<_> = kernel::ALL.iter().map(|it| (it.id().0, it.id().to_string())).collect();
    all.sort();
    listed.sort();
    assert_eq!(listed, all);
}

#[test]
fn the_worked_examples_are_the_stored_bytes() {
    let window = Window::square(Sweep::new(3, 2, 1));
    let columns = Sweep { size: 5, stride: 1, dilation: 2, pad_before: 4, pad_after: 0 };
    let conv = Convolution { outputs: 200, groups: 1, window };
    let deconv = Deconvolution { outputs: 200, groups: 1, window, extra: (1, 0).into() };
    let depthwise = Convolution { outputs: 16, groups: 16, window };
    let cut = Cut { transposed: true, tile: (7, 12).into() };
    let pooling = Pooling {
        pool: Pool::Max,
        window: Window::square(Sweep::new(2, 2, 0)),
        rounding: Rounding::Up,
    };
    let (multiplier, output) =
        (Multiplier::new(0.375), OutputStage { zero_point: 5, min: 5, max: 127 });
    let quant = QuantParams { input_zero_point: -128, output };
    let sum = WeightedSum { weights: [3, -2], offset: 100, shift: 4, min: -128, max: 127 };
    let arithmetic = Arithmetic::Mul(multiplier);
    let line = Line { input_flip: 0, output_flip: 128, gain: 100, shift: 16 };
    let three = Repeat { entries: 3, run: 1 };
    let from = Coding { dtype: DType::U8, quantisation: None };
    let to = Coding {
        dtype: DType::I8,
        quantisation: Some(Quantisation { scale: 0.5, zero_point: -1 }),
    };
    let change = Normalisation { mean: Some(three), scale: None };
    let walk = |start, stride| Walk::new(start, [Axis { length: 3, stride }].into_iter());
    let reduce = Reduce::new(Reduction::Sum, [1, 2]).unwrap();

    let stored = [
        ("Clamp", hex(Clamp::NONE)),
        ("Clamp", hex(Clamp::RELU)),
        ("Clamp", hex(Clamp::RELU6)),
        ("Function", hex(Function::Clamp(Clamp::RELU))),
        ("Function", hex(Function::HardSigmoid { scale: 0.25, shift: 0.5 })),
        ("Window", hex(window)),
        ("Window", hex(Window { rows: Sweep::POINT, columns })),
        ("Multiplier", hex(multiplier)),
        ("CONVOLUTION_I8", hex(ConvParams { op: conv, quant, batch: 8 })),
        (
            "POOLED_CONVOLUTION_F32",
            hex(PooledConvParams { op: conv, quant: Clamp::RELU, batch: 8, pooling }),
        ),
        ("DECONVOLUTION_F32", hex(DeconvParams { op: deconv, quant: Clamp::NONE, batch: 4 })),
        (
            "INNER_PRODUCT_I8",
            hex(InnerProductParams { op: InnerProduct { outputs: 10 }, quant, slice: 8 }),
        ),
        ("DEPTHWISE_TRIPLES_I8", hex(DepthwiseParams { op: depthwise, cut, quant })),
        ("POOLING_I8", hex(PoolParams { op: pooling, bounds: output })),
        ("ADD_I8_EVEN", hex(AddEvenParams { sum, zero_point: 5 })),
        ("BINARY_I8", hex(BinaryI8Params { zero_points: [1, -1], arithmetic, output })),
        ("BINARY_F32", hex(BinaryF32Params { op: Binary::Div, clamp: Clamp::RELU })),
        ("CENTRE_8", hex(CentreParams { line, offsets: three })),
        ("CONVERT", hex(ConvertParams { from, to, change })),
        ("MOVE_8", hex(MoveParams { from: walk(2, -1), to: walk(0, 1) })),
        ("PAD_8", hex(PadParams { axis: 1, before: 2, after: 3, value: 128_u8 })),
        ("BILINEAR_I8_EVEN", hex(ResizeEvenParams { size: (7, 12).into(), zero_point: 5 })),
        (
            "REDUCE_I8",
            hex(ReduceParams { op: reduce, finish: Requantise { bias: -3, multiplier, output } }),
        ),
        (
            "REDUCE_I8_TO_F32",
            hex(ReduceParams { op: reduce, finish: Dequantise { bias: -3, scale: 0.5 } }),
        ),
        ("SOFTMAX_I8", hex(SoftmaxI8Params { axis: 1, entries: 200 })),
        ("SOFTMAX_F32", hex(Softmax { axis: 1, beta: 0.5, log: true })),
    ];
    let rows = rows("parameters");
    let examples =
        rows.iter().skip_while(|row| row.last().is_none_or(|cell| cell != "Bytes")).skip(2);
    let written: Vec<_> = examples
        .filter_map(|row| Some((row.first()?.as_str(), row.last()?.replace(' ', ""))))
        .collect();
    assert_eq!(written, stored);
}
