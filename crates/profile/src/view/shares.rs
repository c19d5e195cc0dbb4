//! Divides samples among the threads that build a tree.
//!
//! If equal stacks are to be merged, it divides them as words among the volumes of a dictionary, so that the
//! threads' trees have hardly a node in common.

use rayon::prelude::*;

use super::BURST;
use crate::model::{FunctionId, Profile, Sample, SiteId, StackId};
use crate::query::Query;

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
    /// Whether a thread merges the stacks that come to read alike. That pays only if a tree is read many times.
    pub are_merged: bool,
    /// By stack; empty if each share is just a run of samples.
    places: Vec<Place>,
}

impl Shares {
    /// About equal shares of `samples`.
    pub fn new(profile: &Profile, query: &Query, samples: &[Sample]) -> Self {
        // Formats that keep every sample need each stack just once. A table has a graph under each row.
        let is_whole = query.keeps_samples || samples.len() < PROBES;
        let are_merged = is_whole || query.has_table();
        let count = if is_whole { 1 } else { rayon::current_num_threads().min(MOST_SHARES) };
        if count == 1 || !are_merged {
            return Self { count, are_merged, places: Vec::new() };
        }
        let probe = |stack: StackId, work: usize| {
            let mut path: Vec<FunctionId> =
                profile.sites_of(stack).map(|site| profile.host_of(site)).collect();
            path.reverse();
            path.truncate(u16::MAX as usize - 1);
            (path, work)
        };
        let step = (samples.len() + profile.stacks.len()) / PROBES;
        let of_samples =
            samples.par_iter().step_by(step).map(|sample| probe(sample.stack, FRAMES_LIKE_A_SAMPLE));
        let nodes = (0..profile.stacks.len() as u32).into_par_iter().step_by(step).map(StackId);
        let of_frames = nodes.map(|stack| probe(stack, profile.frames_of(profile[stack].site).len()));
        let mut probes: Vec<_> = of_samples.chain(of_frames).collect();
        probes.sort_unstable();
        let by_work: Vec<_> =
            probes.iter().flat_map(|(path, work)| std::iter::repeat_n(path, *work)).collect();
        let borders: Vec<_> = (1..count).map(|share| by_work[share * by_work.len() / count]).collect();

        let hosts: Vec<_> = (0..profile.sites.len() as u32)
            .into_par_iter()
            .with_min_len(1 << 12)
            .map(|site| profile.host_of(SiteId(site)))
            .collect();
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
        Self { count, are_merged, places }
    }

    /// Those of `samples` that belong to one share.
    pub fn members<'s>(&self, share: usize, samples: &[&'s Sample]) -> impl Iterator<Item = &'s Sample> {
        let border = |share: usize| samples.len() * share / self.count;
        let candidates =
            if self.places.is_empty() { &samples[border(share)..border(share + 1)] } else { samples };
        candidates.chunks(BURST).flat_map(move |samples| {
            // Without a branch, which could not be predicted, the CPU can wait for many cache misses at once.
            let (mut own, mut count) = ([samples[0]; BURST], 0);
            for sample in samples {
                let place = self.places.get(sample.stack.index());
                own[count] = sample;
                count +=
                    usize::from(self.places.is_empty() || place.map_or(0, |it| it.before.into()) == share);
            }
            own.into_iter().take(count)
        })
    }
}
