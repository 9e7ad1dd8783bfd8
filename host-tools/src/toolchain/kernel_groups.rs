//! The `kernels` of a board's file, which names single kernels and groups of them.

use std::ops::RangeInclusive;

use tazzina::kernel::{self, Kernel, KernelId};

use crate::Result;
use crate::target::board::BASIC_KERNELS as BASIC;

const GROUPS: [(&str, &[RangeInclusive<u16>]); 6] = [
    ("recurrent", &[114..=120]),
    ("int16", &[132..=156, 187..=187, 189..=189, 193..=193, 201..=201]),
    ("narrow-weights", &[162..=179, 183..=183]),
    ("classical", &[180..=182]),
    ("rare-operators", &[184..=200]),
    ("signal", &[210..=226]),
];

/// The first group that has its number.
fn group_of(KernelId(number): KernelId) -> &'static str {
    let has_it = |ranges: &[RangeInclusive<u16>]| ranges.iter().any(|it| it.contains(&number));
    GROUPS.iter().find(|(_, ranges)| has_it(ranges)).map_or(BASIC, |&(group, _)| group)
}

/// The names of the kernels that these entries stand for.
pub fn expand(entries: &[String]) -> Result<Vec<&'static str>> {
    let all = || kernel::ALL.iter().map(Kernel::id).filter_map(|id| Some((id.name()?, id)));
    let mut names = Vec::new();
    for entry in entries {
        let before = names.len();
        let is_meant = |&(name, id): &(&str, KernelId)| name == entry || group_of(id) == entry;
        names.extend(all().filter(is_meant).map(|(name, _)| name));
        if names.len() == before {
            return Err(error!("the board file names the kernel {entry:?}, and there is none")
                .suggest(entry, all().flat_map(|(name, id)| [name, group_of(id)]))
                .help("`tazzina inspect IMAGE` lists the kernels that a model needs"));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_groups_share_out_every_kernel() {
        let groups = GROUPS.iter().map(|&(group, _)| group).chain([BASIC]);
        let names = expand(&Vec::from_iter(groups.map(str::to_owned))).unwrap();
        assert_eq!(names.len(), kernel::ALL.len());
        let int16 = expand(&["int16".to_owned()]).unwrap();
        assert!(int16.contains(&"MAT_MUL_I16") && !int16.contains(&"MAT_MUL_I8"));
    }
}
