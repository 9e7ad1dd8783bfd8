//! The float kernels that need no packer, against their definitions.

use tazzina::op::{Lrn, LrnRegion, MatMul, Op};

use super::{Array, FLOAT, check, indices};
use crate::compile::testing::Random;

fn small(random: &mut Random, lengths: &[usize]) -> Array {
    Array::new(random.tensor(lengths), FLOAT)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn matrix_products_stretch_a_batch_of_one() {
    let mut random = Random::new(6);
    for (left, right) in [(2, 2), (1, 3), (3, 1)] {
        let (a, b) = (small(&mut random, &[left, 3, 5]), small(&mut random, &[right, 5, 4]));
        check(Op::MatMul(MatMul), &[&a, &b], FLOAT, 0.0, |at| dot(&a.lane(at, 2), &b.lane(at, 1)));
    }
}

#[test]
fn local_responses_in_both_regions() {
    let x = Array::random(&mut Random::new(7), &[2, 4, 3, 5], FLOAT);
    for (region, reach, cells) in [
        (LrnRegion::AcrossChannels, [0, 0, 0, 1], 3.0),
        (LrnRegion::WithinChannel, [0, 1, 1, 0], 9.0),
    ] {
        let op = Op::Lrn(Lrn { region, size: 3, alpha: 0.5, beta: 0.75, bias: 2.0 });
        let everywhere = indices(x.tensor.shape());
        check(op, &[&x], FLOAT, 0.0, |at| {
            let is_near = |i: &&Vec<usize>| (0..4).all(|a| i[a].abs_diff(at[a]) <= reach[a]);
            let squares: f64 = everywhere.iter().filter(is_near).map(|i| x.at(i).powi(2)).sum();
            x.at(at) * (2.0 + 0.5 / cells * squares).powf(-0.75)
        });
    }
}
