//! Sets `cfg(thumb2)`, `cfg(dsp)` and `cfg(helium)`, for which stable Rust shows no `target_feature`.

use std::env;

fn main() {
    let target = env::var("TARGET").unwrap_or_default();
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let cpu = flags.split('\x1f').filter_map(|flag| flag.split_once("target-cpu=")).next_back();
    let cpu = cpu.filter(|_| target.starts_with("thumbv8m.main")).map(|(_, cpu)| cpu);

    let helium = matches!(cpu, Some("cortex-m52" | "cortex-m55" | "cortex-m85"));
    let dsp = helium
        || target.starts_with("thumbv7em")
        || matches!(cpu, Some("cortex-m33" | "cortex-m35p"));

    let thumb2 =
        ["thumbv7m", "thumbv7em", "thumbv8m.main"].iter().any(|name| target.starts_with(name));

    println!("cargo::rerun-if-changed=build.rs");
    for (name, present) in [("thumb2", thumb2), ("dsp", dsp), ("helium", helium)] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if present {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
