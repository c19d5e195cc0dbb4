//! The call graph under a row, in perf's four modes.

use std::cmp::Reverse;

use perfread_profile::{GraphNode, Key, Row, Threshold, View, Weight};

use super::Layout;
use crate::text::{node_label, printable, push as push_text, push_percent, push_spaces, with_heat};

const MARGIN: usize = 12;
const LEVEL: &str = "|          ";
const BLANK_LEVEL: &str = "           ";

/// The shape of a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphMode {
    /// A tree with shares of the event.
    #[default]
    Graph,
    /// A tree with shares of the parent.
    Fractal,
    /// Each chain as a block.
    Flat,
    /// Each chain as a line.
    Folded,
}

/// The number on a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum GraphValue {
    #[default]
    Percent,
    Period,
    Count,
}

/// How graphs look.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct GraphStyle {
    pub mode: GraphMode,
    pub value: GraphValue,
    /// The most branches under one node, or chains under one row.
    pub limit: Option<usize>,
}

struct Printer<'a> {
    out: &'a mut String,
    view: &'a View<'a>,
    layout: &'a Layout,
    nodes: &'a [GraphNode],
    /// For each node, the first one after its subtree.
    ends: Vec<usize>,
}

/// Some siblings, of which those from `next` on are yet to be printed.
struct Siblings {
    next: usize,
    end: usize,
    left: usize,
    /// What their percentages divide by.
    whole: Weight,
    /// In a fractal graph, what is not printed.
    rest: Weight,
    /// The length of the line's start before their level.
    indent: usize,
}

pub(super) fn push(out: &mut String, view: &View, layout: &Layout, row: &Row, event: Weight) {
    let nodes = &row.graph[..];
    if nodes.is_empty() {
        return;
    }
    let mut ends = vec![nodes.len(); nodes.len()];
    let mut open: Vec<usize> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        open.drain(node.depth as usize..).for_each(|closed| ends[closed] = index);
        open.push(index);
    }
    let mut printer = Printer { out, view, layout, nodes, ends };
    match layout.graph.mode {
        GraphMode::Graph | GraphMode::Fractal => printer.tree(row.total, event),
        GraphMode::Flat | GraphMode::Folded => printer.chains(event),
    }
}

