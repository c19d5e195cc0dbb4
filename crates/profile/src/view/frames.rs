//! Turns each site into the frames that a query tells apart.

use super::keys::Key;
use crate::model::{FunctionId, Line, Profile, Site, SiteId};
use crate::numbering::IndexedNumbering;
use crate::query::Query;

const SEVERAL: u32 = u32::MAX;

/// What one node of a graph stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    /// The function.
    pub function: FunctionId,
    /// The line in it, with line granularity.
    pub line: Option<Line>,
}

/// A step of a stack, with no more detail than the query needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub function: FunctionId,
    /// The function whose row it adds to. With a key for lines that is the one that holds the instruction.
    pub row_function: FunctionId,
    pub line: Option<Line>,
    /// Only for the `addr` key.
    pub offset: u64,
    pub is_inlined: bool,
}

pub(super) struct Frames {
    pub all: Vec<Frame>,
    /// Parallel to [`Profile::frames`].
    of_site_frame: Vec<u32>,
    /// For each site, its frame if it has just one and is not detached. Most have, and this table is small.
    only_frame: Vec<u32>,
    /// For each frame, the index of its node in `nodes`, and whether it is inlined in the lowest bit.
    tagged_node: Vec<u32>,
    pub nodes: Vec<Node>,
    pub hidden: u32,
    /// For each frame, whether its Self belongs to the frame that it is inlined into.
    yields_self: Vec<bool>,
}

impl Frames {
    pub fn new(profile: &Profile, query: &Query) -> Self {
        let by_address = query.keys.contains(&Key::Address);
        let by_place = by_address || query.keys.iter().any(|key| key.needs_lines());
        let keeps_self = |function: FunctionId| query.keeps_self(&profile[function]);
        let has_lines = query.needs_lines();
        let answering: Option<Vec<_>> = (query.places_of.as_ref())
            .map(|name| profile.functions.iter().map(|function| function.answers_to(name)).collect());

        let functions = profile.functions.len();
        let plain =
            |function| Frame { function, row_function: function, line: None, offset: 0, is_inlined: false };
        // Where most frames are just a function, they get its number, and later passes read the functions in order.
        let are_plain = !has_lines && !by_place;
        let mut all = Vec::with_capacity(functions + functions / 8);
        all.extend((0..if are_plain { functions as u32 } else { 0 }).map(FunctionId).map(plain));
        let mut frames = IndexedNumbering::with_values(2 * functions, all, |function| 2 * function);
        let hidden = frames.number(2 * FunctionId::HIDDEN.index(), plain(FunctionId::HIDDEN));
        let mut of_site_frame = vec![hidden; profile.frames.len()];
        for (index, site) in profile.sites.iter().enumerate() {
            let site_frames = profile.frames_of(SiteId(index as u32));
            if let ([only], true) = (site_frames, are_plain) {
                of_site_frame[site.frames.start as usize] = only.function.0;
                continue;
            }
            let has_places =
                answering.as_ref().is_none_or(|all| site_frames.iter().any(|it| all[it.function.index()]));
            for (depth, frame) in site_frames.iter().enumerate() {
                of_site_frame[site.frames.start as usize + depth] = frames.number(
                    2 * frame.function.index() + depth.min(1),
                    Frame {
                        function: frame.function,
                        row_function: if by_place && !keeps_self(frame.function) {
                            site_frames[0].function
                        } else {
                            frame.function
                        },
                        line: frame.line.filter(|_| has_lines && has_places),
                        offset: if by_address && has_places { site.address } else { 0 },
                        is_inlined: depth > 0,
                    },
                );
            }
        }

        let only = |site: &Site| {
            if site.frames.len() == 1 && !site.is_detached {
                of_site_frame[site.frames.start as usize]
            } else {
                SEVERAL
            }
        };
        let only_frame = profile.sites.iter().map(only).collect();

        let mut nodes = IndexedNumbering::new(functions, functions);
        let node_of = |frame: &Frame| Node {
            function: match query.merges_junk && profile.is_junk(&profile[frame.function]) {
                true => FunctionId::JUNK,
                false => frame.function,
            },
            line: frame.line.filter(|_| query.by_line || query.graphs_by_line),
        };
        let tagged = frames.values.iter().map(|frame| {
            let node = node_of(frame);
            nodes.number(node.function.index(), node) << 1 | u32::from(frame.is_inlined)
        });
        let yields_self = |frame: &Frame| frame.is_inlined && !by_place && !keeps_self(frame.function);
        Self {
            tagged_node: tagged.collect(),
            yields_self: frames.values.iter().map(yields_self).collect(),
            all: frames.values,
            of_site_frame,
            only_frame,
            nodes: nodes.values,
            hidden,
        }
    }

    #[inline]
    pub fn is_plain(&self, site: SiteId) -> bool {
        self.only_frame[site.index()] != SEVERAL
    }

    #[inline]
    pub fn of_site(&self, profile: &Profile, site: SiteId) -> &[u32] {
        if self.is_plain(site) {
            return &self.only_frame[site.index()..=site.index()];
        }
        let range = &profile[site].frames;
        &self.of_site_frame[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn node_index(&self, frame: u32) -> u32 {
        self.tagged_node[frame as usize] >> 1
    }

    /// The function that graphs show for a frame.
    #[inline]
    pub fn shown_function(&self, frame: u32) -> FunctionId {
        self.nodes[self.node_index(frame) as usize].function
    }

    #[inline]
    pub fn yields_self(&self, frame: u32) -> bool {
        self.yields_self[frame as usize]
    }

    #[inline]
    pub fn is_inlined(&self, frame: u32) -> bool {
        self.tagged_node[frame as usize] & 1 != 0
    }
}
