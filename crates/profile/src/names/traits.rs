//! Notes what will tell each function from namesakes that only another profile has met.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfread_demangle::{Language, Name, Numbered, SuffixClass};
use rayon::prelude::*;

use super::identity::{FunctionSet, Known};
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
    /// Where it starts.
    pub address: u64,
    /// The bytes of its code.
    pub size: u32,
}

/// What the pieces of one function share, and its namesakes do not.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Home<'s> {
    unit: Option<u32>,
    text: &'s str,
    /// For a whole local function whose unit is not known, as in the kernel's list.
    address: Option<u64>,
}

impl<'s> Home<'s> {
    fn of(name: &Name<'s>, unit: Option<u32>, is_global: bool, address: u64) -> Self {
        if matches!(name.language(), Some(Language::Ocaml | Language::Rust)) {
            return Self { text: name.raw(), ..Self::default() };
        }
        let renamed = name.suffixes().iter().find(|suffix| suffix.class == SuffixClass::Local);
        let is_unplaced = unit.is_none() && renamed.is_none() && !is_global && !is_piece(name);
        Self { unit, text: renamed.map_or("", |suffix| suffix.text), address: is_unplaced.then_some(address) }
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

    /// Its symbol and that one's home, unless no other function can have its match key.
    fn common_name(&self) -> Option<(Name<'s>, Home<'s>)> {
        let symbol = self.symbols.first()?;
        let Origin::Symbol { unit, is_global, address } = symbol.origin else { return None };
        let is_common = match symbol.shape.language {
            Some(Language::Ocaml) => true,
            Some(Language::Rust) => symbol.shape.unhashed.is_some() && self.source.name.is_none(),
            _ => !symbol.shape.key_suffices && (!is_global || symbol.shape.local_suffix.is_some()),
        };
        let name = is_common.then(|| Name::parse(symbol.raw))?;
        let home = Home::of(&name, unit, is_global, address);
        Some((name, home))
    }
}

impl<'s> FunctionSet<'s> {
    /// Gives every function its traits. `table` lists the binary's functions by address, and is read if need be.
    /// It is told the C names whose namesakes are wanted.
    pub fn note_traits<I: Iterator<Item = TableSymbol<'s>>>(&mut self, table: impl FnOnce(&[&str]) -> I) {
        let names: Vec<_> = self.known.iter().map(Known::common_name).collect();
        let mut kin: HashMap<&str, Vec<(Home, u32, &str)>> =
            names.iter().flatten().map(|(name, _)| (name.kin(), Vec::new())).collect();
        let closures: Vec<_> = self.known.iter().map(Known::numbered_symbol).collect();
        let is_needed = !kin.is_empty() || closures.iter().any(Option::is_some);
        let in_c = names.iter().flatten().filter(|(name, _)| name.language().is_none());
        let c_names: Vec<_> = in_c.map(|(name, _)| name.raw()).collect();
        let table: Vec<_> = is_needed.then(|| table(&c_names)).into_iter().flatten().collect();
        let table: Vec<_> = table.into_par_iter().map(|symbol| (Name::parse(symbol.raw), symbol)).collect();
        let siblings = siblings(&closures, &table);
        // Whether each symbol that is no piece is global.
        let mut wholes: HashMap<(&str, Home), bool> = HashMap::default();
        for (name, symbol) in table {
            if let Some(members) = kin.get_mut(name.kin()) {
                let home = Home::of(&name, symbol.unit, symbol.is_global, symbol.address);
                // Nothing tells whose piece this is.
                if home == Home::default() && is_piece(&name) {
                    continue;
                }
                wholes.extend((!is_piece(&name)).then_some(((name.kin(), home), symbol.is_global)));
                members.push((home, symbol.size, home.unit.map_or("", |_| symbol.unit_name)));
            }
        }
        let mut namesakes: HashMap<(&str, Home), Namesake> = HashMap::default();
        for (text, mut members) in kin {
            // The order of the link can change, and a cold part moves a function's first address.
            members.sort_by_key(|&(home, _, unit_name)| (unit_name, home.unit));
            let mut seen = foldhash::HashSet::default();
            members.retain(|(home, ..)| seen.insert(*home));
            let count = members.len() as u32;
            let ranked = members.into_iter().zip(0..).filter(|_| count > 1);
            namesakes.extend(
                ranked.map(|((home, size, _), position)| ((text, home), Namesake { position, count, size })),
            );
        }
        for ((known, name), sibling) in self.known.iter_mut().zip(names).zip(siblings) {
            let namesake = name.and_then(|(name, home)| {
                let kin = name.kin();
                // A run can meet a global function only in its local pieces.
                let is_global = is_piece(&name)
                    && (home.unit.is_none() || !wholes.contains_key(&(kin, home)))
                    && wholes.get(&(kin, Home { text: home.text, ..Home::default() })) == Some(&true);
                namesakes.get(&(kin, home)).copied().filter(|_| !is_global)
            });
            known.function.traits = Some(Box::new(Traits {
                source_name: known.source_name().map(String::from),
                unit: known.source.unit_path.map(String::from),
                address: match known.origin {
                    Origin::Symbol { address, .. } | Origin::Generated(address) => Some(address),
                    Origin::Inlined { .. } => None,
                },
                namesake,
                sibling,
                is_ambiguous: false,
            }));
        }
    }
}
