use postcard::ser_flavors::Size;

use super::{ALIGNMENT, Entry, Header};
use crate::Error;

fn directory_end(entries: &[Entry]) -> Option<usize> {
    Some(Header::SIZE + postcard::serialize_with_flavor(entries, Size::default()).ok()?)
}

/// The length of an image with these sections.
pub fn length_of(entries: &[Entry]) -> Result<usize, Error> {
    directory_end(entries)
        .and_then(|end| {
            entries.iter().try_fold(end, |end, entry| Some(entry.range_after(end)?.end))
        })
        .and_then(|end| end.checked_next_multiple_of(ALIGNMENT))
        .filter(|&length| length <= Header::MAX_LENGTH)
        .ok_or(Error::TooLarge)
}

/// Writes an image at the start of `buffer` and returns it.
///
/// `fill` gets the index of each entry in turn, and that section's zeroed bytes.
pub fn write<'b>(
    buffer: &'b mut [u8],
    entries: &[Entry],
    mut fill: impl FnMut(usize, &mut [u8]) -> Result<(), Error>,
) -> Result<&'b [u8], Error> {
    let needed = length_of(entries)?;
    let short = Error::BufferTooSmall { needed, found: buffer.len() };
    let image = buffer.get_mut(..needed).ok_or(short)?;
    image.fill(0);

    let directory = postcard::to_slice(entries, image.get_mut(Header::SIZE..).ok_or(short)?);
    let mut end = Header::SIZE + directory.map_err(|_| short)?.len();
    for (index, entry) in entries.iter().enumerate() {
        let range = entry.range_after(end).ok_or(short)?;
        end = range.end;
        fill(index, image.get_mut(range).ok_or(short)?)?;
    }
    Header::seal(image)?;
    Ok(image)
}
