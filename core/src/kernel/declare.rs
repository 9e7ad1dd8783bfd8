//! The macros that turn the table into constants and lists.

/// Declares the kernels: first the GEMM forms, then all others.
///
/// - `"docs" FORM: i8 = GEMM, GEMV { Conv 1 NAME, .. }` gives a form's element type, its two
///   packings, and the number and name of its kernel for each operator.
/// - `32 NAME = Type;` says that images call `NAME` 32, and that `Type::prepare` gives its routine.
///   `, even 39 TWIN = Type` before the semicolon adds its twin that rounds to even.
macro_rules! kernels {
    (
        gemm {$(
            $about:literal $form:ident: $number:ty = $gemm:ident, $gemv:ident {
                $($kind:ident $gemm_id:literal $gemm_name:ident,)*
            }
        )*}
        $(
            $(#[$doc:meta])* $id:literal $name:ident = $routine:ty
            $(, even $even_id:literal $even_name:ident = $even_routine:ty)?;
        )*
    ) => {
        constants! {
            $($(
                #[doc = concat!(operator_name!($kind), " ", $about)]
                $gemm_id $gemm_name = |layer, job| {
                    gemm::$kind::<$number>::perform(layer, job, const { forms::$form.packing(Kind::$kind) })
                };
            )*)*
            $(
                $(#[$doc])* $id $name = |layer, job| job.perform(&<$routine>::prepare(layer), layer);
                $(
                    #[doc = concat!("[`", stringify!($name), "`], with ties rounded to even.")]
                    $even_id $even_name = |layer, job| job.perform(&<$even_routine>::prepare(layer), layer);
                )?
            )*
        }

        /// The GEMM forms, among which the host's packer chooses.
        #[doc(hidden)]
        pub mod forms {
            use super::{Form, KernelId, Kind, packing};
            $(
                pub const $form: Form<$number> = Form {
                    gemm: &packing::$gemm,
                    gemv: &packing::$gemv,
                    kernels: &[$((Kind::$kind, KernelId($gemm_id))),*],
                };
            )*
        }

        /// Each other kernel that has a twin which rounds to even, and that twin.
        #[doc(hidden)]
        pub const EVEN_TWINS: &[[Kernel; 2]] = &[$($([$name, $even_name],)?)*];
    };
}

macro_rules! operator_name {
    (Conv) => {
        "Convolution"
    };
    (PooledConv) => {
        "Convolution and pooling"
    };
    (Deconv) => {
        "Deconvolution"
    };
    (InnerProduct) => {
        "Inner product"
    };
}

macro_rules! constants {
    ($($(#[$doc:meta])* $id:literal $name:ident = $perform:expr;)*) => {
        $(
            $(#[$doc])*
            pub const $name: Kernel = Kernel { id: KernelId($id), code: super::Code::Layer($perform) };
        )*

        /// Loops, state, shared weights and RAM regions. It steers the other kernels' calls.
        pub const CONTROL: Kernel = Kernel { id: KernelId::CONTROL, code: super::Code::Control(super::control::steer) };

        /// Every kernel.
        pub static ALL: &[Kernel] = &[CONTROL, $($name),*];

        /// Apart from [`ALL`], so that using the names links no kernel.
        pub(super) const NAMES: &[(u16, &str)] = &[(KernelId::CONTROL.0, "CONTROL"), $(($id, stringify!($name))),*];
    };
}
