//! Finds the parts and clones of a function that have no samples.

use perfread_binaries::{Binary, Binding, Symbol, SymbolName};
use perfread_demangle::{Language, Name};
use perfread_profile::Function;
use perfread_profile::names::{FunctionSet, Naming, Origin, Sighting};

use super::Lister;
use super::instructions::is_name_of;
use crate::source_of;

/// Where a symbol starts, and the name by which it may be of the function.
type Candidate<'s> = (u64, SymbolName<'s>);

fn candidates<'s>(
    symbol: &Symbol<'s>,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = Candidate<'s>> {
    symbol.names.iter().filter(move |name| is_wanted(name.text)).map(|&name| (symbol.addresses.start, name))
}

impl<'s> Lister<'s> {
    /// The starts of the symbols that belong with those at the `sampled` addresses of `function`.
    pub(super) fn other_pieces(
        &self,
        binary: &Binary<'s>,
        function: &Function,
        sampled: impl Iterator<Item = u64>,
    ) -> Vec<u64> {
        let mut symbols: Vec<_> = sampled.filter_map(|address| binary.symbol_at(address)).collect();
        symbols.dedup_by_key(|symbol| symbol.addresses.start);
        let sampled: Vec<_> =
            symbols.iter().flat_map(|it| candidates(it, |raw| is_name_of(raw, function))).collect();
        // OCaml makes no pieces.
        if sampled.is_empty() || self.inputs.is_by_symbol || function.language == Some(Language::Ocaml) {
            return Vec::new();
        }
        let mut stems: Vec<_> = sampled.iter().map(|(_, name)| Name::parse(name.text).kin()).collect();
        stems.sort_unstable();
        stems.dedup();
        let is_akin = |raw: &str| is_name_of(raw, function);
        // Another unit's copy of a header function is the same function, but no piece of what ran.
        let is_beside = |(_, name): &Candidate| {
            sampled.iter().any(|(_, it)| it.unit.zip(name.unit).is_none_or(|(ours, theirs)| ours == theirs))
        };
        let is_sampled = |start: u64| sampled.iter().any(|&(other, _)| other == start);
        let all = stems.iter().flat_map(|stem| binary.symbols_containing(stem));
        let mut found: Vec<_> = all.filter_map(|it| candidates(&it, is_akin).find(is_beside)).collect();
        found.sort_unstable_by_key(|&(start, _)| start);
        found.dedup_by_key(|&mut (start, _)| start);
        if found.iter().all(|&(start, _)| is_sampled(start)) {
            return Vec::new();
        }
        let functions = functions_of(binary, &found);
        let own: Vec<_> = functions.iter().filter(|(start, _)| is_sampled(*start)).map(|it| it.1).collect();
        functions.into_iter().filter(|(_, function)| own.contains(function)).map(|it| it.0).collect()
    }
}

/// The start of each of the sorted `symbols`, with a number that those of one source function share.
fn functions_of<'s>(binary: &Binary<'s>, symbols: &[Candidate<'s>]) -> Vec<(u64, usize)> {
    let starts: Vec<_> = symbols.iter().map(|&(start, _)| start).collect();
    let mut scopes = binary.dwarf().map(|dwarf| dwarf.scopes(&starts, false)).unwrap_or_default().into_iter();
    let sight = |&(address, SymbolName { text, unit, binding, .. }): &Candidate<'s>| {
        let origin = Origin::Symbol { address, unit, is_global: binding != Binding::Local };
        let mut sighting = Sighting::new(text, origin, Vec::new(), Naming::default());
        sighting.source =
            scopes.next().and_then(|it| Some(source_of(&it.first()?.function))).unwrap_or_default();
        sighting.unit_has_bare_name =
            sighting.piece_of().zip(unit).is_some_and(|(name, unit)| binary.unit_defines(unit, name));
        (address, sighting)
    };
    let mut sightings: Vec<_> = symbols.iter().map(sight).collect();
    sightings.sort_by_key(|(_, sighting)| sighting.piece_of().is_some());
    let mut functions = FunctionSet::new(Naming::default());
    sightings.into_iter().map(|(address, sighting)| (address, functions.add(sighting))).collect()
}
