//! `perfread source-map`.

mod print;
mod targets;

use anyhow::Result;
use perfread_binaries::{Binary, SourceRange, Storage};
use rayon::prelude::*;

use crate::destination::Destination;
use crate::flags::SourceMap;
use crate::process::start_threads;
use crate::{Outcome, named_binary, tell};
use print::Printer;
use targets::Target;

pub fn run(flags: &SourceMap) -> Result<Outcome> {
    let reads_input = flags.targets.iter().any(|word| word == "-");
    let inputs: Vec<_> = [flags.binary.clone()].into_iter().chain(reads_input.then(|| "-".into())).collect();
    let destination = Destination::new(flags.output.as_deref(), !flags.no_pager, &inputs)?;
    start_threads(flags.jobs)?;
    // The process ends soon, and nothing need be freed before that.
    let search = Box::leak(Box::new(flags.binaries.search(false)?));
    let storage = Box::leak(Box::new(Storage::default()));
    let binary = &*Box::leak(Box::new(named_binary::open(search, storage, &flags.binary)?));
    let name = flags.binary.display();

    let targets = targets::resolve(&flags.targets, binary, &flags.binary)?;
    let answers = Answers::new(&targets, binary);
    destination.write(|out| {
        let mut printer = Printer::start(out, flags, binary)?;
        if flags.targets.is_empty() {
            for batch in binary.source_ranges(binary.code_spans()) {
                printer.print(&batch.iter().map(|range| (range, false)).collect::<Vec<_>>())?;
            }
        } else {
            printer.print(&answers.in_order_of(&targets))?;
        }
        Ok(printer.finish()?)
    })?;

    let warn = |is_due: bool, warning: String| (is_due && !flags.quiet).then(|| tell("warning", &warning));
    warn(
        !binary.has_positions(),
        format!(
            "{name} has no source positions; build it with -g (with MLton, -profile time), \
             or point --debug-dir at its debug file"
        ),
    );
    let code = binary.code_spans();
    let outside = answers.addresses.iter().filter(|address| !code.iter().any(|span| span.contains(address)));
    if let Some(first) = outside.clone().next() {
        let others = Some(outside.count() - 1).filter(|&others| others > 0);
        let subject = others.map_or(" is".into(), |others| format!(" and {others} more are"));
        warn(
            true,
            format!("{first:#x}{subject} outside the code of {name}; give addresses as `nm` prints them"),
        );
    }
    std::mem::forget(answers);
    Ok(Outcome::Done)
}

/// What the binary says about all targets, each place looked up once.
struct Answers<'s> {
    addresses: Vec<u64>,
    at_addresses: Vec<SourceRange<'s>>,
    of_symbols: Vec<SourceRange<'s>>,
}

impl<'s> Answers<'s> {
    fn new(targets: &[Target], binary: &Binary<'s>) -> Self {
        let (mut addresses, mut spans) = (Vec::new(), Vec::new());
        for target in targets {
            match target {
                Target::Address(address) => addresses.push(*address),
                Target::Code(code) => spans.push(code.clone()),
            }
        }
        addresses.par_sort_unstable();
        addresses.dedup();
        let of_symbols =
            if spans.is_empty() { Vec::new() } else { binary.source_ranges(spans).flatten().collect() };
        Self { at_addresses: binary.sources_at(&addresses), addresses, of_symbols }
    }

    /// Each range, and whether it stands for a single address.
    fn in_order_of(&self, targets: &[Target]) -> Vec<(&SourceRange<'s>, bool)> {
        let answer = |target: &Target| {
            let (ranges, is_address) = match target {
                Target::Address(address) => {
                    (&self.at_addresses[self.addresses.partition_point(|it| it < address)..][..1], true)
                }
                Target::Code(code) => {
                    let index =
                        |bound| self.of_symbols.partition_point(|range| range.addresses.start < bound);
                    (&self.of_symbols[index(code.start)..index(code.end)], false)
                }
            };
            ranges.iter().map(move |range| (range, is_address))
        };
        targets.par_iter().flat_map_iter(answer).collect()
    }
}
