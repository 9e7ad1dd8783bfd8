//! A board's memory map, from which its linker script follows.

use std::ops::Range;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tazzina::format::control::MAX_REGIONS;
use tazzina::image::ALIGNMENT;
use tazzina::link::GUARD_BYTES;

use crate::Result;

/// A run of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Region {
    pub address: u32,
    #[serde(deserialize_with = "size")]
    pub size: u32,
}

impl Region {
    pub fn end(self) -> u64 {
        u64::from(self.address) + u64::from(self.size)
    }

    pub fn addresses(self) -> Range<u64> {
        self.address.into()..self.end()
    }

    pub fn overlaps(self, other: &Range<u64>) -> bool {
        other.start.max(self.address.into()) < other.end.min(self.end())
    }

    pub fn is_within(self, other: &Range<u64>) -> bool {
        other.start <= self.address.into() && self.end() <= other.end
    }
}

/// Where everything goes. No two regions overlap.
#[derive(Clone, Debug, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    /// The firmware's code, from its vector table on.
    pub program: Region,
    /// The image, or both slots.
    pub image: Region,
    /// The firmware's variables and stack.
    pub ram: Region,
    /// The model's working memory, fastest first. Each region has guards round it.
    #[serde(deserialize_with = "one_or_several")]
    pub arena: Vec<Region>,
}

impl Memory {
    fn regions(&self) -> Vec<(&'static str, Region)> {
        let fixed = [("program", self.program), ("image", self.image), ("ram", self.ram)];
        fixed.into_iter().chain(self.arena.iter().map(|&region| ("arena", region))).collect()
    }

    /// The body of a linker script's `MEMORY` command, under the names that the firmware uses.
    pub fn for_linker(&self) -> String {
        let line = |(name, Region { address, size })| {
            format!("{name} : ORIGIN = {address:#x}, LENGTH = {size}\n")
        };
        let regions = self.regions().into_iter().map(|(_, region)| region);
        let regions = regions.chain(std::iter::repeat(Region { address: 0, size: 0 }));
        let names = ["FLASH", "IMAGE", "RAM", "ARENA", "SECOND_ARENA", "THIRD_ARENA"];
        names.into_iter().zip(regions).map(line).collect()
    }

    /// The map with enough stack to check a signature, at the cost of an arena that follows it.
    pub(super) fn for_signing(mut self) -> Result<Self> {
        const RAM_BYTES: u32 = 10 << 10;
        let lacking @ 1.. = RAM_BYTES.saturating_sub(self.ram.size) else { return Ok(self) };
        let follows = |it: &&mut Region| {
            self.ram.end() == u64::from(it.address) && it.size > lacking + 2 * GUARD_BYTES as u32
        };
        let Some(arena) = self.arena.iter_mut().find(follows) else {
            refuse!(
                "checking a signature needs {RAM_BYTES} bytes of memory.ram, and there are {}", self.ram.size;
                "enlarge it in the board's file"
            );
        };
        *arena = Region { address: arena.address + lacking, size: arena.size - lacking };
        self.ram.size += lacking;
        Ok(self)
    }

    pub(super) fn check(&self) -> Result<()> {
        let regions = self.regions();
        for (index, (name, region)) in regions.iter().enumerate() {
            if region.size == 0 || region.end() > 1 << 32 {
                refuse!("memory.{name} is empty, or ends beyond 4 GiB");
            }
            if !(region.address | region.size).is_multiple_of(ALIGNMENT as u32) {
                refuse!("the address and size of memory.{name} must be multiples of {ALIGNMENT}");
            }
            for (other_name, other) in &regions[..index] {
                if region.overlaps(&other.addresses()) {
                    refuse!("memory.{name} overlaps memory.{other_name}");
                }
            }
        }
        if !(1..=MAX_REGIONS).contains(&self.arena.len()) {
            refuse!("memory.arena must have from 1 to {MAX_REGIONS} regions");
        }
        if self.arena.iter().any(|region| region.size as usize <= 2 * GUARD_BYTES) {
            refuse!("memory.arena must be larger than its guards, of {GUARD_BYTES} bytes each");
        }
        Ok(())
    }
}

fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Region>, D::Error> {
    let regions = match toml::Value::deserialize(deserializer)? {
        several @ toml::Value::Array(_) => several,
        one => toml::Value::Array(vec![one]),
    };
    regions.try_into().map_err(|error: toml::de::Error| D::Error::custom(error.message()))
}

/// Reads a number of bytes, or a text such as `"64 KiB"`.
pub(super) fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let bytes = match toml::Value::deserialize(deserializer)? {
        toml::Value::Integer(bytes) => u32::try_from(bytes).ok(),
        toml::Value::String(text) => {
            [("KiB", 1 << 10), ("MiB", 1 << 20)].into_iter().find_map(|(unit, bytes)| {
                text.strip_suffix(unit)?.trim().parse::<u32>().ok()?.checked_mul(bytes)
            })
        }
        _ => None,
    };
    bytes.ok_or_else(|| D::Error::custom("expected a size such as 4096, \"64 KiB\" or \"2 MiB\""))
}
