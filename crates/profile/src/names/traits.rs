//! Notes what will tell each function from namesakes that only another profile has met.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfread_demangle::{Language, Name, Numbered, SuffixClass};
use rayon::prelude::*;

use super::identity::{FunctionSet, Known, Member};
use super::sighting::{Origin, is_piece};
use crate::model::{Namesake, Sibling, Traits};

/// A function of a symbol table.
#[derive(Clone, Copy, Debug)]
pub struct TableSymbol<'s> {
    /// As the linker spells it.
    pub raw: &'s str,
    /// For a local symbol, the compiled file.
    pub unit: Option<u32>,
    /// Whether other files can refer to it.
    pub is_global: bool,
    /// The name of the compiled file, without its folder.
    pub unit_name: &'s str,
    /// The bytes of its code.
    pub size: u32,
}

/// What the pieces of one function share, and its namesakes do not.
type Home<'s> = (Option<u32>, &'s str);

fn home<'s>(name: &Name<'s>, unit: Option<u32>) -> Home<'s> {
    match name.language() {
        Some(Language::Ocaml | Language::Rust) => (None, name.raw()),
        _ => {
            let renamed = name.suffixes().iter().find(|suffix| suffix.class == SuffixClass::Local);
            (unit, renamed.map_or("", |suffix| suffix.text))
        }
    }
}

/// Where each of `closures` stands among the symbols that differ from it only by number.
fn siblings(closures: &[Option<(Numbered, u64)>], table: &[(Name, TableSymbol)]) -> Vec<Option<Sibling>> {
    let mut sizes: HashMap<&str, BTreeMap<Vec<u32>, u32>> =
        closures.iter().flatten().map(|(closure, _)| (&*closure.text, BTreeMap::new())).collect();
    let sketches: foldhash::HashSet<_> = closures.iter().flatten().map(|&(_, sketch)| sketch).collect();
    let wanted = |(name, symbol): &(Name, TableSymbol)| {
        let closure = name.numbered_if(|sketch| sketches.contains(&sketch))?;
        Some((*sizes.get_key_value(&*closure.text)?.0, closure.numbers, symbol.size))
    };
    let table = if sizes.is_empty() { &[] } else { table };
    for (text, numbers, size) in table.par_iter().filter_map(wanted).collect::<Vec<_>>() {
        // The largest of its pieces and copies stands for a function.
        let largest = sizes.entry(text).or_default().entry(numbers).or_default();
        *largest = size.max(*largest);
    }
    let mut siblings: HashMap<(&str, &[u32]), Sibling> = HashMap::default();
    for (text, members) in &sizes {
        let mix = |digest: u32, &number: &u32| (digest ^ number).wrapping_mul(0x0100_0193);
        let numbering = members.keys().flat_map(|it| it.iter().chain(&[u32::MAX])).fold(0x811c_9dc5, mix);
        let count = members.len() as u32;
        for ((numbers, &size), position) in members.iter().zip(0..) {
            siblings.insert((text, numbers), Sibling { position, count, size, numbering });
        }
    }
    let sibling =
        |(closure, _): &(Numbered, u64)| siblings.get(&(&*closure.text, &*closure.numbers)).copied();
    closures.iter().map(|closure| closure.as_ref().and_then(sibling)).collect()
}

impl<'s> Known<'s> {
    /// With its sketch.
    fn numbered_symbol(&self) -> Option<(Numbered, u64)> {
        let symbol = self.symbols.first().filter(|it| matches!(it.origin, Origin::Symbol { .. }))?;
        let name = Name::parse(symbol.raw);
        Some((name.numbered()?, name.sketch()))
    }

