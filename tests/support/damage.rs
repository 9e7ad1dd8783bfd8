//! Models that have been damaged, in the same ways on every run.

use rand_mt::Mt;

use super::Sandbox;

/// Builds copies of a model that are cut short or have bytes changed. Each must give an image, or
/// a refusal that names the file.
pub fn check_damaged(folder: &str, model: &str, copies: usize) {
    let sandbox = Sandbox::with_files_of(folder);
    let (whole, mut random) = (sandbox.read(model), Mt::new(1));
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let mut refused = 0;
    for copy in 0..copies {
        let mut bytes = whole.clone();
        if copy % 8 == 0 {
            bytes.truncate(below(whole.len()));
        } else {
            for _ in 0..=below(4) {
                bytes[below(whole.len())] = [0, 1, 2, 0x7f, 0xff, below(256) as u8][below(6)];
            }
        }
        sandbox.write(model, bytes);
        let output = sandbox.command(&format!("build {model} -o image.bin")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            assert_eq!(output.status.code(), Some(1), "{folder}, copy {copy}: {message}");
            assert!(message.contains(model), "{folder}, copy {copy}: {message}");
            refused += 1;
        }
    }
    assert!(refused >= copies / 8, "{folder}: only {refused} of {copies} were refused");
}
