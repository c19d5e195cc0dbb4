//! Self and Children of each row, read off the call tree in one sweep.

use std::ops::Range;

use rayon::prelude::*;

use super::{FrameKeys, Place, TableOptions};
use crate::filled::filled;
use crate::model::Weight;
use crate::view::View;
use crate::view::call_tree::CallTree;

/// The numbers of a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub place: Place,
    pub own: Weight,
    pub total: Weight,
    pub kernel_period: u64,
    /// The length of its longest chain, which puts callers before their callees in a tie.
    pub longest_chain: u16,
    pub is_met_out_of_line: bool,
}

impl Tally {
    fn merge(&mut self, other: &Self) {
        self.own += other.own;
        self.total += other.total;
        self.kernel_period = self.kernel_period.wrapping_add(other.kernel_period);
        self.longest_chain = self.longest_chain.max(other.longest_chain);
        self.is_met_out_of_line |= other.is_met_out_of_line;
    }
}

/// What a sweep knows of a frame key.
#[derive(Clone, Copy, Default)]
struct Open {
    /// Counts from 1.
    tally: u32,
    /// Nodes before this one are below the last one that was credited.
    until: u32,
}

impl Open {
    #[inline]
    fn tally<'t>(&mut self, tallies: &'t mut Vec<Tally>, group: u32, frame_key: u32) -> &'t mut Tally {
        if self.tally == 0 {
            tallies.push(Tally { place: Place { group, frame_key }, ..Tally::default() });
            self.tally = tallies.len() as u32;
        }
        &mut tallies[self.tally as usize - 1]
    }
}

impl View<'_> {
    /// Credits each row at its outermost node in every stack. Also gives the weight that reached any row.
    pub(super) fn sweep(
        &self,
        tree: &CallTree,
        keys: &FrameKeys,
        options: TableOptions,
    ) -> (Vec<Tally>, Weight) {
        let closed = || vec![Open::default(); keys.values.len()];
        let sweep = |open: &mut Vec<Open>, (group, nodes): &(u32, Range<u32>)| {
            let (tallies, credited) = self.sweep_piece(tree, *group, nodes, keys, options, open);
            tallies.iter().for_each(|tally| open[tally.place.frame_key as usize] = Open::default());
            (tallies, credited)
        };
        let swept: Vec<_> = tree.pieces().map_init(closed, sweep).collect();

        let tallies: Vec<_> = swept.iter().map(|(tallies, _)| &tallies[..]).collect();
        (merged(&tallies, keys.values.len()), swept.iter().map(|&(_, credited)| credited).sum())
    }

    fn sweep_piece(
        &self,
        tree: &CallTree,
        group: u32,
        nodes: &Range<u32>,
        keys: &FrameKeys,
        options: TableOptions,
        open: &mut [Open],
    ) -> (Vec<Tally>, Weight) {
        let chains = if options.children && options.graphs.is_some() {
            chain_lengths(tree, nodes)
        } else {
            Vec::new()
        };
        let chains_at = |node: u32| chains.get((node - nodes.start) as usize).copied().unwrap_or_default();
        let (mut tallies, mut credited, mut credited_until) = (Vec::new(), Weight::default(), 0);
        for index in if options.children { nodes.clone() } else { 0..0 } {
            let node = tree.nodes[index as usize];
            let frame_key = keys.of_frame[node.frame as usize];
            let Some(open) = open.get_mut(frame_key as usize) else { continue };
            let tally = open.tally(&mut tallies, group, frame_key);
            tally.is_met_out_of_line |= !self.frames.is_inlined(node.frame);
            if index >= open.until {
                let weight = tree.total(index);
                open.until = node.end;
                tally.total += weight;
                tally.longest_chain = tally.longest_chain.max(chains_at(index).below);
                if index >= credited_until {
                    (credited, credited_until) = (credited + weight, node.end);
                }
            }
        }
        for index in tree.leaves_among(nodes) {
            let (leaf, weight) = (tree.leaves[index], tree.weight_of(index..index + 1));
            let frame = tree.nodes[leaf.owner as usize].frame as usize;
            let frame_key = keys.of_frame[frame];
            let Some(open) = open.get_mut(frame_key as usize) else { continue };
            let (tally, traits) = (open.tally(&mut tallies, group, frame_key), keys.traits[frame]);
            tally.own += weight;
            tally.is_met_out_of_line |= traits.has_row_of_host;
            tally.longest_chain = tally.longest_chain.max(chains_at(leaf.node).above);
            tally.kernel_period =
                tally.kernel_period.wrapping_add(if traits.is_in_kernel { weight.period } else { 0 });
            if !options.children {
                tally.total = tally.own;
                credited += weight;
            }
        }
        (tallies, credited)
    }
}

/// One tally for each row, in the order of frame keys. Later passes then read the keys and functions in order.
///
/// The pieces of one group follow each other.
fn merged(pieces: &[&[Tally]], key_count: usize) -> Vec<Tally> {
    let all = || pieces.iter().copied().flatten();
    let mut starts = vec![0_u32; key_count + 1];
    all().for_each(|tally| starts[tally.place.frame_key as usize + 1] += 1);
    (1..=key_count).for_each(|index| starts[index] += starts[index - 1]);
    let mut sorted = filled(Tally::default(), starts[key_count] as usize);
    for tally in all() {
        let next = &mut starts[tally.place.frame_key as usize];
        sorted[*next as usize] = *tally;
        *next += 1;
    }
    sorted.dedup_by(|later, earlier| (later.place == earlier.place).then(|| earlier.merge(later)).is_some());
    sorted
}

#[derive(Clone, Copy, Default)]
struct ChainLengths {
    /// From the root down to the node.
    above: u16,
    /// From the node down to its deepest leaf.
    below: u16,
}

fn chain_lengths(tree: &CallTree, piece: &Range<u32>) -> Vec<ChainLengths> {
    let nodes = &tree.nodes[piece.start as usize..piece.end as usize];
    let own = |node: u32| node.wrapping_sub(piece.start) as usize;
    let mut lengths = Vec::<ChainLengths>::with_capacity(nodes.len());
    for node in nodes {
        let above = lengths.get(own(node.parent)).map_or(1, |parent| parent.above.saturating_add(1));
        lengths.push(ChainLengths { above, below: 1 });
    }
    for (index, node) in nodes.iter().enumerate().rev() {
        let through = lengths[index].below.saturating_add(1);
        if let Some(parent) = lengths.get_mut(own(node.parent)) {
            parent.below = parent.below.max(through);
        }
    }
    lengths
}
