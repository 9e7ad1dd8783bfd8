//! Numbers of bytes, as people write them.

use crate::Result;

/// A whole number, perhaps with `K` or `M` for 1,024 or 1,048,576, as in a linker script. `KB` and
/// `KiB` mean the same.
pub fn parse_bytes(text: &str) -> Result<usize> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        _ => None,
    };
    let number = number.trim().replace([',', '_'], "").parse::<usize>().ok();
    let bytes = number.zip(unit).and_then(|(number, unit)| number.checked_mul(unit));
    bytes.ok_or_else(|| {
        error!("{text:?} is not a size").help("give bytes, such as 20000, 48K or 2M")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_may_have_a_unit_or_the_commas_that_messages_print() {
        let sizes =
            ["7000", "7,000", "48K", "48k", "64 KiB", "2M"].map(|it| parse_bytes(it).unwrap());
        assert_eq!(sizes, [7000, 7000, 49_152, 49_152, 65_536, 2_097_152]);
        assert!(["", "K", "-1", "1.5K", "48Q"].iter().all(|text| parse_bytes(text).is_err()));
    }
}