    fn source_name(&self) -> Option<&'s str> {
        self.source.name.filter(|_| Name::parse(&self.function.name).unhashed().is_some())
    }

    fn fileless_symbol(&self) -> Option<&'s str> {
        let is_fileless = |it: &Member| {
            !it.shape.key_suffices && matches!(it.origin, Origin::Symbol { unit: None, is_global: false, .. })
        };
        let is_unplaced = self.source.declaration.is_none() && !self.function.is_folded();
        (is_unplaced && self.symbols.iter().any(is_fileless)).then_some(self.symbols.first()?.raw)
    }

    /// Its symbol and that one's unit, unless no other function can have its match key.
    fn common_name(&self) -> Option<(Name<'s>, Option<u32>)> {
        let symbol = self.symbols.first()?;
        let Origin::Symbol { unit, is_global, .. } = symbol.origin else { return None };
        let is_common = match symbol.shape.language {
            Some(Language::Ocaml) => true,
            Some(Language::Rust) => symbol.shape.unhashed.is_some() && self.source.name.is_none(),
            _ => !symbol.shape.key_suffices && (!is_global || symbol.shape.local_suffix.is_some()),
        };
        is_common.then(|| (Name::parse(symbol.raw), unit))
    }
}

impl<'s> FunctionSet<'s> {
    /// Gives every function its traits. `table` lists the binary's functions by address, and is read if need be.
    pub fn note_traits<I: Iterator<Item = TableSymbol<'s>>>(&mut self, table: impl FnOnce() -> I) {
        let names: Vec<_> = self.known.iter().map(Known::common_name).collect();
        let mut kin: HashMap<&str, Vec<(Home, u32, &str)>> =
            names.iter().flatten().map(|(name, _)| (name.kin(), Vec::new())).collect();
        let closures: Vec<_> = self.known.iter().map(Known::numbered_symbol).collect();
        let is_needed = !kin.is_empty() || closures.iter().any(Option::is_some);
        let table: Vec<_> = is_needed.then(table).into_iter().flatten().collect();
        let table: Vec<_> = table.into_par_iter().map(|symbol| (Name::parse(symbol.raw), symbol)).collect();
        let siblings = siblings(&closures, &table);
        // Whether each symbol that is no piece is global.
        let mut wholes: HashMap<(&str, Home), bool> = HashMap::default();
        for (name, symbol) in table {
            if let Some(members) = kin.get_mut(name.kin()) {
                let home = home(&name, symbol.unit);
                wholes.extend((!is_piece(&name)).then_some(((name.kin(), home), symbol.is_global)));
                members.push((home, symbol.size, home.0.map_or("", |_| symbol.unit_name)));
            }
        }
        let mut namesakes: HashMap<(&str, Home), Namesake> = HashMap::default();
        for (text, mut members) in kin {
            // The order of the link can change, and a cold part moves a function's first address.
            members.sort_by_key(|&((unit, _), _, unit_name)| (unit_name, unit));
            let mut seen = foldhash::HashSet::default();
            members.retain(|(home, ..)| seen.insert(*home));
            let count = members.len() as u32;
            let ranked = members.into_iter().zip(0..).filter(|_| count > 1);
            namesakes.extend(
                ranked.map(|((home, size, _), position)| ((text, home), Namesake { position, count, size })),
            );
        }
        for ((known, name), sibling) in self.known.iter_mut().zip(names).zip(siblings) {
            let namesake = name.and_then(|(name, unit)| {
                let (kin, home) = (name.kin(), home(&name, unit));
                // A run can meet a global function only in its local pieces.
                let is_piece_of_global =
                    !wholes.contains_key(&(kin, home)) && wholes.get(&(kin, (None, home.1))) == Some(&true);
                namesakes.get(&(kin, home)).copied().filter(|_| !is_piece_of_global)
            });
            known.function.traits = Some(Box::new(Traits {
                source_name: known.source_name().map(String::from),
                unit: known.source.unit_path.map(String::from),
                address: match known.origin {
                    Origin::Symbol { address, .. } | Origin::Generated(address) => Some(address),
                    Origin::Inlined { .. } => None,
                },
                fileless_symbol: known.fileless_symbol().map(String::from),
                namesake,
                sibling,
                is_ambiguous: false,
            }));
        }
    }
}
