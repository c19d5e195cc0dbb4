//! Finds out about the symbols that share a name, from as little of the DWARF as settles them.

use foldhash::{HashMap, HashSet};
use perfread_binaries::{Binary, Position, Symbol};
use perfread_demangle::{Language, Name, SuffixClass};
use perfread_profile::names::{Origin, Sighting, Source};
use smallvec::SmallVec;

use super::{ModuleNamer, NewSymbol, place_of, source_of};

/// The first row of a symbol's line table.
struct Opening<'s> {
    unit: usize,
    position: Position<'s>,
    /// Whether the row may be another function's.
    is_doubtful: bool,
}

/// Lets its opening line stand in for the declaration of each function that has the same one in all its units.
fn place_by_opening_lines<'s>(symbols: Vec<&mut NewSymbol<'s>>, binary: &Binary<'s>) {
    let starts: Vec<_> = symbols.iter().map(|symbol| symbol.key.0).collect();
    let mut namesakes: HashMap<_, (Vec<_>, Vec<_>)> = HashMap::default();
    for (symbol, opening) in symbols.into_iter().zip(binary.opening_lines(&starts)) {
        let Some((unit, position)) = opening else { continue };
        let name = Name::parse(symbol.sighting.raw);
        let classes: Vec<_> = name.suffixes().iter().map(|suffix| suffix.class).collect();
        if classes.iter().all(|class| matches!(class, SuffixClass::Part | SuffixClass::Clone)) {
            // A part may open with inlined code.
            let is_doubtful = classes.contains(&SuffixClass::Part) || follows_code(binary, symbol.key.0);
            let (pieces, openings) = namesakes.entry(name.identity()).or_default();
            pieces.push(symbol);
            openings.push(Opening { unit, position, is_doubtful });
        }
    }
    for (pieces, openings) in namesakes.into_values() {
        let place = shared_position(pieces[0].sighting.raw, &openings).map(place_of);
        pieces.into_iter().for_each(|symbol| symbol.sighting.source.declaration = place);
    }
}

/// Whether a name is that of a C++ member, or of a function in a namespace, with no mark of internal linkage.
///
/// Others can be declared in each unit by itself, above a body that they share.
fn reads_as_external(raw: &str) -> bool {
    let has_static_mark =
        raw.as_bytes().array_windows().any(|[mark, length]| *mark == b'L' && length.is_ascii_digit());
    raw.starts_with("_ZN") && !raw.contains("_GLOBAL__N") && !has_static_mark
}

/// A line that shows the symbols of one name, of which `raw` is one, to be one function.
fn shared_position<'s>(raw: &str, openings: &[Opening<'s>]) -> Option<Position<'s>> {
    // A function opens at its brace and its clones at its name, but a unit has only one function of that name.
    let units: HashSet<_> = openings.iter().map(|it| it.unit).collect();
    if units.len() > 1 && !reads_as_external(raw) {
        return None;
    }
    let seen: HashSet<_> = openings.iter().map(|it| (it.unit, it.position)).collect();
    let sure = openings.iter().filter(|it| !it.is_doubtful || units.len() == 1);
    sure.map(|it| it.position).find(|&position| units.iter().all(|&unit| seen.contains(&(unit, position))))
}

/// Whether another function may end at `start`. If its last statement has no code, that has the first row there.
fn follows_code(binary: &Binary, start: u64) -> bool {
    let has_empty_alias = |symbol: Symbol| symbol.names.iter().any(|name| !name.is_function);
    binary.symbol_at(start.wrapping_sub(1)).is_some() || binary.symbol_at(start).is_none_or(has_empty_alias)
}

impl<'s> ModuleNamer<'s> {
    /// Whether each symbol has namesakes. Unless `all_count`, those are left out that need no declarations.
    fn unsettled(&self, new: &[NewSymbol<'s>], all_count: bool) -> Vec<bool> {
        let mut families: HashMap<_, SmallVec<&Sighting, 1>> = HashMap::default();
        new.iter().for_each(|it| families.entry(it.sighting.family()).or_default().push(&it.sighting));
        families.retain(|_, family| family.len() > 1 && (all_count || !self.functions.is_settled(family)));
        new.iter().map(|it| families.contains_key(it.sighting.family())).collect()
    }

    /// Reads declarations for the symbols that share a name. A flat report reads no other DWARF.
    pub(super) fn tell_namesakes_apart(
        &self,
        new: &mut [NewSymbol<'s>],
        binary: &Binary<'s>,
        has_scopes: bool,
        all: bool,
    ) {
        let mut collides = self.unsettled(new, has_scopes);
        if !has_scopes && collides.contains(&true) {
            let unsettled = new.iter_mut().zip(collides).filter(|(_, collides)| *collides);
            place_by_opening_lines(unsettled.map(|(symbol, _)| symbol).collect(), binary);
            collides = self.unsettled(new, false);
        }
        let may_collide = |(NewSymbol { sighting, .. }, collides): (&NewSymbol, bool)| {
            let later = self.naming.streaming
                && (sighting.source.declaration.is_none() || sighting.raw.contains(".__uniq."));
            all || collides || sighting.is_anonymous() || later
        };
        let wanted: Vec<_> = new.iter().zip(collides).map(may_collide).collect();
        let mut namesakes: Vec<_> =
            new.iter_mut().zip(wanted).filter_map(|(symbol, wanted)| wanted.then_some(symbol)).collect();
        namesakes.sort_by_key(|symbol| symbol.key);
        let starts: Vec<_> = namesakes.iter().map(|symbol| symbol.key.0).collect();
        let dwarf = if starts.is_empty() { None } else { binary.dwarf() };
        if let Some(dwarf) = dwarf.filter(|_| !has_scopes) {
            for (symbol, scopes) in namesakes.iter_mut().zip(dwarf.scopes(&starts, false)) {
                symbol.sighting.source =
                    scopes.first().map(|scope| source_of(&scope.function)).unwrap_or_default();
            }
        }

        // OCaml's DWARF has only lines.
        let is_ocaml = |symbol: &NewSymbol| symbol.sighting.language() == Some(Language::Ocaml);
        let ocaml_starts: Vec<_> =
            namesakes.iter().filter(|symbol| is_ocaml(symbol)).map(|symbol| symbol.key.0).collect();
        let mut first_lines = dwarf.map(|dwarf| dwarf.lines(&ocaml_starts)).unwrap_or_default().into_iter();
        for symbol in namesakes {
            if is_ocaml(symbol) {
                symbol.sighting.source.declaration = first_lines.next().flatten().map(place_of);
            }
            let sighting = &mut symbol.sighting;
            let Origin::Symbol { address, unit, .. } = sighting.origin else { continue };
            sighting.source.unit_path =
                dwarf.and_then(|dwarf| dwarf.unit_path(address)).or_else(|| binary.unit_name(unit?));
            let piece = sighting.piece_of().zip(unit).filter(|_| sighting.source.declaration.is_none());
            sighting.unit_has_bare_name = piece.is_some_and(|(name, unit)| binary.unit_defines(unit, name));
        }
        // A function chosen among folded ones has the DWARF of whichever the linker kept.
        for sighting in new.iter_mut().filter(|symbol| symbol.key.1 != 0).map(|symbol| &mut symbol.sighting) {
            if sighting.source.linkage_name != Some(&Name::parse(sighting.raw).identity()) {
                sighting.source = Source::default();
            }
        }
    }
}
