//! The settings of a prebuilt program, which `appendix.x` locates just after its end in flash.

use tazzina::kernel::Kernel;
#[cfg(feature = "signing")]
use tazzina::signing::PublicKey;

// SAFETY: the tool writes all three before it hands the program to anyone, and nothing changes
// them. It takes the kernels from an object that the same compiler made of the same `tazzina`,
// with the same flags, so both agree on every layout and call.
unsafe extern "Rust" {
    #[link_name = "_appendix_build"]
    pub safe static BUILD: u64;
    #[cfg(feature = "signing")]
    #[link_name = "_appendix_key"]
    pub safe static KEY: PublicKey;
    #[link_name = "_appendix_kernels"]
    pub safe static KERNELS: &'static [Kernel];
}
