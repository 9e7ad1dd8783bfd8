//! A bank of filters, each of which weighs a run of a spectrum's bins.

use zerocopy::{FromBytes, Immutable};

use super::rowwise::Stage;
use super::table;
use crate::format::Fault;
use crate::kernel::LayerReader;

pub(crate) struct Filters<'a, W> {
    /// Each band's first bin, and how many it has.
    runs: &'a [[u16; 2]],
    /// Those of each band in turn.
    weights: &'a [W],
}

impl<'a, W: FromBytes + Immutable> Filters<'a, W> {
    pub(super) fn read(
        layer: &mut LayerReader<'a>,
        bands: usize,
        bins: usize,
    ) -> Result<Self, Fault> {
        let (runs, mut weights) = (table::<[u16; 2]>(layer, bands)?, 0_usize);
        for &[first, count] in runs {
            if usize::from(first) + usize::from(count) > bins {
                return Err(Fault::Data);
            }
            weights = weights.saturating_add(count.into());
        }
        Ok(Self { runs, weights: table(layer, weights)? })
    }

    /// Fills `bands` with what `weigh` makes of each one's weights and bins.
    #[inline(always)]
    pub(super) fn apply<Bin, Band>(
        &self,
        spectrum: &[Bin],
        bands: &mut [Band],
        weigh: impl Fn(&[W], &[Bin]) -> Band,
    ) -> Option<()> {
        let mut weights = self.weights;
        for (band, &[first, count]) in bands.iter_mut().zip(self.runs) {
            let bins = spectrum.get(first.into()..)?.get(..count.into())?;
            *band = weigh(weights.split_off(..bins.len())?, bins);
        }
        Some(())
    }
}

impl<'a> Stage<'a> for Filters<'a, u16> {
    type Input = u32;
    type Second = u8;
    type Output = u64;

    fn prepare(layer: &mut LayerReader<'a>, bins: usize) -> Result<(Self, usize), Fault> {
        let bands = layer.parameters()?;
        Ok((Self::read(layer, bands, bins)?, bands))
    }

    fn row(&self, energies: &[u32], _: &[u8], bands: &mut [u64]) {
        self.apply(energies, bands, |weights, bins| {
            let products = weights.iter().zip(bins).map(|(&w, &x)| u64::from(w) * u64::from(x));
            products.fold(0, u64::wrapping_add)
        });
    }
}
