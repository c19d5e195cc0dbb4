//! A flame graph in character cells, with the root at the top.

use std::ops::Range;

use perfread_profile::{Branch, CallTree, LeafSet, Node, Order, Threshold, View};

pub struct Frame {
    pub branch: Branch,
    parent: Option<usize>,
    pub depth: usize,
    children: Option<Range<usize>>,
}

/// A frame that is wide enough to be seen.
#[derive(Clone)]
pub struct Placed {
    pub frame: usize,
    pub columns: Range<u16>,
}

pub struct Flame {
    /// The frames that have been needed so far. The roots come first.
    pub frames: Vec<Frame>,
    roots: Range<usize>,
    /// The frame that fills the width.
    pub zoom: Option<usize>,
    pub selected: usize,
    /// The depth in the first line.
    pub top: usize,
    /// The last layout, by depth and then from the left.
    pub placed: Vec<Placed>,
}

impl Flame {
    pub fn new(view: &View, tree: &CallTree) -> Self {
        let roots = view.roots(tree, &tree.groups, Order::Caller, Threshold::NONE).0.into_iter();
        let frames: Vec<_> =
            roots.map(|branch| Frame { branch, parent: None, depth: 0, children: None }).collect();
        Self { roots: 0..frames.len(), frames, zoom: None, selected: 0, top: 0, placed: Vec::new() }
    }

    fn children(&mut self, parent: usize, view: &View, tree: &CallTree) -> Range<usize> {
        if let Some(children) = &self.frames[parent].children {
            return children.clone();
        }
        let (start, depth) = (self.frames.len(), self.frames[parent].depth + 1);
        let branches = view.open(tree, &LeafSet::default(), &self.frames[parent].branch, Threshold::NONE).0;
        self.frames.extend(branches.into_iter().map(|branch| Frame {
            branch,
            parent: Some(parent),
            depth,
            children: None,
        }));
        let end = self.frames.len();
        self.frames[parent].children.insert(start..end).clone()
    }

    /// Places the frames that fit in `width` and `height`, scrolling to the selected one.
    pub fn lay_out(&mut self, view: &View, tree: &CallTree, width: u16, height: usize) {
        let Some(selected) = self.frames.get(self.selected) else { return };
        self.top = self
            .top
            .min(selected.depth.saturating_sub(1))
            .max((selected.depth + height / 3 + 1).saturating_sub(height).min(selected.depth));
        let above = std::iter::successors(self.zoom.and_then(|zoom| self.frames[zoom].parent), |&frame| {
            self.frames[frame].parent
        });
        self.placed = above.map(|frame| Placed { frame, columns: 0..width }).collect();

        let tops = self.zoom.map_or(self.roots.clone(), |zoom| zoom..zoom + 1);
        let whole: f64 = self.frames[tops.clone()].iter().map(|frame| frame.branch.total.period as f64).sum();
        let scale = f64::from(width) / whole.max(1.0);
        let mut pending = vec![(tops, 0.0)];
        while let Some((siblings, mut left)) = pending.pop() {
            for frame in siblings {
                let size = self.frames[frame].branch.total.period as f64 * scale;
                let columns = f64::round(left) as u16..f64::round(left + size) as u16;
                if size < 1.0 || self.frames[frame].depth >= self.top + height {
                    break;
                }
                self.placed.push(Placed { frame, columns });
                pending.push((self.children(frame, view, tree), left));
                left += size;
            }
        }
        self.placed.sort_by_key(|placed| (self.frames[placed.frame].depth, placed.columns.start));
    }

    pub fn up(&mut self) {
        self.selected =
            self.frames.get(self.selected).and_then(|frame| frame.parent).unwrap_or(self.selected);
    }

    /// Selects the heaviest callee that can be seen.
    pub fn down(&mut self) {
        let below = self.placed.iter().find(|placed| self.frames[placed.frame].parent == Some(self.selected));
        self.selected = below.map_or(self.selected, |placed| placed.frame);
    }

    pub fn sideways(&mut self, step: isize) {
        let at = self.placed.iter().position(|placed| placed.frame == self.selected);
        let beside = at.and_then(|at| self.placed.get(at.checked_add_signed(step)?));
        if let Some(beside) =
            beside.filter(|it| self.frames[it.frame].depth == self.frames[self.selected].depth)
        {
            self.selected = beside.frame;
        }
    }

    pub fn at(&self, column: u16, line: usize) -> Option<usize> {
        let covers = |placed: &&Placed| {
            self.frames[placed.frame].depth == self.top + line && placed.columns.contains(&column)
        };
        self.placed.iter().find(covers).map(|placed| placed.frame)
    }

    /// Selects the end of `path`, zooming in as far as it takes to see it.
    pub fn reveal(&mut self, view: &View, tree: &CallTree, path: &[Node]) {
        const SMALLEST_PART: u64 = 20;
        let (mut siblings, mut way) = (self.roots.clone(), Vec::new());
        for node in path {
            let Some(frame) = siblings.find(|&frame| self.frames[frame].branch.node == *node) else { break };
            way.push(frame);
            siblings = self.children(frame, view, tree);
        }
        let Some(&last) = way.last() else { return };
        let shows = |whole: u64| self.frames[last].branch.total.period >= whole / SMALLEST_PART;
        let zoom = way.iter().copied().find(|&frame| shows(self.frames[frame].branch.total.period));
        (self.zoom, self.selected) = (zoom.filter(|_| !shows(tree.shown().period)), last);
    }
}
