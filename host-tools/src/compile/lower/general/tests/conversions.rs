use super::*;

fn quantised(dtype: DType, scale: f32, zero_point: i32) -> Encoding {
    Encoding { dtype, ..int8(scale, zero_point) }
}

#[test]
fn every_port_type_converts_to_float_and_back() {
    let mut random = Random::new(1);
    for &dtype in DType::ALL {
        let x = Array::random(&mut random, &[3, 25], Encoding::plain(dtype));
        check(Op::Convert, &[&x], Encoding::FLOAT, 0.0, |at| x.at(at));
        let float = run(Op::Convert, &[&x], Encoding::FLOAT);
        check(Op::Convert, &[&float], x.encoding, 0.0, |at| x.at(at));
    }
}

#[test]
fn quantised_types_convert_to_each_other() {
    let mut random = Random::new(2);
    let encodings = [
        Encoding::FLOAT,
        int8(0.02, 5),
        quantised(DType::U8, 0.05, 100),
        quantised(DType::I16, 0.001, 0),
    ];
    for pair in indices(&[4, 4]) {
        let x = Array::random(&mut random, &[70], encodings[pair[0]]);
        // Integers are rounded twice, as in TFLite Micro.
        let steps = if pair[0] == 0 { 0.501 } else { 0.751 };
        check(Op::Convert, &[&x], encodings[pair[1]], steps, |at| x.at(at));
    }
}

#[test]
fn a_mean_and_a_scale_may_follow_any_axes() {
    let mut random = Random::new(3);
    let (one, rows, channels, pixels) = ([1, 1, 1, 1], [1, 4, 1, 1], [1, 1, 1, 3], [1, 4, 5, 3]);
    let (bytes, float) = (Encoding::plain(DType::U8), Encoding::FLOAT);
    for (from, to) in [(bytes, int8(4.0, -3)), (bytes, float), (float, int8(0.2, 7))] {
        for shapes in [
            [one, one],
            [channels, channels],
            [one, rows],
            [pixels, one],
            [[1, 4, 1, 3], one],
            [pixels, channels],
        ] {
            let x = Array::random(&mut random, &[2, 4, 5, 3], from);
            let [mean, scale] = shapes.map(|lengths| Array::random(&mut random, &lengths, float));
            check(Op::Convert, &[&x, &mean, &scale], to, 0.502, |at| {
                (x.at(at) - mean.at(at)) * scale.at(at)
            });
        }
    }
}
