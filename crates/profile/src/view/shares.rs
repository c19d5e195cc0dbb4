//! Divides stacks among threads like a dictionary into volumes, so that their trees have hardly a node in common.

use crate::model::{FunctionId, Profile, Sample, SiteId, StackId};

/// Each share costs memory for every stack.
const MOST_SHARES: usize = 4;
/// The borders between shares are chosen among this many stacks. Fewer samples are not worth dividing.
const PROBES: usize = 512;

/// A stack's place among the borders, which are stacks in the order of their functions from the root on.
#[derive(Clone, Copy)]
struct Place {
    /// How many borders come before it.
    before: u8,
    /// How many more start with it.
    tied: u8,
    depth: u16,
}

pub(super) struct Shares {
    pub count: usize,
    /// By stack; empty if there is one share.
    places: Vec<Place>,
}

impl Shares {
    /// About equal shares of `samples` for this many `threads`.
    pub fn new(profile: &Profile, samples: &[Sample], threads: usize) -> Self {
        let count = threads.min(MOST_SHARES);
        if count == 1 || samples.len() < PROBES {
            return Self { count: 1, places: Vec::new() };
        }
        let path = |sample: &Sample| {
            let leaf_first: Vec<_> = profile.sites_of(sample.stack).collect();
            leaf_first
                .into_iter()
                .rev()
                .take(u16::MAX as usize - 1)
                .map(|site| profile.host_of(site))
                .collect()
        };
        let mut probes: Vec<Vec<FunctionId>> =
            samples.iter().step_by(samples.len() / PROBES).map(path).collect();
        probes.sort_unstable();
        let borders: Vec<_> = (1..count).map(|share| &probes[share * probes.len() / count]).collect();

        let hosts: Vec<_> =
            (0..profile.sites.len() as u32).map(|site| profile.host_of(SiteId(site))).collect();
        let start = Place { before: 0, tied: borders.len() as u8, depth: 0 };
        let places = profile.fold_stacks(start, |place, site| {
            if place.tied == 0 {
                return place;
            }
            let (function, tied) =
                (hosts[site.index()], &borders[place.before.into()..][..place.tied.into()]);
            let next = || tied.iter().map(|border| border.get(usize::from(place.depth)).copied());
            Place {
                before: place.before + next().filter(|&next| next < Some(function)).count() as u8,
                tied: next().filter(|&next| next == Some(function)).count() as u8,
                depth: place.depth + 1,
            }
        });
        Self { count, places }
    }

    /// The share that a stack belongs to.
    #[inline]
    pub fn of(&self, stack: StackId) -> usize {
        self.places.get(stack.index()).map_or(0, |place| place.before.into())
    }
}
