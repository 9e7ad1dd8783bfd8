//! Depthwise convolution, pooling, mean and add, where channels do not mix: numbers 32 to 63.

kernels! {}
