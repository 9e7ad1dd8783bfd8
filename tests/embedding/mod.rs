//! Images in other people's firmware. `c/main.c`, `model/` and `data/` are the examples that the
//! docs point to.

mod c;
mod rust;

use crate::support::Sandbox;

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Sandbox::new().run(&format!("completions {shell}")).stdout.contains("float-abi"));
    }
}
