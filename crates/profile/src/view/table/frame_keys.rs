//! What the frames of a view contribute to the values of rows.

use super::Place;
use super::sweep::Tally;
use crate::model::{FunctionId, FunctionKind, Level};
use crate::numbering::IndexedNumbering;
use crate::view::View;
use crate::view::call_tree::CallTree;
use crate::view::keys::KeyValues;

const NO_ROW: u32 = u32::MAX;

/// What a row learns from having Self in a frame.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// Whether the row's function is not inlined there.
    pub has_row_of_host: bool,
    pub is_in_kernel: bool,
}

pub(in crate::view) struct FrameKeys {
    /// For each frame, an index into `values`; beyond them if it adds to no row.
    pub(super) of_frame: Vec<u32>,
    pub(super) traits: Vec<Traits>,
    pub(super) values: Vec<KeyValues>,
}

impl FrameKeys {
    /// A row's value for one of the query's keys. Either its group or its frames give 0.
    #[inline]
    pub(super) fn value(&self, tree: &CallTree, row: Place, column: usize) -> u64 {
        self.values[row.frame_key as usize][column] | tree.groups[row.group as usize].values[column]
    }

    /// The same for all keys.
    #[inline]
    pub(super) fn values_of(&self, tree: &CallTree, row: Place) -> KeyValues {
        let mut values = self.values[row.frame_key as usize].clone();
        values.iter_mut().zip(&tree.groups[row.group as usize].values).for_each(|(value, its)| *value |= its);
        values
    }

    /// Takes the cache misses for many rows and their values at once.
    #[inline]
    pub(super) fn prefetch<'t>(&self, rows: impl Iterator<Item = &'t Tally>) {
        let last_value = |row: &Tally| self.values[row.place.frame_key as usize].last().copied().unwrap_or(0);
        std::hint::black_box(rows.map(|row| last_value(row) ^ row.own.period ^ row.kernel_period).max());
    }
}

impl View<'_> {
    pub(in crate::view) fn frame_keys(&self) -> &FrameKeys {
        self.frame_keys.get_or_init(|| self.find_frame_keys())
    }

    fn find_frame_keys(&self) -> FrameKeys {
        let Self { profile, query, frames, .. } = self;
        let shows_markers = query.keys.iter().any(|key| key.is_of_functions());
        let has_function = query.keys.iter().any(|key| key.is_of_functions() && key.is_of_frames());
        let accepts_module: Vec<_> =
            profile.modules.iter().map(|module| query.rows.accepts_module(module)).collect();
        let mut keys = IndexedNumbering::new(profile.functions.len(), frames.all.len());
        let (of_frame, traits) = (frames.all.iter().zip(0..))
            .map(|(frame, index)| {
                let function = &profile[frame.row_function];
                let traits = Traits {
                    has_row_of_host: !frame.is_inlined || frame.function != frame.row_function,
                    is_in_kernel: profile[function.module].level == Level::Kernel,
                };
                let is_cut = function.kind == FunctionKind::Marker && frame.function != FunctionId::HIDDEN;
                if (is_cut && !shows_markers)
                    || !accepts_module[function.module.index()]
                    || !query.rows.accepts_function(function)
                {
                    return (NO_ROW, traits);
                }
                let mut values = KeyValues::new();
                for &key in &query.keys {
                    values.push(self.lookup.of_frame(key, profile, query, frame, frames.node_index(index)));
                }
                (
                    keys.number(if has_function { frame.row_function.index() } else { usize::MAX }, values),
                    traits,
                )
            })
            .unzip();
        FrameKeys { of_frame, traits, values: keys.values }
    }
}
