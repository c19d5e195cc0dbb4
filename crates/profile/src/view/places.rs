//! What the lines and instructions of a function or a file cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::call_tree::CallTree;
use super::frames::Frame;
use super::{Key, View};
use crate::listing::Cost;
use crate::model::{FileId, FunctionId, Line, ModuleId, SiteId};
use crate::numbering::Numbering;

/// The keys that keep lines and addresses apart in a view, as [`Code`] needs them.
pub const PLACE_KEYS: [Key; 2] = [Key::Address, Key::Srcline];

/// A line that has samples.
#[derive(Clone, Copy, Debug)]
pub struct SampledLine {
    /// Where it is.
    pub line: Line,
    /// What it costs.
    pub cost: Cost,
    /// A function that has code on it; the listed one, if that does.
    pub function: FunctionId,
    /// An address that was compiled from it.
    pub address: u64,
}

/// How often one branch instruction went to one site.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct BranchCount {
    pub from: u64,
    pub to: SiteId,
    pub count: u64,
    pub mispredicted: u64,
}

/// The part of a call tree that lies in some code.
pub struct Code<'v> {
    view: &'v View<'v>,
    tree: &'v CallTree,
    /// The function, if it is one.
    function: Option<FunctionId>,
    /// In preorder.
    nodes: Vec<u32>,
}

impl<'p> View<'p> {
    fn code_where<'v>(&'v self, tree: &'v CallTree, mut has: impl FnMut(u32, &Frame) -> bool) -> Code<'v> {
        let all = tree.groups.iter().flat_map(|group| tree.nodes_of(group));
        let nodes = all.filter(|&node| has(node, self.frame_at(tree, node))).collect();
        Code { view: self, tree, function: None, nodes }
    }

    /// A function, with all that was inlined into it.
    pub fn code_of_function<'v>(&'v self, tree: &'v CallTree, function: FunctionId) -> Code<'v> {
        let mut is_inside = vec![false; tree.nodes.len()];
        let code = self.code_where(tree, |node, frame| {
            let parent = tree.nodes[node as usize].parent;
            // What was inlined into a hidden callee has that one's address.
            let is_inlined_inside = frame.is_inlined
                && is_inside[parent as usize]
                && self.frame_at(tree, parent).offset == frame.offset;
            is_inside[node as usize] = frame.function == function || is_inlined_inside;
            is_inside[node as usize]
        });
        Code { function: Some(function), ..code }
    }

    /// What the wanted modules have compiled from a file.
    pub fn code_of_file<'v>(&'v self, tree: &'v CallTree, file: FileId, modules: &[ModuleId]) -> Code<'v> {
        self.code_where(tree, |_, frame| {
            frame.line.is_some_and(|line| line.file == file)
                && modules.contains(&self.profile[frame.function].module)
        })
    }

    /// The wanted functions that have samples, most Self first. Inlined code counts `with_inlined`, or if it
    /// keeps its Self.
    pub fn hottest(
        &self,
        tree: &CallTree,
        with_inlined: bool,
        is_wanted: impl Fn(FunctionId) -> bool,
    ) -> Vec<(FunctionId, Cost)> {
        let wanted: Vec<_> =
            (0..self.profile.functions.len() as u32).map(FunctionId).map(is_wanted).collect();
        let code = self.code_where(tree, |_, frame| {
            let keeps_self = || self.query.keeps_self(&self.profile[frame.function]);
            wanted[frame.function.index()] && (with_inlined || !frame.is_inlined || keeps_self())
        });
        let costs = code.costs(|frame| wanted[frame.function.index()].then_some(frame.function.index()));
        let mut ranked: Vec<_> =
            (0..).map(FunctionId).zip(costs).filter(|(_, it)| it.total.samples > 0).collect();
        ranked.sort_by_key(|&(id, cost)| (Reverse((cost.own, cost.total)), &self.profile[id].label));
        ranked
    }
}

