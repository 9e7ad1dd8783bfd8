//! Copying bytes.

/// Copies as many bytes as both have.
#[inline(always)]
pub(crate) fn copy(source: &[u8], target: &mut [u8]) {
    let length = source.len().min(target.len());
    if let (Some(source), Some(target)) = (source.get(..length), target.get_mut(..length)) {
        target.copy_from_slice(source);
    }
}
