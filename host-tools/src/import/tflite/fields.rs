//! The fields that are read of each table, named as in TFLite's `schema.fbs`.

macro_rules! tables {
    ($($(#[$doc:meta])* $table:ident { $($field:ident = $id:literal),* })*) => {
        $($(#[$doc])*
        pub mod $table {
            use super::super::flatbuffer::Field;

            $(pub const $field: Field = Field($id);)*
        })*
    };
}

tables! {
    model { OPERATOR_CODES = 1, SUBGRAPHS = 2, BUFFERS = 4 }
    sub_graph { TENSORS = 0, INPUTS = 1, OUTPUTS = 2, OPERATORS = 3 }
    operator { OPCODE_INDEX = 0, INPUTS = 1, OUTPUTS = 2, BUILTIN_OPTIONS = 4, CUSTOM_OPTIONS = 5 }
    operator_code { DEPRECATED_BUILTIN_CODE = 0, CUSTOM_CODE = 1, BUILTIN_CODE = 3 }
    tensor {
        SHAPE = 0, TYPE = 1, BUFFER = 2, NAME = 3, QUANTIZATION = 4, IS_VARIABLE = 5, SPARSITY = 6
    }
    quantization { SCALE = 2, ZERO_POINT = 3, QUANTIZED_DIMENSION = 6 }
    sparsity { TRAVERSAL_ORDER = 0, BLOCK_MAP = 1, DIM_METADATA = 2 }
    dimension_metadata {
        FORMAT = 0, DENSE_SIZE = 1, ARRAY_SEGMENTS_TYPE = 2, ARRAY_SEGMENTS = 3,
        ARRAY_INDICES_TYPE = 4, ARRAY_INDICES = 5
    }
    /// Of Int32Vector, Uint16Vector and Uint8Vector.
    index_vector { VALUES = 0 }
    buffer { DATA = 0, OFFSET = 1, SIZE = 2 }
}

// The operators' options.
tables! {
    /// The options of every convolution and pooling start with these.
    window { PADDING = 0, STRIDE_W = 1, STRIDE_H = 2 }
    /// Of ADD, SUB, MUL and DIV.
    arithmetic { FUSED_ACTIVATION_FUNCTION = 0 }
    /// Of SPACE_TO_DEPTH and DEPTH_TO_SPACE.
    block { BLOCK_SIZE = 0 }
    /// WHILE's condition and body, or IF's `then` and `else`.
    control_flow { FIRST_SUBGRAPH = 0, SECOND_SUBGRAPH = 1 }
    /// The options of every LSTM start with these.
    lstm { FUSED_ACTIVATION_FUNCTION = 0, CELL_CLIP = 1 }
    sequence_lstm { TIME_MAJOR = 3 }
    bidirectional_lstm { MERGE_OUTPUTS = 3, TIME_MAJOR = 4 }
    /// A unidirectional RNN has the first two.
    bidirectional_rnn { TIME_MAJOR = 0, FUSED_ACTIVATION_FUNCTION = 1, MERGE_OUTPUTS = 2 }
    svdf { RANK = 0, FUSED_ACTIVATION_FUNCTION = 1 }
    batch_mat_mul { ADJ_X = 0, ADJ_Y = 1 }
    call_once { INIT_SUBGRAPH_INDEX = 0 }
    concatenation { AXIS = 0, FUSED_ACTIVATION_FUNCTION = 1 }
    conv_2d {
        FUSED_ACTIVATION_FUNCTION = 3, DILATION_W_FACTOR = 4,
        DILATION_H_FACTOR = 5, QUANTIZED_BIAS_TYPE = 6
    }
    cumsum { EXCLUSIVE = 0, REVERSE = 1 }
    depthwise_conv_2d {
        FUSED_ACTIVATION_FUNCTION = 4, DILATION_W_FACTOR = 5, DILATION_H_FACTOR = 6
    }
    fake_quant { MIN = 0, MAX = 1, NUM_BITS = 2, NARROW_RANGE = 3 }
    fully_connected {
        FUSED_ACTIVATION_FUNCTION = 0, WEIGHTS_FORMAT = 1, KEEP_NUM_DIMS = 2,
        QUANTIZED_BIAS_TYPE = 4
    }
    gather { AXIS = 0, BATCH_DIMS = 1 }
    gelu { APPROXIMATE = 0 }
    leaky_relu { ALPHA = 0 }
    local_response_normalization { RADIUS = 0, BIAS = 1, ALPHA = 2, BETA = 3 }
    mirror_pad { MODE = 0 }
    pack { AXIS = 1 }
    pool_2d { FILTER_WIDTH = 3, FILTER_HEIGHT = 4, FUSED_ACTIVATION_FUNCTION = 5 }
    reducer { KEEP_DIMS = 0 }
    reshape { NEW_SHAPE = 0 }
    resize_bilinear { ALIGN_CORNERS = 2, HALF_PIXEL_CENTERS = 3 }
    resize_nearest_neighbor { ALIGN_CORNERS = 0, HALF_PIXEL_CENTERS = 1 }
    softmax { BETA = 0 }
    squeeze { SQUEEZE_DIMS = 0 }
    strided_slice {
        BEGIN_MASK = 0, END_MASK = 1, ELLIPSIS_MASK = 2, NEW_AXIS_MASK = 3, SHRINK_AXIS_MASK = 4,
        OFFSET = 5
    }
    transpose_conv { FUSED_ACTIVATION_FUNCTION = 3, QUANTIZED_BIAS_TYPE = 4 }
    unpack { AXIS = 1 }
    var_handle { CONTAINER = 0, SHARED_NAME = 1 }
}
