//! Counts by address to counts by function, inlined call and line, with the meaning that llvm-profgen gives them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashMap;
use perfread_binaries::{Binary, Position, SourceFrame, SourceRange, Storage};
use perfread_output::llvm_sample::{Body, Location};

use super::discriminators::Encoding;
use super::inputs::{Counts, add};
use super::names::{Names, is_part};

pub const REBUILD: &str = "build it with clang -g -fdebug-info-for-profiling";
/// The percentage of counts that may lack a place without a warning, as start-up code and PLT stubs do.
const TOLERATED_LOSS: f64 = 5.0;

/// How often the code from each address to the next one ran.
struct Steps(Vec<(u64, u64)>);

impl Steps {
    fn new(runs: impl Iterator<Item = (Range<u64>, u64)>) -> Self {
        let mut changes: Vec<_> = runs
            .flat_map(|(run, count)| [(run.start, i128::from(count)), (run.end, -i128::from(count))])
            .collect();
        changes.sort_unstable();
        let mut level = 0;
        let step = |at_once: &[(u64, i128)]| {
            level += at_once.iter().map(|(_, change)| change).sum::<i128>();
            (at_once[0].0, u64::try_from(level).unwrap_or(u64::MAX))
        };
        Self(changes.chunk_by(|a, b| a.0 == b.0).map(step).collect())
    }

    /// The highest count of any byte of `code`, and the sum over all.
    fn measure(&self, code: &Range<u64>) -> (u64, u64) {
        let first = self.0.partition_point(|&(start, _)| start <= code.start).saturating_sub(1);
        let overlapping = self.0[first..].windows(2).take_while(|pair| pair[0].0 < code.end);
        overlapping.fold((0, 0), |(highest, sum), pair| {
            let (count, bytes) = (pair[0].1, pair[1].0.min(code.end) - pair[0].0.max(code.start));
            (highest.max(count), sum.saturating_add(count.saturating_mul(bytes)))
        })
    }
}

/// Where in the profile some code belongs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place<'s> {
    function: &'s str,
    /// The inlined calls that lead to it, outermost first.
    calls: Vec<(Location, &'s str)>,
    /// None for code that the compiler gave no line.
    location: Option<Location>,
}

pub struct Attribution<'b, 's> {
    pub functions: BTreeMap<&'s str, Body<'s>>,
    binary: &'b Binary<'s>,
    names: Names<'s>,
    llvm_encoding: Encoding,
    /// By the start of a symbol.
    encodings: HashMap<u64, Encoding>,
    declarations: HashMap<&'s str, Position<'s>>,
    shared_names: BTreeSet<&'s str>,
    has_discriminators: bool,
    /// The weight of all code that ran, placed or not.
    weight: u64,
}

impl<'b, 's> Attribution<'b, 's> {
    pub fn new(binary: &'b Binary<'s>, storage: &'s Storage, counts: &Counts) -> Self {
        let mut attribution = Self {
            functions: BTreeMap::new(),
            binary,
            names: Names::new(storage),
            llvm_encoding: Encoding::of_llvm(binary),
            encodings: HashMap::default(),
            declarations: HashMap::default(),
            shared_names: BTreeSet::new(),
            has_discriminators: false,
            weight: 0,
        };
        attribution.add_runs(counts);
        attribution.add_calls(counts);
        attribution
    }

    fn add_runs(&mut self, counts: &Counts) {
        let (mut runs, mut symbols) = (Vec::new(), Vec::new());
        for (&(first, last), &count) in &counts.runs {
            // Code cannot run straight into another function: such a stack has a gap.
            let symbol = self.binary.symbol_at(first).filter(|symbol| symbol.addresses.contains(&last));
            if symbol.is_some() || first == last {
                add(&mut self.weight, count.saturating_mul(last - first + 1));
            }
            runs.extend(symbol.iter().map(|_| (first..last + 1, count)));
            symbols.extend(symbol.map(|symbol| symbol.addresses));
        }
        let steps = Steps::new(runs.into_iter());

        // A line ran as often as its busiest instruction, in each piece or copy of the function.
        let mut busiest: BTreeMap<(Place, u64, u32), u64> = BTreeMap::new();
        for range in self.binary.source_ranges(symbols).flatten() {
            let Some((place, start, encoding, packed)) = self.place(&range) else { continue };
            let (highest, sum) = steps.measure(&range.addresses);
            // To clang a zero means cold, which only branch stacks can show.
            if highest == 0 && !counts.are_of_branches() {
                continue;
            }
            self.body(&place, sum);
            let discriminator = encoding.decode(packed);
            let count = busiest.entry((place, start, discriminator.copy)).or_default();
            *count = highest.saturating_mul(discriminator.factor.into()).max(*count);
        }
        for ((place, ..), count) in busiest {
            if let Some(location) = place.location {
                add(&mut self.body(&place, 0).lines.entry(location).or_default().count, count);
            }
        }
    }

