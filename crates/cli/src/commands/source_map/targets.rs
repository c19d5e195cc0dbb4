//! Turns the words of a command line, or of standard input, into places in a binary.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use perfread_binaries::mlton::SmlFunction;
use perfread_binaries::{Binary, Position, Symbol};
use perfread_demangle::Name;
use rayon::prelude::*;

use crate::lists;

pub enum Target {
    Address(u64),
    Code(Range<u64>),
}

/// The places that `words` name, in their order. `path` is for messages.
pub fn resolve(words: &[String], binary: &Binary, path: &Path) -> Result<Vec<Target>> {
    let mut input = Vec::new();
    if words.iter().any(|word| word == "-") {
        io::stdin().read_to_end(&mut input).context("cannot read standard input")?;
    }
    let input = String::from_utf8_lossy(&input);
    let mut lines = lists::items(&input);
    let mut expanded = Vec::new();
    for word in words {
        if word == "-" { expanded.extend(&mut lines) } else { expanded.push(word.trim()) }
    }

    // A word such as `add` is an address only if no symbol has that name.
    let names = expanded.iter().filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
    let namesakes = find_symbols(&names.flat_map(|word| [word, split_details(word).0]).collect(), binary);
    let mut targets = Vec::with_capacity(expanded.len());
    for word in expanded {
        let count = targets.len();
        let code = |symbol: &Symbol| Target::Code(symbol.addresses.clone());
        if let Some(symbols) = namesakes.get(word) {
            targets.extend(symbols.iter().map(code));
        } else if let Some(address) = parse_address(word) {
            targets.push(Target::Address(address));
        } else {
            let (plain, details) = split_details(word);
            let fits = |symbol: &&Symbol| details.iter().all(|detail| has_detail(symbol, detail, binary));
            targets.extend(namesakes.get(plain).into_iter().flatten().filter(fits).map(code));
            let is_named = |function: &SmlFunction| {
                let is_at = |detail: &&str| function.position.is_some_and(|place| is_place(place, detail));
                function.name == plain && details.iter().all(is_at)
            };
            targets.extend(binary.mlton().iter().flat_map(|it| it.code_of(is_named)).map(Target::Code));
        }
        ensure!(
            targets.len() > count,
            "{}: `{word}` is neither one of its symbols nor a hexadecimal address; \
             `perfread source-map` with only the binary lists all its code",
            path.display()
        );
    }
    Ok(targets)
}

fn parse_address(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word), 16).ok()
}

/// The symbols that each of `names` is a spelling of. A function's name also finds its parts and clones.
fn find_symbols<'n, 's>(names: &HashSet<&'n str>, binary: &Binary<'s>) -> HashMap<&'n str, Vec<Symbol<'s>>> {
    let symbols = if names.is_empty() { Vec::new() } else { binary.code_symbols() };
    let matches = |symbol: &Symbol<'s>| {
        let mut found = Vec::new();
        for alias in symbol.names.iter().chain(symbol.owner.iter().flat_map(|owner| &owner.names)) {
            let name = Name::parse(alias.text);
            let spellings = [
                name.raw().into(),
                name.identity(),
                name.label(),
                name.signature(),
                name.piece_label(),
                name.full(),
            ];
            let spellings = spellings.into_iter().chain(name.unstamped_label().map(Into::into));
            found.extend(spellings.filter_map(|spelling| names.get(&*spelling).copied()));
        }
        found.sort_unstable();
        found.dedup();
        found
    };
    let mut namesakes: HashMap<_, Vec<_>> = HashMap::default();
    for (symbol, names) in symbols.iter().zip(symbols.par_iter().map(matches).collect::<Vec<_>>()) {
        names.into_iter().for_each(|name| namesakes.entry(name).or_default().push(symbol.clone()));
    }
    namesakes
}

/// Splits a label such as `work [x/util.c:3]` into the name and what tells it from its namesakes.
fn split_details(mut label: &str) -> (&str, Vec<&str>) {
    let mut details = Vec::new();
    while let Some((plain, detail)) = label.strip_suffix(']').and_then(|open| open.rsplit_once(" ["))
        && detail != "deleting"
    {
        details.push(detail);
        label = plain;
    }
    (label, details)
}

fn split_place(detail: &str) -> Option<(&str, u32)> {
    detail.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
}

fn is_place(place: Position, detail: &str) -> bool {
    split_place(detail)
        .is_some_and(|(file, line)| place.line == line && Path::new(place.path).ends_with(file))
}

/// A detail is the place of a definition, the file that was compiled, or an address.
fn has_detail(symbol: &Symbol, detail: &str, binary: &Binary) -> bool {
    let start = symbol.addresses.start;
    if split_place(detail).is_some() {
        let entry = binary.sources_at(&[start]).remove(0);
        let functions = entry.provenance.chains.iter().filter_map(|chain| chain.last());
        let mut places = functions.filter_map(|function| function.declaration.or(function.position));
        return places.any(|place| is_place(place, detail));
    }
    let unit = binary.dwarf().and_then(|dwarf| dwarf.unit_path(start));
    let unit = unit.or_else(|| binary.unit_name(symbol.names[0].unit?));
    detail == format!("{start:#x}") || unit.is_some_and(|unit| Path::new(unit).ends_with(detail))
}
