//! Machine code to chains of source positions, from whichever tables a binary has.

use std::ops::Range;

use object::Object;
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::binary::Binary;
use crate::dwarf::Position;
use crate::elf::{addresses_of, is_code};
use crate::spans::joined;
use crate::symbols::Symbol;

/// How many ranges are looked up together: enough to keep all threads busy, and few enough to need little memory.
const BATCH: usize = 1 << 15;

/// A place in a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFrame<'s> {
    /// The function's linkage name.
    pub function: Option<&'s str>,
    /// Whether that is instead its name in the source, which has no mangling or suffixes.
    pub is_source_name: bool,
    /// Where the function is defined.
    pub declaration: Option<Position<'s>>,
    /// The line of the code, or of the call that the frame before this one was inlined at.
    pub position: Option<Position<'s>>,
    /// The compiler's number for one of several blocks on the line.
    pub discriminator: u32,
}

/// The innermost inlined function first, and last the function that holds the code.
pub type Chain<'s> = Vec<SourceFrame<'s>>;

/// What a piece of code was compiled from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance<'s> {
    /// The compiler's own name for the piece, if it gave one.
    pub label: Option<&'s str>,
    /// None if nothing is known, and several if the tables allow each.
    pub chains: SmallVec<Chain<'s>, 1>,
}

impl<'s> From<Chain<'s>> for Provenance<'s> {
    fn from(chain: Chain<'s>) -> Self {
        Self { label: None, chains: Some(chain).filter(|chain| !chain.is_empty()).into_iter().collect() }
    }
}

/// Tables that say where code came from.
pub(crate) trait PositionSource<'s>: Sync {
    /// At least every address inside the sorted, disjoint `spans` at which the provenance changes, in any order.
    fn boundaries(&self, spans: &[Range<u64>]) -> Vec<u64>;

    /// One answer for each of the sorted `addresses`.
    fn provenances(&self, addresses: &[u64]) -> Vec<Provenance<'s>>;
}

/// Code with one symbol and one provenance.
#[derive(Clone, Debug)]
pub struct SourceRange<'s> {
    /// The code.
    pub addresses: Range<u64>,
    /// The name and the start of the symbol that covers it.
    pub symbol: Option<(&'s str, u64)>,
    /// What it was compiled from.
    pub provenance: Provenance<'s>,
}

impl SourceRange<'_> {
    /// Whether there is a symbol or a position.
    fn is_known(&self) -> bool {
        self.symbol.is_some() || self.provenance != Provenance::default()
    }
}

impl<'s> Binary<'s> {
    /// The first that knows an address answers for it.
    fn position_sources(&self) -> impl Iterator<Item = &dyn PositionSource<'s>> {
        [
            self.mlton().map(|mlton| mlton as &dyn PositionSource<'s>),
            self.dwarf().map(|dwarf| dwarf as &dyn PositionSource<'s>),
        ]
        .into_iter()
        .flatten()
    }

    /// Whether any table gives source positions.
    pub fn has_positions(&self) -> bool {
        self.position_sources().next().is_some()
    }

    /// The addresses of the sections that hold instructions, in order.
    pub fn code_spans(&self) -> Vec<Range<u64>> {
        let sections = self.files.any().into_iter().flat_map(|elf| elf.file.sections()).filter(is_code);
        joined(sections.map(|it| addresses_of(&it)).collect())
    }

    /// Every symbol that covers code, PLT stubs included, in the order of addresses.
    pub fn code_symbols(&self) -> Vec<Symbol<'s>> {
        let mut starts = self.symbol_boundaries();
        starts.par_sort_unstable();
        starts.dedup();
        let starting_at = |start| self.covering_symbol(start).filter(|it| it.addresses.start == start);
        starts.into_par_iter().filter_map(starting_at).collect()
    }

    fn symbol_boundaries(&self) -> Vec<u64> {
        self.symbol_table().boundaries().chain(self.plt.iter().flat_map(|plt| plt.boundaries())).collect()
    }

