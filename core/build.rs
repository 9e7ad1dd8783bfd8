//! Sets the cfgs that say what the code may use, for which stable Rust shows no `target_feature`.
//!
//! | cfg | Meaning |
//! |---|---|
//! | `thumb1`, `thumb2`, `dsp`, `helium` | the tuned kernels for these are on |
//! | `unaligned`, `fpu`, `helium_float` | the compiler may use these, so `arch` checks for them |
//! | `optional_dsp` | the same, and the architecture leaves the DSP extension out of some cores |

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let values = |key| flags.split('\x1f').filter_map(move |flag| Some(flag.split_once(key)?.1));
    let cpu = values("target-cpu=").next_back().unwrap_or_default();
    // Whether the flags turn a feature on or off, if they name it.
    let feature = |name: &str| {
        let mut features = values("target-feature=").flat_map(|list| list.split(','));
        features.rfind(|it| it.get(1..) == Some(name)).map(|it| it.starts_with('+'))
    };
    let is_off = |names: &[&str]| names.iter().any(|name| feature(name) == Some(false));
    let target_is = |names: &[&str]| names.iter().any(|name| target.starts_with(name));

    let is_mainline = target_is(&["thumbv7m", "thumbv7em", "thumbv8m.main"]);
    let is_baseline = target_is(&["thumbv6m", "thumbv8m.base"]);
    let is_cortex_m = is_mainline || is_baseline;
    let cpu_is = |names: &[&str]| {
        is_cortex_m && cpu.strip_prefix("cortex-").is_some_and(|name| names.contains(&name))
    };
    let is_v8_1 = cpu_is(&["m52", "m55", "m85"]);
    let is_v8 = is_v8_1 || cpu_is(&["m33", "m35p"]);

    // Naming a core turns its FPU on, whatever the float ABI.
    let names_fpu = (is_v8 || cpu_is(&["m4", "m7"])) && feature("soft-float") != Some(true);
    let fpu =
        (is_mainline && target.ends_with("hf") || names_fpu) && !is_off(&["fpregs", "vfp2sp"]);
    let optional_dsp = is_v8 && !is_off(&["dsp"]);
    let mve = is_v8_1 && optional_dsp && fpu && !is_off(&["mve"]);

    // Every Thumb-2 kernel loads unaligned.
    let unaligned = is_mainline && feature("strict-align") != Some(true);
    let dsp = optional_dsp || target_is(&["thumbv7em"]) && !is_off(&["dsp"]);

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=folder={}", env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    for (name, present) in [
        ("thumb1", is_baseline),
        ("thumb2", unaligned),
        ("dsp", unaligned && dsp),
        ("helium", unaligned && mve),
        ("unaligned", unaligned),
        ("fpu", fpu),
        ("optional_dsp", optional_dsp),
        ("helium_float", mve && !is_off(&["mve.fp"])),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if present {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
