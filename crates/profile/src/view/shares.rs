//! Divides stacks among threads like a dictionary into volumes, so that their trees have hardly a node in common.

use crate::model::{FunctionId, Profile, Sample, SiteId, StackId};

/// Each share costs memory for every stack.
const MOST_SHARES: usize = 4;
/// The borders between shares are chosen among this many stacks. Fewer samples are not worth dividing.
const PROBES: usize = 512;
/// Carrying a sample over takes about as long as this many frames.
const FRAMES_LIKE_A_SAMPLE: usize = 4;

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
        let probe = |stack: StackId, work: usize| {
            let mut path: Vec<FunctionId> =
                profile.sites_of(stack).map(|site| profile.host_of(site)).collect();
            path.reverse();
            path.truncate(u16::MAX as usize - 1);
            (path, work)
        };
        let step = (samples.len() + profile.stacks.len()) / PROBES;
        let of_samples = samples.iter().step_by(step).map(|sample| probe(sample.stack, FRAMES_LIKE_A_SAMPLE));
        let nodes = (0..profile.stacks.len() as u32).step_by(step).map(StackId);
        let of_frames = nodes.map(|stack| probe(stack, profile.frames_of(profile[stack].site).len()));
        let mut probes: Vec<_> = of_samples.chain(of_frames).collect();
        probes.sort_unstable();
        let by_work: Vec<_> =
            probes.iter().flat_map(|(path, work)| std::iter::repeat_n(path, *work)).collect();
        let borders: Vec<_> = (1..count).map(|share| by_work[share * by_work.len() / count]).collect();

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
