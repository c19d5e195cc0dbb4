//! Since 2021 a program stores the index of its current sequence in a field of `gcState` whenever that changes.
//! Carrying each index along the jumps to the next store tells which are in force at an instruction.

use foldhash::HashMap;

use super::blocks::{Block, Code};
use super::image::Image;
use super::tables::Tables;
use super::{MOST_ALTERNATIVES, Sequences, Span};

/// Stands for an index that could not be read, or for too many.
const UNKNOWN: u32 = u32::MAX;
/// `<unknown>` and `<gc>`, which no code stores.
const RESERVED_SEQUENCES: u32 = 2;

pub(super) fn spans(image: &Image, tables: &Tables) -> Vec<Span> {
    let code = Code::decode(image);
    let Some(field) = sequence_field(&code, tables) else { return Vec::new() };
    let stored = |block: &Block| {
        let store = block.store.filter(|store| store.address == field)?;
        Some(store.constant.and_then(|index| tables.sequence_id(index)).unwrap_or(UNKNOWN))
    };
    let next = |index: usize| {
        let (block, next) = (&code.blocks[index], code.blocks.get(index + 1)?);
        (block.falls_through && next.addresses.start == block.addresses.end).then_some(index + 1)
    };

    // A function's first instructions are its own, although the field still has the caller's index.
    let mut arrivals: Vec<(usize, u32)> = Vec::new();
    for entry in (0..code.blocks.len()).filter(|&index| code.blocks[index].starts_function) {
        let inside = |&index: &usize| next(index).filter(|&next| !code.blocks[next].starts_function);
        let first = std::iter::successors(Some(entry), inside).find_map(|index| stored(&code.blocks[index]));
        arrivals.extend(first.map(|sequence| (entry, sequence)));
    }
    // Likewise after a return, where the frame tells the caller's.
    for &address in &code.continuations {
        let frame = address.checked_sub(4).and_then(|before| image.number(before));
        let sequence = frame.and_then(|frame| tables.sequence_of_frame(frame));
        arrivals.extend(code.block_at(address).zip(sequence));
    }
    let inside = |index: &usize| !code.blocks[*index].starts_function;
    for (index, block) in code.blocks.iter().enumerate() {
        arrivals.extend(next(index).filter(inside).zip(stored(block)));
    }

    let mut in_force = vec![Sequences::new(); code.blocks.len()];
    while let Some((index, sequence)) = arrivals.pop() {
        let (block, known) = (&code.blocks[index], &mut in_force[index]);
        let sequence =
            if known.len() < MOST_ALTERNATIVES || known.contains(&sequence) { sequence } else { UNKNOWN };
        let Err(position) = known.binary_search(&sequence) else { continue };
        known.insert(position, sequence);
        let jumps = block.targets.iter().filter_map(|&target| code.block_at(target));
        let onward = jumps.chain(next(index).filter(|_| stored(block).is_none()));
        arrivals.extend(onward.filter(inside).map(|index| (index, sequence)));
    }

    let mut spans: Vec<Span> = Vec::new();
    for (Block { addresses, .. }, sequences) in code.blocks.into_iter().zip(in_force) {
        match spans.last_mut() {
            _ if sequences.is_empty() || sequences.contains(&UNKNOWN) => {}
            Some(last) if last.addresses.end == addresses.start && last.sequences == sequences => {
                last.addresses.end = addresses.end;
            }
            _ => spans.push(Span { addresses, sequences }),
        }
    }
    spans
}

/// The field's offset differs between releases. No other is given so many constants that could be indexes.
fn sequence_field(code: &Code, tables: &Tables) -> Option<u64> {
    let is_index = |index| index >= RESERVED_SEQUENCES && tables.sequence_id(index).is_some();
    let mut counts: HashMap<u64, usize> = HashMap::default();
    for store in code.blocks.iter().filter_map(|block| block.store) {
        if store.constant.is_some_and(is_index) {
            *counts.entry(store.address).or_default() += 1;
        }
    }
    counts.into_iter().max_by_key(|&(address, count)| (count, address)).map(|(address, _)| address)
}