    fn add_calls(&mut self, counts: &Counts) {
        let mut ends: Vec<_> =
            counts.branches.keys().flat_map(|&(from, to)| from.into_iter().chain([to])).collect();
        ends.sort_unstable();
        ends.dedup();
        let sources = self.binary.sources_at(&ends);
        let source_at = |address| &sources[ends.partition_point(|&end| end < address)];
        for (&(from, to), &count) in &counts.branches {
            let target = source_at(to);
            let is_entry = target.symbol.is_some_and(|(name, start)| start == to && !is_part(name));
            let Some((callee, ..)) = is_entry.then(|| self.place(target)).flatten() else { continue };
            add(&mut self.functions.entry(callee.function).or_default().entries, count);
            if let Some((caller, ..)) = from.and_then(|from| self.place(source_at(from)))
                && let Some(location) = caller.location
            {
                let line = self.body(&caller, 0).lines.entry(location).or_default();
                add(line.calls.entry(callee.function).or_default(), count);
                // The oldest branch of a stack ends no run.
                line.count = line.count.max(line.calls.values().fold(0, |sum, &it| sum.saturating_add(it)));
            }
        }
    }

    /// The innermost body of `place`. It and all around it gain `weight`.
    fn body(&mut self, place: &Place<'s>, weight: u64) -> &mut Body<'s> {
        let mut body = self.functions.entry(place.function).or_default();
        add(&mut body.total, weight);
        for &call in &place.calls {
            body = body.inlined.entry(call).or_default();
            add(&mut body.total, weight);
        }
        body
    }

    /// The place of a range, the start of its symbol, and its discriminator as it is encoded.
    fn place(&mut self, range: &SourceRange<'s>) -> Option<(Place<'s>, u64, Encoding, u32)> {
        let ((symbol, start), [chain]) = (range.symbol?, &range.provenance.chains[..]) else { return None };
        let (mut frame, inlined) = chain.split_last()?;
        let (function, declaration) = (self.names.of_host(frame, symbol)?, frame.declaration?);
        if *self.declarations.entry(function).or_insert(declaration) != declaration {
            self.shared_names.insert(function);
        }
        self.has_discriminators |= chain.iter().any(|frame| frame.discriminator != 0);
        let encoding = *self.encodings.entry(start).or_insert_with(|| {
            let compiler = self.binary.dwarf().and_then(|dwarf| dwarf.producer(range.addresses.start));
            if compiler.is_some_and(|name| name.starts_with("GNU ")) {
                Encoding::Foreign
            } else {
                self.llvm_encoding
            }
        });
        let locate = |frame: &SourceFrame| {
            let line = frame.position.map_or(0, |position| position.line);
            let line_offset = line.wrapping_sub(frame.declaration.map_or(0, |first| first.line)) as u16;
            Location { line_offset, discriminator: encoding.decode(frame.discriminator).base }
        };
        let mut calls = Vec::new();
        // Inlined code that cannot be named or placed counts for the line of its call.
        for callee in inlined.iter().rev().take_while(|callee| callee.declaration.is_some()) {
            let Some(name) = callee.function.and_then(|name| self.names.whole(name)) else { break };
            calls.push((locate(frame), name));
            frame = callee;
        }
        let location = frame.position.filter(|position| position.line != 0).map(|_| locate(frame));
        Some((Place { function, calls, location }, start, encoding, frame.discriminator))
    }

    /// What makes the profile less useful, each to follow the binary's name.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let placed: f64 = self.functions.values().map(|body| body.total as f64).sum();
        let lost = 100.0 * (1.0 - placed / self.weight as f64);
        if lost > TOLERATED_LOSS {
            warnings.push(format!(
                "{lost:.0}% of its counts are left out, since no DWARF describes their functions"
            ));
        }
        if self.encodings.values().all(|encoding| *encoding == Encoding::Foreign) {
            warnings.push(format!("GCC built it, so clang can match only part of the profile; {REBUILD}"));
        } else if !self.has_discriminators {
            warnings.push(format!(
                "no sampled function has discriminators, so blocks on one line share a count; {REBUILD}"
            ));
        }
        if let Some(name) = self.shared_names.first() {
            warnings.push(format!(
                "different functions share a name, such as {name}, and so their counts; \
                 build with -funique-internal-linkage-names"
            ));
        }
        warnings
    }
}
