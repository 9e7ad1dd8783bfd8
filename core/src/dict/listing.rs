//! Printing dictionaries, a line for each tensor.

use core::fmt;

use super::{Dict, DictView, Tensors};

/// A dictionary's shapes or norms, for `Display` or defmt.
///
/// ```
/// # use tazzina::{dict::*, tensor::*};
/// let mut dict = Dict::<8>::new();
/// dict.insert("w", TensorView::new(&[2, 1], &[3i8, -4])?)?;
/// assert_eq!(dict.to_string(), "w: i8 2x1 [3, -4]");
/// assert_eq!(dict.show_shapes().to_string(), "w: i8 2x1");
/// assert_eq!(format!("{:.2}", dict.show_norms()), "w: 5.00");
/// # Ok::<(), DictError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub(super) dict: DictView<'a>,
    pub(super) detail: Detail,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Detail {
    Values,
    Shapes,
    Norms,
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dict.iter().enumerate().try_for_each(|(index, (key, tensor))| {
            write!(f, "{}{key}: ", if index == 0 { "" } else { "\n" })?;
            match self.detail {
                Detail::Values => fmt::Display::fmt(&tensor, f),
                Detail::Shapes => write!(f, "{} {}", tensor.dtype(), tensor.shape()),
                Detail::Norms => fmt::Display::fmt(&tensor.norm(), f),
            }
        })
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Listing<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        for (index, (key, tensor)) in self.dict.iter().enumerate() {
            defmt::write!(f, "{=str}{=str}: ", if index == 0 { "" } else { "\n" }, key);
            match self.detail {
                Detail::Values => defmt::write!(f, "{}", tensor),
                Detail::Shapes => defmt::write!(f, "{} {}", tensor.dtype(), tensor.shape()),
                Detail::Norms => defmt::write!(f, "{=f64}", tensor.norm()),
            }
        }
    }
}

macro_rules! prints_its_values {
    ([$($generics:tt)*] $dict:ty) => {
        impl<$($generics)*> fmt::Display for $dict {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&Listing { dict: self.view(), detail: Detail::Values }, f)
            }
        }

        impl<$($generics)*> fmt::Debug for $dict {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_map().entries(self.iter()).finish()
            }
        }

        #[cfg(feature = "defmt")]
        impl<$($generics)*> defmt::Format for $dict {
            fn format(&self, f: defmt::Formatter<'_>) {
                defmt::write!(f, "{}", Listing { dict: self.view(), detail: Detail::Values });
            }
        }
    };
}

prints_its_values!(['a] DictView<'a>);
prints_its_values!([const BYTES: usize, const TABLE: usize] Dict<BYTES, TABLE>);
