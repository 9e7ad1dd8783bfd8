//! All other operators, which have portable code only: numbers 64 to 127.

kernels! {}
