//! The model's working memory, between guards that show stray writes.

use tazzina::link::{GUARD_BYTES, Stop};
use tazzina::{Error, Model, Runner};

use crate::settings::REGIONS;
use crate::transmit;

/// Not zero, so that a kernel which counts on cleared memory goes wrong here too.
const PAINT: u8 = 0xA5;

/// A buffer in each of the board's RAM regions, fastest first.
pub type Regions<'a> = [&'a mut [u8]; REGIONS];

#[inline(never)]
pub fn runner<'r>(model: &'r Model<'_>, regions: &'r mut Regions<'_>) -> Result<Runner<'r>, Error> {
    match regions.as_mut_slice() {
        // This links less code.
        [only] => model.runner(only),
        several => model.runner_in(several.iter_mut().map(|region| &mut **region)),
    }
}

pub struct Arena([Guarded; REGIONS]);

impl Arena {
    pub fn new(areas: Regions<'static>) -> Self {
        Self(areas.map(|area| Guarded { area, length: 0 }))
    }

    /// The most bytes that it can give a model.
    pub fn room(&self) -> usize {
        self.0.iter().map(Guarded::room).sum()
    }

    /// Puts the guards round just what a model needs. The last region takes all that is left.
    pub fn fit(&mut self, model: &Model<'_>) {
        let (mut needs, mut left) = (model.region_bytes(), model.arena_bytes());
        for (index, region) in self.0.iter_mut().enumerate() {
            region.resize(if index + 1 < REGIONS { needs.next().unwrap_or(0) } else { left });
            left -= region.length;
        }
    }

    /// Puts the guards at the regions' ends, for a model that is not known yet.
    pub fn widen(&mut self) {
        self.0.iter_mut().for_each(|region| region.resize(usize::MAX));
    }

    /// Lends the bytes between the guards to `work`, and stops the firmware if a guard changes.
    pub fn lend<T>(&mut self, work: impl FnOnce(&mut Regions<'_>) -> T) -> T {
        let result =
            work(&mut self.0.each_mut().map(|it| &mut it.area[GUARD_BYTES..][..it.length]));
        self.0.iter().fold(0, |start, region| {
            region.check_guards(start);
            start + region.length
        });
        result
    }
}

struct Guarded {
    area: &'static mut [u8],
    length: usize,
}

impl Guarded {
    fn room(&self) -> usize {
        self.area.len() - 2 * GUARD_BYTES
    }

    /// Puts the guard bytes on either side of `length` bytes, or of all its room if that is less.
    fn resize(&mut self, length: usize) {
        self.length = length.min(self.room());
        self.area[..self.length + 2 * GUARD_BYTES].fill(PAINT);
    }

    /// `start` is its offset in the arena.
    fn check_guards(&self, start: usize) {
        // The compiler knows that nothing may have changed the guards.
        let area = core::hint::black_box(&*self.area);
        let above = GUARD_BYTES + self.length;
        let mut guards = (0..GUARD_BYTES).chain(above..above + GUARD_BYTES);
        if let Some(index) = guards.find(|&index| area[index] != PAINT) {
            transmit::stop(Stop::Guard { offset: (start + index) as i32 - GUARD_BYTES as i32 });
        }
    }
}
