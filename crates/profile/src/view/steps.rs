//! A call tree node by node, for formats that keep every sample's stack.

use super::View;
use super::call_tree::CallTree;
use crate::model::{FunctionId, Line};
use crate::prefix_tree::PrefixTree;

/// The last frame of a transformed stack.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The step before it, which has a smaller number.
    pub caller: Option<u32>,
    /// Equal for steps that agree in all the fields below, in every tree of a view. Small enough for an index.
    pub frame: u32,
    /// The function.
    pub function: FunctionId,
    /// The line in it, if the query needs lines.
    pub line: Option<Line>,
    /// The address in the binary, if the query has the `addr` key.
    pub address: u64,
    /// Whether it is inlined into the step before it.
    pub is_inlined: bool,
}

impl View<'_> {
    /// The steps of a tree, by their number. Some numbers stand for none.
    pub fn steps(&self, tree: &CallTree) -> impl Iterator<Item = Option<Step>> {
        (0..tree.nodes.len() as u32 - 1).map(|index| {
            let node = tree.nodes[index as usize];
            let frame =
                self.frames.all.get(node.frame as usize).filter(|_| node.parent != PrefixTree::ROOT)?;
            Some(Step {
                caller: tree.caller(index),
                frame: node.frame,
                function: self.frames.shown_function(node.frame),
                line: frame.line,
                address: frame.offset,
                is_inlined: frame.is_inlined,
            })
        })
    }
}
