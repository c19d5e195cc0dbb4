//! Notes what will tell each function from namesakes that only another profile has met.

use foldhash::HashMap;
use perfread_demangle::{Language, Name, SuffixClass};

use super::identity::{FunctionSet, Known};
use super::sighting::Origin;
use crate::model::{Namesake, Traits};

/// A function of a symbol table.
#[derive(Clone, Copy, Debug)]
pub struct TableSymbol<'s> {
    /// As the linker spells it.
    pub raw: &'s str,
    /// For a local symbol, the compiled file.
    pub unit: Option<u32>,
    /// The name of that file, without its folder.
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

impl<'s> Known<'s> {
    fn source_name(&self) -> Option<&'s str> {
        self.source.name.filter(|_| Name::parse(&self.function.name).unhashed().is_some())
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
        for symbol in (!kin.is_empty()).then(table).into_iter().flatten() {
            let name = Name::parse(symbol.raw);
            if let Some(members) = kin.get_mut(name.kin()) {
                let home = home(&name, symbol.unit);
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
        for (known, name) in self.known.iter_mut().zip(names) {
            let namesake =
                name.and_then(|(name, unit)| namesakes.get(&(name.kin(), home(&name, unit))).copied());
            known.function.traits = Some(Box::new(Traits {
                source_name: known.source_name().map(String::from),
                unit: known.source.unit_path.map(String::from),
                address: match known.origin {
                    Origin::Symbol { address, .. } | Origin::Generated(address) => Some(address),
                    Origin::Inlined { .. } => None,
                },
                namesake,
                is_ambiguous: false,
            }));
        }
    }
}
