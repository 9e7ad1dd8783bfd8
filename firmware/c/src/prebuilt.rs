//! The kernels of a prebuilt object, from which the tool later removes those that nobody needs.

use tazzina::kernel::{ALL, Kernel};

#[unsafe(export_name = "all_kernels")]
static ALL_KERNELS: &[Kernel] = ALL;

// SAFETY: the tool shortens the list above, and gives it this second name. The compiler cannot see
// through that, so no code depends on what the list holds.
unsafe extern "Rust" {
    #[link_name = "chosen_kernels"]
    pub safe static KERNELS: &'static [Kernel];
}
