//! An input is a file's extension, a newline and that file: tensors, examples, a mean, class names,
//! a board or a key.

#![no_main]

use tazzina::image::Header;
use tazzina::tensor::DType;
use tazzina_fuzz::saved;
use tazzina_tools::Build;

const NET: &str = "
    input: 'x' input_shape { dim: [1, 2, 2, 2] }
    layer { type: 'ReLU' bottom: 'x' top: 'y' }";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let (Some(Ok(extension)), Some(bytes)) = (parts.next().map(str::from_utf8), parts.next())
    else {
        return;
    };
    let mut bytes = bytes.to_vec();
    if extension == "bin" {
        _ = Header::seal(&mut bytes);
    }
    let file = || saved(&format!("file.{extension}"), &bytes);
    let with_net = || Build::new().model(saved("net.prototxt", NET.as_bytes()));
    match extension {
        "amat" | "amat.gz" | "bin" | "ndict" | "npy" | "npz" | "safetensors" => {
            let file = file();
            _ = Build::new().tensors(&file).cast(DType::F16).run();
            _ = Build::new().data(&file).run();
        }
        "binaryproto" => _ = with_net().mean_file(file()).run(),
        "txt" => _ = with_net().labels(file()).run(),
        "toml" => _ = with_net().board(file()).run(),
        "key" => _ = with_net().sign(file(), 1).run(),
        _ => {}
    }
});