impl Printer<'_> {
    fn label(&mut self, index: usize) {
        let GraphNode { node, is_inlined, needs_module, .. } = self.nodes[index];
        let label = node_label(self.view.profile, node, needs_module);
        match self.layout.graph.mode {
            GraphMode::Folded => {
                let separator = self.layout.separator.as_deref().filter(|it| !it.is_empty()).unwrap_or(";");
                self.out.push_str(
                    &printable(&label).replace(separator, if separator == ";" { ":" } else { "." }),
                );
            }
            _ => self.out.push_str(&printable(&label)),
        }
        if is_inlined {
            self.out.push_str(" (inlined)");
        }
    }

    fn value(&mut self, weight: Weight, whole: Weight) {
        let percent = weight.percent_of(whole);
        match self.layout.graph.value {
            GraphValue::Percent => {
                with_heat(self.out, self.layout.colour, percent, |out| push_percent(out, percent, 0))
            }
            GraphValue::Period => push_text(self.out, format_args!("{}", weight.period)),
            GraphValue::Count => push_text(self.out, format_args!("{}", weight.samples)),
        }
    }

    /// The last node of the run that starts at `first`: no chain ends in it or leaves it.
    fn run_end(&self, first: usize) -> usize {
        let continues =
            |&next: &usize| next < self.ends[next - 1] && self.nodes[next].total == self.nodes[first].total;
        (first + 1..).take_while(continues).last().unwrap_or(first)
    }

    fn siblings(&self, first: usize, end: usize, parent: Weight, event: Weight, indent: usize) -> Siblings {
        let is_fractal = self.layout.graph.mode == GraphMode::Fractal;
        let (whole, rest) = if is_fractal { (parent, parent) } else { (event, Weight::default()) };
        Siblings {
            next: first,
            end,
            left: self.layout.graph.limit.unwrap_or(usize::MAX),
            whole,
            rest,
            indent,
        }
    }

    fn tree(&mut self, row: Weight, event: Weight) {
        let start = self.out.len();
        let mut prefix = " ".repeat(MARGIN);
        let mut first = 0;
        if self.ends[0] == self.nodes.len() && self.nodes[0].total.period == row.period {
            // perf leaves out the trunk's first frame when the symbol is the first key.
            let skipped = usize::from(self.view.query.keys.first() == Some(&Key::Symbol));
            first = self.run_end(0) + 1;
            for index in skipped..first {
                self.out.push_str(&prefix);
                if index == skipped {
                    self.out.extend(["|\n", &prefix, "---"]);
                    prefix.push_str("   ");
                }
                self.label(index);
                self.out.push('\n');
            }
        }

        let mut open = vec![self.siblings(first, self.nodes.len(), row, event, prefix.len())];
        while let Some(siblings) = open.last_mut() {
            prefix.truncate(siblings.indent);
            let (first, whole) = (siblings.next, siblings.whole);
            if first == siblings.end || siblings.left == 0 {
                let rest = siblings.rest;
                open.pop();
                if rest.period > 0 && rest != whole {
                    self.out.extend([prefix.as_str(), " --"]);
                    self.value(rest, whole);
                    self.out.push_str("--[...]\n");
                }
                continue;
            }
            let weight = self.nodes[first].total;
            (siblings.next, siblings.left) = (self.ends[first], siblings.left - 1);
            if siblings.rest.period > 0 {
                siblings.rest = siblings.rest - weight;
            }
            let is_last = siblings.next == siblings.end && siblings.rest.period == 0;
            self.out.extend([prefix.as_str(), "|\n", &prefix, if is_last { " --" } else { "|--" }]);
            self.value(weight, whole);
            self.out.push_str("--");
            prefix.push_str(if is_last { BLANK_LEVEL } else { LEVEL });
            let last = self.run_end(first);
            for index in first..=last {
                self.out.push_str(if index == first { "" } else { &prefix });
                self.label(index);
                self.out.push('\n');
            }
            open.push(self.siblings(
                last + 1,
                self.ends[last],
                weight - self.nodes[last].ending,
                event,
                prefix.len(),
            ));
        }
        if self.out.len() > start {
            self.out.push('\n');
        }
    }

    fn chains(&mut self, event: Weight) {
        let percent = self.layout.table.graphs.map_or(0.0, |graphs| graphs.threshold);
        let Threshold::Period(least) = Threshold::percent_of(event, percent) else { return };
        let mut parents = Vec::with_capacity(self.nodes.len());
        let mut open: Vec<usize> = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            open.truncate(node.depth as usize);
            parents.push(open.last().copied());
            open.push(index);
        }
        let is_shown =
            |&index: &usize| self.nodes[index].ending.samples > 0 && self.nodes[index].ending.period >= least;
        let mut lasts: Vec<_> = (0..self.nodes.len()).filter(is_shown).collect();
        lasts.sort_by_key(|&index| Reverse(self.nodes[index].ending.period));

        let is_folded = self.layout.graph.mode == GraphMode::Folded;
        let separator = self.layout.separator.as_deref().unwrap_or(";");
        for last in lasts.into_iter().take(self.layout.graph.limit.unwrap_or(usize::MAX)) {
            push_spaces(self.out, if is_folded { 0 } else { 11 });
            // In perf, a flat chain also counts the chains that go on from its end.
            self.value(if is_folded { self.nodes[last].ending } else { self.nodes[last].total }, event);
            let chain: Vec<_> = std::iter::successors(Some(last), |&index| parents[index]).collect();
            for (position, index) in chain.into_iter().rev().enumerate() {
                self.out.push_str(match (is_folded, position) {
                    (true, 0) => " ",
                    (true, _) => separator,
                    (false, _) => "\n                ",
                });
                self.label(index);
            }
            self.out.push_str(if is_folded { "\n" } else { "\n\n" });
        }
    }
}