    /// Unlike a return address, the byte before a signal trampoline is no part of it.
    fn covering_symbol(&self, address: u64) -> Option<Symbol<'s>> {
        let symbol = self.symbol_at(address)?;
        if symbol.addresses.start <= address { Some(symbol) } else { self.symbol_table().symbol_at(address) }
    }

    /// A range of one byte for each of the sorted `addresses`.
    pub fn sources_at(&self, addresses: &[u64]) -> Vec<SourceRange<'s>> {
        let find_provenances = || {
            let answers = self.position_sources().map(|source| source.provenances(addresses));
            let merged = answers.reduce(|mut first, second| {
                let pairs =
                    first.iter_mut().zip(second).filter(|(first, _)| **first == Provenance::default());
                pairs.for_each(|(first, second)| *first = second);
                first
            });
            merged.unwrap_or_else(|| vec![Provenance::default(); addresses.len()])
        };
        let find_symbols = || {
            let symbol_at = |last: &mut Option<Symbol<'s>>, &address: &u64| {
                if last.as_ref().is_none_or(|it| !(it.addresses.start..it.same_until).contains(&address)) {
                    *last = self.covering_symbol(address);
                }
                last.as_ref().map(|symbol| (symbol.names[0].text, symbol.addresses.start))
            };
            addresses.par_iter().map_init(|| None, symbol_at).collect::<Vec<_>>()
        };
        // Threads that wait for a table to be read could not help to read it.
        let _ = rayon::join(|| self.has_positions(), || self.symbol_table());
        let (provenances, symbols) = rayon::join(find_provenances, find_symbols);
        let ranges =
            addresses.iter().zip(symbols).zip(provenances).map(|((&start, symbol), mut provenance)| {
                // Assemblers and OCaml give lines, but describe no functions.
                for outermost in provenance.chains.iter_mut().filter_map(|chain| chain.last_mut()) {
                    outermost.function = outermost.function.or(symbol.map(|(name, _)| name));
                }
                SourceRange { addresses: start..start.saturating_add(1), symbol, provenance }
            });
        ranges.collect()
    }

    /// The longest ranges inside `spans` of which anything is known, in the order of addresses, a batch at a time.
    pub fn source_ranges(&self, spans: Vec<Range<u64>>) -> impl Iterator<Item = Vec<SourceRange<'s>>> {
        let spans = joined(spans);
        let mut cuts = self.symbol_boundaries();
        cuts.extend(self.position_sources().flat_map(|source| source.boundaries(&spans)));
        cuts.extend(spans.iter().flat_map(|span| [span.start, span.end]));
        cuts.par_sort_unstable();
        cuts.dedup();
        let is_wanted = move |piece: &Range<u64>| {
            let next = spans.partition_point(|span| span.end <= piece.start);
            spans.get(next).is_some_and(|span| span.start <= piece.start)
        };
        let mut pieces =
            (1..cuts.len()).map(move |end| cuts[end - 1]..cuts[end]).filter(is_wanted).peekable();
        let mut unfinished = None;
        std::iter::from_fn(move || {
            pieces.peek()?;
            let (starts, ends): (Vec<_>, Vec<_>) =
                pieces.by_ref().take(BATCH).map(|it| (it.start, it.end)).unzip();
            let mut ranges: Vec<SourceRange> = unfinished.take().into_iter().collect();
            for (mut range, end) in
                self.sources_at(&starts).into_iter().zip(ends).filter(|it| it.0.is_known())
            {
                range.addresses.end = end;
                match ranges.last_mut() {
                    Some(last)
                        if last.addresses.end == range.addresses.start
                            && (last.symbol, &last.provenance) == (range.symbol, &range.provenance) =>
                    {
                        last.addresses.end = end
                    }
                    _ => ranges.push(range),
                }
            }
            unfinished = ranges.pop_if(|_| pieces.peek().is_some());
            Some(ranges)
        })
    }
}
