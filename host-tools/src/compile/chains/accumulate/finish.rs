//! The call after a chain's loop, which takes integer totals to the layer's output.

use tazzina::format::chain::{Finish, TotalScaling, TotalsParams, WideFinish};
use tazzina::format::int16;
use tazzina::format::reduce::Dequantise;
use tazzina::format::requantise::Multiplier;
use tazzina::format::weights::FloatScaling;
use tazzina::kernel;
use tazzina::op::{Clamp, Pool, Reduce};
use tazzina::tensor::DType;
use zerocopy::IntoBytes;

use super::{Accumulation, Kind};
use crate::Result;
use crate::compile::lower::{Int16Filter, Lowered, lower};
use crate::ir::{Graph, Node, Rounding, Weights};
use crate::target::Tuning;

impl Accumulation {
    /// Floats need none.
    pub fn finish(&self, graph: &Graph, node: &Node, tuning: Tuning) -> Result<Option<Lowered>> {
        match self.dtype {
            DType::I8 => self.finish_int8(graph, node, tuning).map(Some),
            DType::I16 => self.finish_int16(graph, node, tuning).map(Some),
            _ => Ok(None),
        }
    }

    /// A maximum is the average of one term.
    fn divisor(&self, pool: Pool) -> u32 {
        if pool == Pool::Max { 1 } else { self.terms(self.rows) as u32 }
    }

    fn finish_int8(&self, graph: &Graph, node: &Node, tuning: Tuning) -> Result<Lowered> {
        let rounds_to_even = node.rounding == Rounding::NearestEven;
        let requantise = |finish, rounds_to_even, data: &[u8]| -> Result<_> {
            let parameters = TotalsParams { finish, rounds_to_even };
            Ok(Lowered {
                data: data.to_vec(),
                ..Lowered::new(kernel::REQUANTISE_TOTALS, &parameters)?
            })
        };
        let dequantise = |clamp: Clamp, scalings: &[FloatScaling]| -> Result<_> {
            let data = scalings.as_bytes().to_vec();
            Ok(Lowered { data, ..Lowered::new(kernel::DEQUANTISE_TOTALS, &clamp)? })
        };
        match (self.kind, &node.weights) {
            (Kind::Pooling(pool), _) => {
                let finish =
                    Finish::Average { terms: self.divisor(pool), bounds: graph.output_stage(node) };
                requantise(finish, rounds_to_even && pool != Pool::Max, &[])
            }
            // The whole layer's parameters say how it finishes.
            (Kind::Reduce(_), _) if graph.dequantises(node) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, Dequantise { bias, scale }): (Reduce, _) = postcard::from_bytes(&whole)?;
                dequantise(Clamp::NONE, &vec![FloatScaling { bias, scale }; self.outputs])
            }
            (Kind::Reduce(_), _) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, finish): (Reduce, _) = postcard::from_bytes(&whole)?;
                requantise(Finish::Reduce(finish), rounds_to_even, &[])
            }
            (Kind::Products, Some(Weights::Int8 { values, scales, bias })) => {
                let input = graph[node.inputs[0]].encoding.affine();
                let biases =
                    values.chunks(self.rows * self.depth).zip(bias).map(|(filter, &bias)| {
                        let sum = filter.iter().fold(0_i32, |sum, &w| sum.wrapping_add(w.into()));
                        (bias as i32).wrapping_sub(sum.wrapping_mul(input.zero_point))
                    });
                if graph.dequantises(node) {
                    let scaling = |(bias, scale)| FloatScaling { bias, scale: input.scale * scale };
                    let scalings: Vec<_> = biases.zip(scales.iter().cycle()).map(scaling).collect();
                    dequantise(node.clamp, &scalings)
                } else {
                    let scaling = |(bias, Multiplier { mantissa, exponent })| TotalScaling {
                        bias,
                        mantissa,
                        exponent: exponent.into(),
                    };
                    let multipliers = graph.multipliers(node).expect("its weights are int8");
                    let scalings: Vec<_> = biases.zip(multipliers).map(scaling).collect();
                    let finish = Finish::Channels(graph.output_stage(node));
                    requantise(finish, rounds_to_even, scalings.as_bytes())
                }
            }
            (Kind::Products, _) => refuse!("only plain int8 weights can be accumulated"),
        }
    }

    fn finish_int16(&self, graph: &Graph, node: &Node, tuning: Tuning) -> Result<Lowered> {
        let requantise = |finish: WideFinish, scalings: Vec<int16::SumScaling>| -> Result<_> {
            let data = scalings.as_bytes().to_vec();
            Ok(Lowered { data, ..Lowered::new(kernel::REQUANTISE_WIDE_TOTALS, &finish)? })
        };
        let dequantise = |Clamp { min, max }, scalings: Vec<(i64, f32)>| -> Result<_> {
            let scaling = |(bias, scale)| int16::FloatScaling { bias, scale, min, max };
            let data = Vec::from_iter(scalings.into_iter().map(scaling)).as_bytes().to_vec();
            Ok(Lowered { data, ..Lowered::new(kernel::DEQUANTISE_WIDE_TOTALS, &())? })
        };
        match (self.kind, &node.weights) {
            (Kind::Pooling(pool), _) => {
                let (terms, bounds) = (self.divisor(pool), graph.int16_stage(node));
                requantise(WideFinish::Average { terms, bounds }, Vec::new())
            }
            (Kind::Reduce(_), _) if graph.dequantises(node) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, int16::Dequantise { bias, scale }): (Reduce, _) =
                    postcard::from_bytes(&whole)?;
                dequantise(Clamp::NONE, vec![(bias, scale); self.outputs])
            }
            (Kind::Reduce(_), _) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, int16::Requantise { bias, multiplier, output }): (Reduce, _) =
                    postcard::from_bytes(&whole)?;
                let (mantissa, exponent) = (multiplier.mantissa, multiplier.exponent.into());
                let scaling = int16::SumScaling { bias, mantissa, exponent, rounds_twice: 1 };
                requantise(WideFinish::Scaled(output), vec![scaling; self.outputs])
            }
            (Kind::Products, Some(Weights::Int8 { values, scales, bias })) => {
                let input = graph[node.inputs[0]].encoding.affine();
                let filters =
                    values.chunks(self.rows * self.depth).zip(bias).map(|(own, &bias)| {
                        Int16Filter::new(own.to_vec(), bias, input.zero_point as i16)
                    });
                if graph.dequantises(node) {
                    let scales = scales.iter().cycle().map(|scale| input.scale * scale);
                    return dequantise(node.clamp, filters.map(|it| it.bias).zip(scales).collect());
                }
                let multipliers = graph.multipliers(node).expect("its weights are int8");
                let scalings =
                    filters.zip(multipliers).map(|(it, by)| it.reference(by, node.rounding));
                requantise(WideFinish::Scaled(graph.int16_stage(node)), scalings.collect())
            }
            (Kind::Products, _) => refuse!("only plain int8 weights can be accumulated"),
        }
    }
}
