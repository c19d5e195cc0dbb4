//! Up to release 20210117 a table pairs `MLtonProfile<N>` labels in the code with sequences.

use super::image::{Image, POINTER_SIZE};
use super::tables::Tables;
use super::{MOST_ALTERNATIVES, Sequences, Span};

/// A pointer, an index and padding.
const ENTRY_SIZE: u64 = 16;
const PREFIX: &[u8] = b"MLtonProfile";

/// A span for each address with a label, up to the next. As in MLton's runtime, the last has no code.
pub(super) fn spans(image: &Image, tables: &Tables) -> Vec<Span> {
    let entries =
        ["sourceLabels", "profileLabelInfos"].into_iter().flat_map(|it| image.elements(it, ENTRY_SIZE));
    let read = |entry| {
        let sequence = image.number(entry + POINTER_SIZE).and_then(|index| tables.sequence_id(index));
        Some((image.pointer(entry)?, sequence))
    };
    let mut entries: Vec<_> = entries.filter_map(read).collect();
    entries.sort_unstable();
    entries.dedup();
    let mut spans: Vec<Span> = Vec::new();
    for together in entries.chunk_by(|a, b| a.0 == b.0) {
        let start = together[0].0;
        if let Some(last) = spans.last_mut() {
            last.addresses.end = start;
        }
        let sequences: Option<Sequences> = together.iter().map(|entry| entry.1).collect();
        let sequences = sequences.filter(|all| all.len() <= MOST_ALTERNATIVES).unwrap_or_default();
        spans.push(Span { addresses: start..start, sequences });
    }
    spans
}

/// The labels' addresses, in order, and their names.
pub(super) fn names<'s>(image: &Image<'_, 's>) -> Vec<(u64, &'s [u8])> {
    let labels = image.labels.iter().filter(|label| label.name.starts_with(PREFIX));
    labels.map(|label| (label.addresses.start, label.name)).collect()
}
