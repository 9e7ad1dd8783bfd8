//! Convolution, deconvolution and inner product: numbers 0 to 31.

kernels! {}
