//! Two images in NOR flash, so that one can be replaced safely.
