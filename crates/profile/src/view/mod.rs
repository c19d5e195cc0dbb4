//! A query applied to a profile: call trees, and the tables and graphs that are read off them.

mod call_tree;
mod callers;
mod comparison;
mod explorer;
mod frames;
mod graph;
mod keys;
mod piece;
mod places;
mod projection;
mod shares;
mod steps;
mod table;

use std::sync::OnceLock;

use rayon::prelude::*;

pub use call_tree::{CallTree, Group};
pub use callers::{Edge, Neighbours};
pub use comparison::{Change, Comparison, Measure, Shift};
pub use explorer::{Branch, LeafSet, Threshold};
pub use frames::Node;
use frames::{Frame, Frames};
pub use graph::{Graph, GraphNode};
use keys::Lookup;
pub use keys::{Cell, Key, KeyValues};
pub use places::{BranchCount, Code, PLACE_KEYS, SampledLine};
use projection::Projection;
use shares::Shares;
pub use steps::Step;
use table::FrameKeys;
pub use table::{GraphOptions, Row, Table, TableOptions};

use crate::model::{Event, Profile, Sample};
use crate::query::Query;

/// A short loop over this many scattered items lets the CPU wait for their cache misses at once.
const BURST: usize = 64;

/// A profile as a query sees it.
pub struct View<'p> {
    /// The profile.
    pub profile: &'p Profile,
    /// The query.
    pub query: Query,
    frames: Frames,
    shares: Shares,
    lookup: Lookup<'p>,
    /// Found for the first table.
    frame_keys: OnceLock<FrameKeys>,
    /// One for each wanted event that has samples which count.
    pub trees: Vec<CallTree>,
}

fn subject<'p>(profile: &'p Profile, query: &Query) -> &'p [Sample] {
    if query.branches { &profile.branches } else { &profile.samples }
}

impl<'p> View<'p> {
    /// Selects samples, turns their sites into frames and transforms their stacks.
    pub fn new(profile: &'p Profile, query: Query) -> Self {
        let (frames, shares) = rayon::join(
            || Frames::new(profile, &query),
            || Shares::new(profile, &query, subject(profile, &query)),
        );
        let mut view = Self {
            profile,
            query,
            frames,
            shares,
            lookup: Lookup::new(profile),
            frame_keys: OnceLock::new(),
            trees: Vec::new(),
        };
        view.project();
        view
    }

    /// Takes over the filters and transforms of `query`. The frames do not depend on them, and are kept.
    pub fn refilter(&mut self, query: Query) {
        let Query { selection, transforms, rows, relative, .. } = query;
        self.query = Query { selection, transforms, rows, relative, ..std::mem::take(&mut self.query) };
        // The new trees can then use the memory of the old ones.
        self.trees.clear();
        self.frame_keys = OnceLock::new();
        self.project();
    }

    /// The keys of a table are found on one thread, so that goes on while the trees are built.
    fn project(&mut self) {
        self.trees =
            rayon::join(|| _ = self.query.has_table().then(|| self.frame_keys()), || self.call_trees()).1;
    }

    fn call_trees(&self) -> Vec<CallTree> {
        let Self { profile, query, frames, lookup, .. } = self;
        let projection = Projection::new(profile, query, frames, lookup);
        let samples = subject(profile, query);
        let mut samples_of_event = vec![Vec::new(); profile.events.len()];
        match &mut samples_of_event[..] {
            [only] => only.extend(samples),
            several => samples.iter().for_each(|sample| several[usize::from(sample.event)].push(sample)),
        }
        let wanted = samples_of_event.par_iter().enumerate().filter(|(event, samples)| {
            !samples.is_empty() && query.selection.wants_event(&profile.events[*event].name)
        });
        let trees = wanted.map(|(event, samples)| projection.call_tree(event, samples, &self.shares));
        trees.filter(|tree| tree.counted.samples > 0).collect()
    }

    /// The samples of a tree's event that `query` would show. It may differ from the view's in its filters.
    pub fn samples_shown_by(&self, tree: &CallTree, query: &Query) -> Vec<&'p Sample> {
        let projection = Projection::new(self.profile, query, &self.frames, &self.lookup);
        let of_event = self.profile.samples.iter().filter(|sample| usize::from(sample.event) == tree.event);
        of_event.filter(|sample| projection.counts(sample) && projection.shows(sample)).collect()
    }

    /// Those of `samples`, which may also be the profile's branches or runs, that the query shows.
    pub fn shown_among(&self, samples: &'p [Sample]) -> Vec<&'p Sample> {
        let projection = Projection::new(self.profile, &self.query, &self.frames, &self.lookup);
        let events = self.profile.events.iter();
        let is_wanted: Vec<_> = events.map(|event| self.query.selection.wants_event(&event.name)).collect();
        let wanted = samples.iter().filter(|sample| is_wanted[usize::from(sample.event)]);
        wanted.filter(|sample| projection.counts(sample) && projection.shows(sample)).collect()
    }

    /// The tree of the event with this index, if it has one.
    pub fn tree_of(&self, event: usize) -> Option<&CallTree> {
        self.trees.iter().find(|tree| tree.event == event)
    }

    #[inline]
    fn frame_at(&self, tree: &CallTree, node: u32) -> &Frame {
        &self.frames.all[tree.nodes[node as usize].frame as usize]
    }

    /// The event of a tree.
    pub fn event(&self, tree: &CallTree) -> &'p Event {
        &self.profile.events[tree.event]
    }
}
