//! Source positions in a program that MLton built with `-profile time`. It has no DWARF, but tables of its own.
//!
//! A *sequence* is MLton's word for an inline stack.

mod blocks;
mod chains;
mod flow;
mod image;
mod labels;
mod tables;

use std::ops::Range;

use foldhash::HashMap;
use object::{Architecture, Object};
use smallvec::SmallVec;

use crate::{Binary, Position, Storage};
use image::Image;
use tables::Tables;

/// Code that more sequences can reach counts as having none.
const MOST_ALTERNATIVES: usize = 32;
/// A name lists this many functions that code may belong to.
const ALTERNATIVES_SHOWN: usize = 6;

/// Sequences of one binary, in order and each once.
pub type Sequences = SmallVec<u32, 2>;

/// A function of a Standard ML program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SmlFunction<'s> {
    /// With the structures and functions around it, as in `List.foldl.loop`.
    pub name: &'s str,
    /// Where it is defined. `<main>` and the like have none.
    pub position: Option<Position<'s>>,
}

/// Code that has the same source positions throughout.
#[derive(Clone, Debug)]
pub struct Span {
    addresses: Range<u64>,
    /// More than one where that depends on the path taken to it.
    pub sequences: Sequences,
}

/// What MLton's tables say about a binary's code.
pub struct Mlton<'s> {
    storage: &'s Storage,
    tables: Tables<'s>,
    spans: Vec<Span>,
    /// The `MLtonProfile<N>` labels, by address.
    labels: HashMap<u64, &'s str>,
}

impl<'s> Mlton<'s> {
    pub(crate) fn read(binary: &Binary<'s>) -> Option<Self> {
        let (symbols, code) = (binary.files.symbols.as_ref()?, binary.files.code.as_ref()?);
        if !binary.is_mlton() || code.file.architecture() != Architecture::X86_64 {
            return None;
        }
        let image = Image::new(binary, symbols, code);
        let tables = Tables::read(&image, code.storage)?;
        let mut spans = labels::spans(&image, &tables);
        if spans.is_empty() {
            spans = flow::spans(&image, &tables);
        }
        (!spans.is_empty()).then(|| Self {
            storage: code.storage,
            tables,
            spans,
            labels: labels::names(&image, code.storage),
        })
    }

    /// The span that holds `address`.
    pub fn span_at(&self, address: u64) -> Option<&Span> {
        let below = &self.spans[..self.spans.partition_point(|span| span.addresses.start <= address)];
        below.last().filter(|span| address < span.addresses.end)
    }

    /// The code that is, or may be, part of a function that `is_wanted`, with what is inlined into it.
    pub fn code_of(&self, is_wanted: impl Fn(&SmlFunction) -> bool) -> Vec<Range<u64>> {
        let has_wanted = |span: &&Span| self.alternatives(span).iter().flatten().any(&is_wanted);
        self.spans.iter().filter(has_wanted).map(|span| span.addresses.clone()).collect()
    }

    /// The inline stacks that a span can have, each outermost first; none if any is damaged.
    fn alternatives(&self, span: &Span) -> Vec<Vec<SmlFunction<'s>>> {
        let stacks = span.sequences.iter().map(|&sequence| self.tables.functions(sequence));
        stacks.collect::<Option<_>>().unwrap_or_default()
    }

    /// One stack for a span; empty if it is unknown. Where the alternatives differ, one frame names them all.
    pub fn stack(&self, span: &Span) -> Vec<SmlFunction<'s>> {
        let mut stacks = self.alternatives(span);
        if stacks.iter().all(|stack| stack[0].name == "<unknown>") {
            return Vec::new();
        }
        if stacks.len() == 1 {
            return stacks.remove(0);
        }
        let (outer, differing, inner) = split_alternatives(&stacks);
        let either = match differing[..] {
            [only] => only,
            _ => SmlFunction { name: self.storage.keep_text(either_name(&differing)), position: None },
        };
        [outer, &[either], inner].concat()
    }
}

/// The frames that all stacks start with, the innermost of what each has next, and the frames that all end with.
fn split_alternatives<T: Copy + Ord>(stacks: &[Vec<T>]) -> (&[T], Vec<T>, &[T]) {
    let first = &stacks[0];
    let spare = stacks.iter().map(Vec::len).min().unwrap_or(1) - 1;
    let from_end = |stack: &[T], depth: usize| stack[stack.len() - 1 - depth];
    let inner =
        (0..spare).take_while(|&at| stacks.iter().all(|it| from_end(it, at) == from_end(first, at))).count();
    let outer = (0..spare - inner).take_while(|&at| stacks.iter().all(|it| it[at] == first[at])).count();
    let mut differing: Vec<_> = stacks.iter().map(|stack| from_end(stack, inner)).collect();
    differing.sort_unstable();
    differing.dedup();
    (&first[..outer], differing, &first[first.len() - inner..])
}

fn either_name(functions: &[SmlFunction]) -> String {
    let spell = |function: &SmlFunction| match function.position {
        Some(Position { path, line }) => {
            format!("{} [{}:{line}]", function.name, path.rsplit('/').next().unwrap_or(path))
        }
        None => function.name.to_owned(),
    };
    let (shown, others) = functions.split_at(functions.len().min(ALTERNATIVES_SHOWN));
    let more = (!others.is_empty()).then(|| format!("{} more", others.len()));
    shown.iter().map(spell).chain(more).collect::<Vec<_>>().join(" | ")
}

#[cfg(test)]
mod tests {
    use super::split_alternatives;

    #[test]
    fn alternatives_keep_the_frames_that_they_share() {
        for (stacks, expected) in [
            ("abx aby", "ab/xy/"),
            ("ab abc", "a/bc/"),
            ("axf ayf", "a/xy/f"),
            ("af axf", "/ax/f"),
            ("x y x", "/xy/"),
            ("f af", "/f/"),
        ] {
            let stacks: Vec<Vec<char>> = stacks.split(' ').map(|it| it.chars().collect()).collect();
            let (outer, differing, inner) = split_alternatives(&stacks);
            assert_eq!([outer, &differing, inner].map(String::from_iter).join("/"), expected);
        }
    }
}
