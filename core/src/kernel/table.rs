//! Every kernel's number, name and code. A new kernel takes any unused number, and keeps it.

use super::chain;
use super::classical;
use super::depthwise::{Depthwise, Depthwise3, Direct, FloatLanes, Lanes};
use super::depthwise::{HybridLanes, Int4Lanes, NarrowTriples};
use super::detection::Suppressor;
use super::elementwise::convert::{self, Convert};
use super::elementwise::numbers::{AnyInteger, Common, EvenBytes, Integers, Rare, Signed};
use super::elementwise::sine;
use super::elementwise::{add, binary, int16, table, unary};
use super::gemm::matmul_integer;
use super::gemm::{self, Form, Kind, packing};
use super::movement::{concat, copy, resize};
use super::pool::{self, caffe};
use super::quantised::{lanes, pairs, root};
use super::reduce::{arg_max, axes, mean, softmax};
use super::reduce::{arg_max_i8, cumulative};
use super::signal::{self, Rowwise};
use super::{Kernel, KernelId, recurrent};
use crate::format::int16::{ReluParams, SigmoidParams, Table};

kernels! {
    gemm {
        "in float."
        FLOAT: f32 = FLOAT, FLOAT {
            Conv 0 CONVOLUTION_F32,
            PooledConv 5 POOLED_CONVOLUTION_F32,
            Deconv 10 DECONVOLUTION_F32,
            InnerProduct 15 INNER_PRODUCT_F32,
        }
        "in int8, on unpacked rows, which suit any weights."
        ROWS: i8 = ROWS, ROWS {
            Conv 1 CONVOLUTION_I8,
            PooledConv 6 POOLED_CONVOLUTION_I8,
            Deconv 11 DECONVOLUTION_I8,
            InnerProduct 16 INNER_PRODUCT_I8,
        }
        "in int8, on tiles with fused requantisation."
        UNPAIRED: i8 = UNPAIRED, UNPAIRED_GEMV {
            Conv 2 CONVOLUTION_I8_UNPAIRED,
            PooledConv 7 POOLED_CONVOLUTION_I8_UNPAIRED,
            Deconv 12 DECONVOLUTION_I8_UNPAIRED,
            InnerProduct 17 INNER_PRODUCT_I8_UNPAIRED,
        }
        "in int8, on tiles with two channels' weights to a halfword."
        SIGNED: i8 = SIGNED, SIGNED_GEMV {
            Conv 3 CONVOLUTION_I8_FUSED,
            PooledConv 8 POOLED_CONVOLUTION_I8_FUSED,
            Deconv 13 DECONVOLUTION_I8_FUSED,
            InnerProduct 18 INNER_PRODUCT_I8_FUSED,
        }
        "in int8, on paired tiles with the shortest requantisation, for a ReLU."
        RECTIFIED: i8 = RECTIFIED, RECTIFIED_GEMV {
            Conv 4 CONVOLUTION_I8_RELU,
            PooledConv 9 POOLED_CONVOLUTION_I8_RELU,
            Deconv 14 DECONVOLUTION_I8_RELU,
            InnerProduct 19 INNER_PRODUCT_I8_RELU,
        }
        "in int8, on vectors of sixteen weights."
        VECTORS: i8 = VECTORS, VECTORS {
            Conv 20 CONVOLUTION_I8_VECTORS,
            PooledConv 21 POOLED_CONVOLUTION_I8_VECTORS,
            Deconv 22 DECONVOLUTION_I8_VECTORS,
            InnerProduct 23 INNER_PRODUCT_I8_VECTORS,
        }
        "in int8, on unpacked rows, rounded once with ties to even."
        ROWS_EVEN: i8 = ROWS_EVEN, ROWS_EVEN {
            Conv 24 CONVOLUTION_I8_EVEN,
            Deconv 26 DECONVOLUTION_I8_EVEN,
            InnerProduct 27 INNER_PRODUCT_I8_EVEN,
        }
        "in int8, on vectors, rounded once with ties to even."
        VECTORS_EVEN: i8 = VECTORS_EVEN, VECTORS_EVEN {
            Conv 28 CONVOLUTION_I8_VECTORS_EVEN,
            Deconv 30 DECONVOLUTION_I8_VECTORS_EVEN,
            InnerProduct 31 INNER_PRODUCT_I8_VECTORS_EVEN,
        }
        "in int8, on tiles whose multipliers are powers of two, with ties to even."
        SHIFTED: i8 = SHIFTED, SHIFTED {
            Conv 48 CONVOLUTION_I8_SHIFTED,
        }
        "in int8, on weights with a zero point."
        ASYMMETRIC: i8 = ASYMMETRIC, ASYMMETRIC {
            Conv 162 CONVOLUTION_I8_ASYMMETRIC,
            Deconv 164 DECONVOLUTION_I8_ASYMMETRIC,
            InnerProduct 165 INNER_PRODUCT_I8_ASYMMETRIC,
        }
        "in int8, on weights of four bits."
        INT4: i8 = INT4, INT4 {
            Conv 166 CONVOLUTION_I4,
            Deconv 168 DECONVOLUTION_I4,
            InnerProduct 169 INNER_PRODUCT_I4,
        }
        "in float, on weights of eight bits."
        HYBRID: f32 = HYBRID, HYBRID {
            Conv 170 CONVOLUTION_HYBRID,
            Deconv 172 DECONVOLUTION_HYBRID,
            InnerProduct 173 INNER_PRODUCT_HYBRID,
        }
        "in float, on weights of four bits."
        HYBRID_INT4: f32 = HYBRID_INT4, HYBRID_INT4 {
            Conv 183 CONVOLUTION_HYBRID_I4,
            InnerProduct 174 INNER_PRODUCT_HYBRID_I4,
        }
        "in int8, with float outputs from the accumulators."
        DEQUANTISING: i8 = DEQUANTISING, DEQUANTISING {
            Conv 105 CONVOLUTION_I8_TO_F32,
            Deconv 106 DECONVOLUTION_I8_TO_F32,
            InnerProduct 107 INNER_PRODUCT_I8_TO_F32,
        }
        "in int16, with 64-bit sums, which suit any weights."
        PAIRS: i16 = PAIRS, PAIRS_GEMV {
            Conv 132 CONVOLUTION_I16,
            Deconv 134 DECONVOLUTION_I16,
            InnerProduct 135 INNER_PRODUCT_I16,
        }
        "in int16, with 32-bit sums and fused requantisation."
        PAIRS_FUSED: i16 = PAIRS_FUSED, PAIRS_FUSED_GEMV {
            Conv 136 CONVOLUTION_I16_FUSED,
            Deconv 138 DECONVOLUTION_I16_FUSED,
            InnerProduct 139 INNER_PRODUCT_I16_FUSED,
        }
        "in int16, with float outputs from the accumulators."
        PAIRS_DEQUANTISING: i16 = PAIRS_DEQUANTISING, PAIRS_DEQUANTISING_GEMV {
            Conv 140 CONVOLUTION_I16_TO_F32,
            Deconv 141 DECONVOLUTION_I16_TO_F32,
            InnerProduct 142 INNER_PRODUCT_I16_TO_F32,
        }
    }

    // Chains of rows.

    /// Rows that come from outside the model.
    51 FEED = chain::rows::Feed;
    /// Keeps a layer's last rows for the next turn.
    52 CARRY = chain::rows::Carry;
    /// Adds int8 rows to the totals of a global pooling or a reduction.
    53 ACCUMULATE_I8 = chain::int8::Accumulate;
    /// Global pooling and reductions in float, a few rows at a time.
    54 ACCUMULATE_F32 = chain::float::Accumulate;
    /// Adds int8 rows to the totals of an inner product.
    55 ACCUMULATE_PRODUCTS_I8 = chain::int8::AccumulateProducts;
    /// Inner product in float, a few rows at a time.
    56 ACCUMULATE_PRODUCTS_F32 = chain::float::AccumulateProducts<'_>;
    /// From such totals to int8.
    57 REQUANTISE_TOTALS = chain::int8::RequantiseTotals<'_>;
    /// From such totals to float.
    58 DEQUANTISE_TOTALS = chain::int8::DequantiseTotals<'_>;
    /// Adds int16 rows to the 64-bit totals of a global pooling or a reduction.
    59 ACCUMULATE_I16 = chain::int16::Accumulate;
    /// Adds int16 rows to the 64-bit totals of an inner product.
    60 ACCUMULATE_PRODUCTS_I16 = chain::int16::AccumulateProducts;
    /// From 64-bit totals to int16.
    61 REQUANTISE_WIDE_TOTALS = chain::int16::Totals<'_, chain::int16::Requantise<'_>>;
    /// From 64-bit totals to float.
    62 DEQUANTISE_WIDE_TOTALS = chain::int16::Totals<'_, chain::int16::Dequantise<'_>>;

    // Depthwise.

    /// Depthwise convolution in float.
    34 DEPTHWISE_F32 = Depthwise<FloatLanes<'_>>;
    /// Depthwise convolution in int8, with the weights of eight channels side by side.
    35 DEPTHWISE_LANES_I8 = Depthwise<Lanes<'_>>,
        even 40 DEPTHWISE_LANES_I8_EVEN = Depthwise<Lanes<'_, true>>;
    /// Depthwise convolution in int8, with each channel's weights in threes.
    36 DEPTHWISE_TRIPLES_I8 = Depthwise<Depthwise3<'_>>,
        even 41 DEPTHWISE_TRIPLES_I8_EVEN = Depthwise<Depthwise3<'_, true>>;
    /// Depthwise convolution in int8 for a few output pixels, as in a tiny map or a streaming step.
    109 DIRECT_DEPTHWISE_I8 = Direct<'_>, even 110 DIRECT_DEPTHWISE_I8_EVEN = Direct<'_, true>;
    /// [`DEPTHWISE_LANES_I8`] on weights of four bits.
    175 DEPTHWISE_LANES_I4 = Depthwise<Int4Lanes<'_>>;
    /// [`DEPTHWISE_TRIPLES_I8`] on weights of four bits.
    176 DEPTHWISE_TRIPLES_I4 = Depthwise<NarrowTriples<'_, true>>;
    /// [`DEPTHWISE_TRIPLES_I8`] on weights of nine bits, as uint8 less a zero point gives.
    177 DEPTHWISE_TRIPLES_ASYMMETRIC = Depthwise<NarrowTriples<'_, false>>;
    /// Depthwise convolution in float, on weights of eight bits.
    178 DEPTHWISE_HYBRID = Depthwise<HybridLanes<'_>>;

    // Pool.

    /// Max and average pooling in float.
    32 POOLING_F32 = pool::Pool2d<f32>;
    /// Max and average pooling in int8.
    33 POOLING_I8 = pool::Pool2d<i8>,
        even 39 POOLING_I8_EVEN = pool::Pool2d<i8, true>;
    /// Max and average pooling in uint8.
    179 POOLING_U8 = pool::Pool2d<u8>;
    /// The positions of a max pooling's winners, in float.
    97 POOLING_MASK_F32 = caffe::Mask;
    /// Unpooling in float.
    98 UNPOOLING_F32 = caffe::Unpool;
    /// Local response normalisation in float.
    99 LRN_F32 = caffe::LocalResponse;

    // Elementwise.

    /// Add of equal shapes in int8.
    37 ADD_I8 = add::Add<false>,
        even 42 ADD_I8_EVEN = add::Add<true>;
    /// Add in int8, broadcast.
    63 ADD_BROADCAST_I8 = add::BroadcastAdd;
    /// Any function from bytes to bytes: every int8 activation, and most conversions of bytes.
    64 TABLE_8 = table::Table;
    /// Bytes to bytes, less a mean for each element.
    65 CENTRE_8 = table::Centre;
    /// Conversion between `u8`, `i8` and `i16` in integer arithmetic.
    66 REQUANTISE = Convert<Integers, Integers, convert::Rescale>;
    /// Conversion between `f32`, `u8`, `i8` and `i16`, perhaps with a mean and a scale.
    67 CONVERT = Convert<Common, Common, convert::Normalise>,
        even 44 CONVERT_EVEN = Convert<Common, EvenBytes, convert::Normalise>;
    /// Conversion from any other type.
    68 CONVERT_FROM_RARE = Convert<Rare, Common, convert::Normalise>;
    /// Conversion to any other type.
    69 CONVERT_TO_RARE = Convert<Common, Rare, convert::Normalise>;
    /// The float functions that need no more than arithmetic and `exp`.
    84 UNARY_F32 = unary::Unary<false>;
    /// All float functions, with powers, logarithms and the error function.
    85 UNARY_RARE_F32 = unary::Unary<true>;
    /// Add, Sub, Mul, PReLU, Max and Min in int8, broadcast.
    86 BINARY_I8 = binary::Int8<false>,
        even 45 BINARY_I8_EVEN = binary::Int8<true>;
    /// Binary operators in float, broadcast, except Pow.
    87 BINARY_F32 = binary::Float<false>;
    /// All binary operators in float, broadcast.
    88 BINARY_RARE_F32 = binary::Float<true>;
    /// Select in float.
    89 SELECT_F32 = binary::Select<f32>;
    /// Conversion between any two integer types, which wraps as in C.
    100 CAST_INTEGER = Convert<AnyInteger, AnyInteger, convert::Unchanged>;
    /// Binary operators on 64-bit integers, broadcast.
    101 BINARY_I64 = binary::Integer;
    /// Select of bytes.
    192 SELECT_8 = binary::Select<i8>;
    /// Select of 16-bit elements.
    193 SELECT_16 = binary::Select<i16>;
    /// The sine and cosine in float.
    184 SINE_F32 = sine::Sine;

    // Movement.

    /// Fills, moves and copies a model's state.
    108 COPY_BLOCKS = super::movement::blocks::Blocks<'_>;
    /// Permute, Slice and Reshape of bytes.
    70 MOVE_8 = copy::Move<u8>;
    /// Permute, Slice and Reshape of 16-bit elements.
    71 MOVE_16 = copy::Move<u16>;
    /// Permute, Slice and Reshape of 32-bit elements.
    72 MOVE_32 = copy::Move<u32>;
    /// Permute, Slice and Reshape of 64-bit elements.
    73 MOVE_64 = copy::Move<u64>;
    /// Concat of bytes.
    74 CONCAT_8 = concat::Concatenation<u8>;
    /// Concat of 32-bit elements.
    75 CONCAT_32 = concat::Concatenation<u32>;
    /// Pad of bytes.
    76 PAD_8 = concat::Padding<u8>;
    /// Pad of 32-bit elements.
    77 PAD_32 = concat::Padding<u32>;
    /// Gather of bytes.
    78 GATHER_8 = copy::Gathering<u8>;
    /// Gather of 32-bit elements.
    79 GATHER_32 = copy::Gathering<u32>;
    /// Nearest-neighbour Resize of bytes.
    80 NEAREST_8 = resize::Nearest<u8>;
    /// Nearest-neighbour Resize of 32-bit elements.
    81 NEAREST_32 = resize::Nearest<u32>;
    /// Bilinear Resize in int8.
    82 BILINEAR_I8 = resize::Bilinear<i8>,
        even 47 BILINEAR_I8_EVEN = resize::Bilinear<i8, true>;
    /// Bilinear Resize in float.
    83 BILINEAR_F32 = resize::Bilinear<f32>;

    // Reduce.

    /// Mean over adjacent axes in int8.
    38 MEAN_I8 = mean::Mean<false>,
        even 43 MEAN_I8_EVEN = mean::Mean<true>;
    /// Softmax in int8.
    90 SOFTMAX_I8 = softmax::Int8;
    /// Softmax and its logarithm in float.
    91 SOFTMAX_F32 = softmax::Float;
    /// Mean, Sum, Max and Min over any axes in int8.
    92 REDUCE_I8 = axes::Reducing<axes::Int8<false>>,
        even 46 REDUCE_I8_EVEN = axes::Reducing<axes::Int8<true>>;
    /// Mean, Sum, Max and Min over any axes in float.
    93 REDUCE_F32 = axes::Reducing<f32>;
    /// ArgMax in float.
    94 ARG_MAX_F32 = arg_max::Ranking<f32>;
    /// Sum, Max and Min over any axes of 64-bit integers.
    102 REDUCE_I64 = axes::Reducing<i64>;
    /// ArgMax of 64-bit integers.
    103 ARG_MAX_I64 = arg_max::Ranking<i64>;
    /// Mean, Sum, Max and Min over any axes in int8, with float outputs from the accumulators.
    104 REDUCE_I8_TO_F32 = axes::Reducing<axes::Dequantising>;

    // Signal processing.

    /// 16-bit samples to mel bands, as TFLite Micro's front end has them before noise reduction.
    210 MICRO_BANDS = signal::MicroFrames;
    /// 16-bit samples to log-mel features or MFCC in float.
    211 LOG_MEL = signal::LogMelFrames;
    /// The real FFT and its inverse in 16 bits.
    212 FFT_I16 = signal::Transform<i16>;
    /// The real FFT and its inverse in 32 bits.
    213 FFT_I32 = signal::Transform<i32>;
    /// The real FFT and its inverse in float.
    214 FFT_F32 = signal::Transform<f32>;
    /// A frame times a window function.
    215 TAPER_I16 = Rowwise<signal::Taper>;
    /// The bits by which a frame can be shifted left.
    216 HEADROOM_I16 = Rowwise<signal::Headroom>;
    /// A frame shifted left by its headroom.
    217 SHIFT_LEFT_I16 = Rowwise<signal::ShiftLeft>;
    /// The squared magnitudes of a 16-bit spectrum.
    218 ENERGY_I16 = Rowwise<signal::Energy>;
    /// The magnitudes of complex floats.
    219 MAGNITUDE_F32 = Rowwise<signal::Magnitude>;
    /// A filter bank on energies.
    220 FILTER_BANK_U32 = Rowwise<signal::FilterBank>;
    /// The rounded square roots of a filter bank's sums.
    221 SQUARE_ROOT_U64 = Rowwise<signal::SquareRoot>;
    /// A running estimate of each band's noise.
    222 NOISE_ESTIMATE_U32 = signal::NoiseEstimate;
    /// Bands less their noise.
    223 SPECTRAL_SUBTRACTION_U32 = Rowwise<crate::op::Subtraction>;
    /// Per-channel amplitude normalisation.
    224 PCAN_U32 = Rowwise<signal::Pcan>;
    /// The logarithm of bands, in integers.
    225 LOG_U32 = Rowwise<signal::Log>;
    /// Subtraction, normalisation and the logarithm in one, with float outputs.
    226 MICRO_FEATURES = Rowwise<signal::MicroTail>;
    /// ArgMax of int8 scores, with float indices.
    196 ARG_MAX_I8 = arg_max_i8::Greatest;
    /// Running sums in float.
    197 CUM_SUM_F32 = cumulative::CumSum;

    // Operators of quantised models.

    /// MatMul in int8.
    185 MAT_MUL_I8 = matmul_integer::MatMulI8<false>,
        even 186 MAT_MUL_I8_EVEN = matmul_integer::MatMulI8<true>;
    /// MatMul in int16.
    187 MAT_MUL_I16 = matmul_integer::MatMulI16;
    /// The square of a difference in int8, broadcast.
    188 SQUARED_DIFFERENCE_I8 = pairs::SquaredDifference<i8>;
    /// The square of a difference in int16, broadcast.
    189 SQUARED_DIFFERENCE_I16 = pairs::SquaredDifference<i16>;
    /// Div in int8, broadcast.
    190 DIV_I8 = pairs::Div;
    /// Comparisons of int8 inputs, broadcast, with float results.
    191 COMPARE_I8 = pairs::Compare;
    /// Division by the Euclidean length in int8.
    194 L2_NORMALISE_I8 = lanes::L2Normalise;
    /// The logarithm of a softmax in int8.
    195 LOG_SOFTMAX_I8 = lanes::LogSoftmax;
    /// Running sums in int8.
    198 CUM_SUM_I8 = lanes::CumSum;
    /// The inverse square root in int16.
    201 RSQRT_I16 = root::Rsqrt;

    // Detection.

    /// Non-maximum suppression, with float scores.
    199 SUPPRESSION_F32 = Suppressor<f32>;
    /// Non-maximum suppression, with int8 scores.
    200 SUPPRESSION_I8 = Suppressor<i8>;

    // Classical models.

    /// An ensemble of decision trees.
    180 TREE_ENSEMBLE_F32 = classical::Forest;
    /// A support vector machine's decision values.
    181 SVM_F32 = classical::Decisions;
    /// Class probabilities from those.
    182 SVM_PROBABILITIES_F32 = classical::Coupling;

    // Int16.

    /// Depthwise convolution in int16.
    143 DEPTHWISE_I16 = Depthwise<super::depthwise::Int16Lanes<'_>>;
    /// Max and average pooling in int16.
    144 POOLING_I16 = pool::Pool2d<i16>;
    /// Add, Sub, Mul, PReLU, Max and Min in int16, broadcast.
    145 BINARY_I16 = int16::Binary;
    /// ReLU, leaky ReLU and any clamp in int16.
    146 RELU_I16 = int16::Unary<ReluParams>;
    /// Sigmoid and Tanh in int16.
    147 SIGMOID_I16 = int16::Unary<SigmoidParams>;
    /// Any function in int16, interpolated in a table.
    148 TABLE_I16 = int16::Unary<&Table>;
    /// Conversion between `i8`, `i16` and `i32` in integer arithmetic.
    149 REQUANTISE_I32 = Convert<Signed, Signed, convert::Rescale>;
    /// Pad of 16-bit elements.
    150 PAD_16 = concat::Padding<u16>;
    /// Nearest-neighbour Resize of 16-bit elements.
    151 NEAREST_16 = resize::Nearest<u16>;
    /// Bilinear Resize in int16.
    152 BILINEAR_I16 = resize::Bilinear<i16>;
    /// Mean, Sum, Max and Min over any axes in int16.
    153 REDUCE_I16 = axes::Reducing<i16>;
    /// Mean, Sum, Max and Min over any axes in int16, with float outputs from the accumulators.
    154 REDUCE_I16_TO_F32 = axes::Reducing<super::reduce::int16::Dequantising>;
    /// Softmax in int16.
    155 SOFTMAX_I16 = super::reduce::int16::Softmax;
    /// Softmax from int8 to int16.
    156 SOFTMAX_I8_TO_I16 = super::reduce::int16::WideningSoftmax;

    // Float matrices.

    /// MatMul in float.
    95 MAT_MUL_F32 = gemm::MatMulF32;

    // Recurrent.

    /// GRU and LSTM in float, as the first release stored them.
    96 RECURRENT_F32 = recurrent::AllStates;
    /// LSTM, GRU and plain RNN in float.
    114 RNN_F32 = recurrent::FloatRnn<f32>;
    /// LSTM, GRU and plain RNN in float, with int8 weights.
    115 RNN_HYBRID = recurrent::FloatRnn<i8>;
    /// LSTM, GRU and plain RNN in int8.
    116 RNN_I8 = recurrent::Integers<'_, i8, 8>;
    /// LSTM, GRU and plain RNN in int16, with int8 weights.
    117 RNN_I16 = recurrent::Integers<'_, i16, 16>;
    /// SVDF in float.
    118 SVDF_F32 = recurrent::SvdfStep<'_, recurrent::FloatFilters<'_>>;
    /// SVDF in int8.
    119 SVDF_I8 = recurrent::SvdfStep<'_, recurrent::IntegerFilters<'_, i8>>;
    /// SVDF in int8, with a state and time weights of 16 bits.
    120 SVDF_I8_I16 = recurrent::SvdfStep<'_, recurrent::IntegerFilters<'_, i16>>;
}
