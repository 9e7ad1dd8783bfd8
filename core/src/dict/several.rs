//! Operations on several dictionaries at once.

use core::ops::Range;

use zerocopy::IntoBytes;

use super::error::ForKey;
use super::storage::Plan;
use super::view::MALFORMED;
use super::{Dict, DictError, DictView, Tensors};
use crate::tensor::Element;

/// The elementwise total, with the keys, types and shapes of the first dictionary. The others may
/// lack keys, but not add any.
pub fn sum<const BYTES: usize, const TABLE: usize>(
    dicts: &[DictView<'_>],
) -> Result<Dict<BYTES, TABLE>, DictError> {
    let (first, rest) = dicts.split_first().ok_or(DictError::NothingToSum)?;
    let mut total = first.to_dict()?;
    rest.iter().try_for_each(|dict| total.accumulate(dict))?;
    Ok(total)
}

/// One dictionary of them all, with each one's prefix put before its keys. No separator is added,
/// and two keys that come out the same are an error. [`Tensors::unmerge`] undoes it.
///
/// ```
/// # use tazzina::{dict::{self, *}, tensor::*};
/// let mut layer = Dict::<8>::new();
/// layer.insert("w", TensorView::new(&[1], &[0.5f32])?)?;
///
/// let both: Dict<16> = dict::merge(&[("encoder/", layer.view()), ("decoder/", layer.view())])?;
/// assert!(both.keys().eq(["decoder/w", "encoder/w"]));
///
/// let [encoder, _]: [Dict<8>; 2] = both.unmerge(["encoder/", "decoder/"])?;
/// assert_eq!(encoder, layer);
/// # Ok::<(), DictError>(())
/// ```
pub fn merge<const BYTES: usize, const TABLE: usize>(
    parts: &[(&str, DictView<'_>)],
) -> Result<Dict<BYTES, TABLE>, DictError> {
    let plans = parts.iter().flat_map(|&(prefix, dict)| {
        dict.iter().map(move |entry| Ok(Plan { prefix, ..Plan::like(entry) }))
    });
    Dict::build(plans, &mut |plan, elements| plan.copy(elements))
}

pub(super) fn unmerge<const BYTES: usize, const TABLE: usize, const N: usize>(
    dict: DictView<'_>,
    prefixes: [&str; N],
) -> Result<[Dict<BYTES, TABLE>; N], DictError> {
    let owner = |key: &str| {
        let matching = prefixes.iter().enumerate().filter(|(_, prefix)| key.starts_with(**prefix));
        matching.max_by_key(|(_, prefix)| prefix.len()).map(|(index, _)| index)
    };
    if let Some(key) = dict.keys().find(|key| owner(key).is_none()) {
        return Err(DictError::Unclaimed(key.into()));
    }
    each(prefixes, |index, prefix| {
        let owned = dict.iter().filter(|(key, _)| owner(key) == Some(index));
        let stripped = owned.filter_map(|(key, tensor)| Some((key.strip_prefix(prefix)?, tensor)));
        Dict::build(stripped.map(Plan::like).map(Ok), &mut |plan, elements| plan.copy(elements))
    })
}

/// The same [`columns`](Tensors::columns) of each dictionary.
pub fn columns_of_all<const BYTES: usize, const TABLE: usize, const N: usize>(
    dicts: [DictView<'_>; N],
    columns: Range<usize>,
) -> Result<[Dict<BYTES, TABLE>; N], DictError> {
    each(dicts, |_, dict| dict.columns(columns.clone()))
}

/// As [`Tensors::flatten`], for one dictionary after another.
pub fn flatten_all<'b, T: Element>(
    dicts: &[DictView<'_>],
    buffer: &'b mut [T],
) -> Result<&'b mut [T], DictError> {
    let (needed, found) = (elements_of_all(dicts), buffer.len());
    let flat = buffer.get_mut(..needed).ok_or(DictError::Flat { needed, found })?;
    let mut rest = &mut *flat;
    for (key, tensor) in dicts.iter().flat_map(DictView::iter) {
        let piece = rest.split_off_mut(..tensor.shape().elements()).ok_or(MALFORMED)?;
        tensor.cast_exactly(T::DTYPE, piece.as_mut_bytes()).for_key(key)?;
    }
    Ok(flat)
}

/// As [`Tensors::unflatten`], for one template after another.
pub fn unflatten_all<T: Element, const BYTES: usize, const TABLE: usize, const N: usize>(
    templates: [DictView<'_>; N],
    flat: &[T],
) -> Result<[Dict<BYTES, TABLE>; N], DictError> {
    expect_elements(&templates, flat.len())?;
    let mut rest = flat;
    each(templates, |_, template| {
        template.unflatten(rest.split_off(..template.elements()).ok_or(MALFORMED)?)
    })
}

pub(super) fn expect_elements(dicts: &[DictView<'_>], found: usize) -> Result<(), DictError> {
    let needed = elements_of_all(dicts);
    if found == needed { Ok(()) } else { Err(DictError::Flat { needed, found }) }
}

fn elements_of_all(dicts: &[DictView<'_>]) -> usize {
    dicts.iter().map(Tensors::elements).fold(0, usize::saturating_add)
}

/// A dictionary for each item and its index.
fn each<Item, const BYTES: usize, const TABLE: usize, const N: usize>(
    items: [Item; N],
    mut make: impl FnMut(usize, Item) -> Result<Dict<BYTES, TABLE>, DictError>,
) -> Result<[Dict<BYTES, TABLE>; N], DictError> {
    let mut dicts = [const { Dict::new() }; N];
    for (index, (dict, item)) in dicts.iter_mut().zip(items).enumerate() {
        *dict = make(index, item)?;
    }
    Ok(dicts)
}
