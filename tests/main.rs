//! End-to-end tests: the `tazzina` command, on the host and under QEMU.

mod audio;
mod build;
mod caffe;
mod data;
mod deploy;
mod device;
mod embedding;
mod frozen;
mod manual;
mod on_target;
mod onnx;
mod operators;
mod project;
mod quantise;
mod ram;
mod recurrent;
mod report;
mod robust;
mod stream;
mod structure;
mod support;
mod tensors;
mod tflite;
mod weights;
