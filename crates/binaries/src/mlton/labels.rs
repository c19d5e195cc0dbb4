//! Up to release 20210117 a table pairs `MLtonProfile<N>` labels in the code with sequences.

use foldhash::HashMap;

use super::image::{CodeLabel, Image, POINTER_SIZE};
use super::tables::Tables;
use super::{MOST_ALTERNATIVES, Sequences, Span};
use crate::Storage;

/// A pointer, an index and padding.
const ENTRY_SIZE: u64 = 16;
const PREFIX: &[u8] = b"MLtonProfile";
const LONGEST_NAME: usize = PREFIX.len() + 20;

/// A span for each address with a label, up to the next. The last marks the end of the code, and has one byte.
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
        spans.push(Span { addresses: start..start.saturating_add(1), sequences });
    }
    spans
}

/// The names at each address. The table does not tell which of them has which sequence.
pub(super) fn names<'s>(image: &Image<'_, 's>, storage: &'s Storage) -> HashMap<u64, &'s str> {
    let names = |aliases: &[CodeLabel<'s>]| {
        let is_wanted = |name: &&[u8]| name.starts_with(PREFIX) && name.len() <= LONGEST_NAME;
        let names: Vec<_> = aliases.iter().map(|label| label.name).filter(is_wanted).collect();
        let text = match names[..] {
            [] => return None,
            [only] => only,
            _ => storage.keep(names.join(&b" | "[..])),
        };
        Some((aliases[0].addresses.start, storage.text(text)))
    };
    image.labels.chunk_by(|a, b| a.addresses.start == b.addresses.start).filter_map(names).collect()
}