impl Code<'_> {
    fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.nodes.iter().map(|&node| self.view.frame_at(self.tree, node))
    }

    /// The cost of each number that `place_of` gives to frames. A sample counts once for each, however it recurses.
    fn costs(&self, mut place_of: impl FnMut(&Frame) -> Option<usize>) -> Vec<Cost> {
        let (tree, view) = (self.tree, self.view);
        let yields_self =
            |frame: &Frame| frame.is_inlined && !view.query.keeps_self(&view.profile[frame.function]);
        let places: Vec<_> = self.frames().map(&mut place_of).collect();
        let count = places.iter().flatten().max().map_or(0, |last| last + 1);
        let (mut costs, mut credited_until) = (vec![Cost::default(); count], vec![0; count]);
        let mut own_leaves = vec![Vec::new(); count];
        for (&node, place) in self.nodes.iter().zip(places) {
            let Some(place) = place else { continue };
            if node >= credited_until[place] {
                credited_until[place] = tree.nodes[node as usize].end;
                costs[place].total += tree.total(node);
            }
            // Self comes from the stacks that end here, or in code that is inlined here.
            let (mut at, end) = (node, tree.nodes[node as usize].end);
            while at < end {
                if at > node && !yields_self(view.frame_at(tree, at)) {
                    at = tree.nodes[at as usize].end;
                    continue;
                }
                if tree.ending_at(at).samples > 0 {
                    own_leaves[place].push(at);
                }
                at += 1;
            }
        }
        for (cost, mut leaves) in costs.iter_mut().zip(own_leaves) {
            leaves.sort_unstable();
            leaves.dedup();
            cost.own = leaves.into_iter().map(|leaf| tree.ending_at(leaf)).sum();
        }
        costs
    }

    fn cost_where(&self, has: impl Fn(&Frame) -> bool) -> Cost {
        let is_own = |frame: &Frame| self.function.is_none_or(|function| function == frame.function);
        self.costs(|frame| (is_own(frame) && has(frame)).then_some(0)).pop().unwrap_or_default()
    }

    /// The cost of all of it.
    pub fn cost(&self) -> Cost {
        self.cost_where(|_| true)
    }

    /// The cost of its code that the compiler gave no line.
    pub fn cost_without_line(&self) -> Cost {
        self.cost_where(|frame| frame.line.is_none_or(|line| line.number == 0))
    }

    /// Its lines, by file and number.
    pub fn lines(&self) -> Vec<SampledLine> {
        let (mut numbers, mut examples) = (Numbering::default(), Vec::new());
        let costs = self.costs(|frame| {
            let number = numbers.number(frame.line.filter(|line| line.number > 0)?) as usize;
            let example = (Some(frame.function) != self.function, frame.function, frame.offset);
            examples.resize(numbers.values.len(), example);
            examples[number] = example.min(examples[number]);
            Some(number)
        });
        let sampled = |((line, cost), (_, function, address))| SampledLine { line, cost, function, address };
        let mut lines: Vec<_> = numbers.values.into_iter().zip(costs).zip(examples).map(sampled).collect();
        lines.sort_unstable_by_key(|sampled| sampled.line);
        lines
    }

    /// Its sampled addresses, each with whether the function is inlined there.
    pub fn addresses(&self) -> BTreeMap<u64, bool> {
        let mut addresses = BTreeMap::new();
        for frame in self.frames() {
            addresses.entry(frame.offset).or_insert(frame.is_inlined);
        }
        addresses
    }

    /// The cost of each number that `instruction_at` gives to addresses. Those after the last have none.
    pub fn instruction_costs(&self, instruction_at: impl Fn(u64) -> Option<usize>) -> Vec<Cost> {
        self.costs(|frame| instruction_at(frame.offset))
    }

    /// The branches that were taken in the function, by their address.
    pub fn branches(&self) -> Vec<BranchCount> {
        let (profile, selection) = (self.view.profile, &self.view.query.selection);
        let mut counts: BTreeMap<(u64, SiteId), (u64, u64)> = BTreeMap::new();
        for branch in profile.branches.iter().filter(|it| usize::from(it.event) == self.tree.event) {
            let (site, thread) = (profile[branch.stack].site, &profile[branch.thread]);
            if let Some((to, is_mispredicted)) = branch.details.target
                && profile.frames_of(site).iter().any(|frame| Some(frame.function) == self.function)
                && selection.counts(&branch.details)
                && selection.shows_thread(thread.pid, thread.tid, Some(&thread.comm))
            {
                let (count, mispredicted) = counts.entry((profile[site].address, to)).or_default();
                *count += branch.weight.samples;
                *mispredicted += if is_mispredicted == Some(true) { branch.weight.samples } else { 0 };
            }
        }
        let count = |((from, to), (count, mispredicted))| BranchCount { from, to, count, mispredicted };
        counts.into_iter().map(count).collect()
    }
}
