//! Decides which symbols and inlined copies of one module are the same source function.

use std::borrow::Cow;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use perfread_demangle::{Language, Name};
use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use super::sighting::{Naming, Origin, Place, Rank, Shape, Sighting, Source};
use crate::model::{Function, OtherNames};

/// A function of the set.
#[derive(Clone, Debug)]
pub struct Known<'s> {
    /// Its names. The module and the declaration are left for the owner of the set to fill in.
    pub function: Function,
    /// What DWARF says.
    pub source: Source<'s>,
    pub(super) origin: Origin,
    pub(super) rank: Rank,
    pub(super) is_anonymous: bool,
    /// The symbols that were added up.
    pub(super) symbols: SmallVec<Member<'s>, 1>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Member<'s> {
    pub raw: &'s str,
    pub origin: Origin,
    pub shape: Shape<'s>,
    unit_has_bare_name: bool,
}

/// How DWARF refers to a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Declared<'s> {
    Linked(&'s str, Option<Place<'s>>, Option<u32>),
    /// By MLton's tables, whose names have nothing to do with symbols.
    Sml(&'s str, Option<Place<'s>>),
    /// Each crate gives its copy of a legacy Rust instance another hash. The name has the type arguments.
    Instance {
        unhashed: &'s str,
        name: &'s str,
        place: Place<'s>,
    },
}

impl<'s> Declared<'s> {
    fn of(Sighting { source, shape, .. }: &Sighting<'s>) -> Option<Self> {
        let linkage_name = source.linkage_name?;
        // Line tables alone give only the last part of a name, such as `new`, which many functions have.
        let is_partial = shape.language.is_some() && source.name == Some(linkage_name);
        if is_partial && source.declaration.is_none() {
            return None;
        }
        Some(match (shape.unhashed, source.name, source.declaration) {
            (Some(unhashed), Some(name), Some(place)) if linkage_name.starts_with(unhashed) => {
                Self::Instance { unhashed, name, place }
            }
            _ => Self::Linked(linkage_name, source.declaration, source.entry),
        })
    }
}

impl<'s> Source<'s> {
    /// Equal for all copies and pieces of one function of a binary, where DWARF describes each of them.
    pub fn identity(&self) -> impl Hash + use<'s> {
        let name = Name::parse(self.linkage_name.unwrap_or_default());
        let instance = name.unhashed().zip(self.name).filter(|_| self.declaration.is_some());
        (instance, instance.is_none().then(|| name.identity()), self.declaration)
    }
}

/// The functions that were met in one module.
#[derive(Default)]
pub struct FunctionSet<'s> {
    pub(super) naming: Naming,
    pub(super) known: Vec<Known<'s>>,
    by_key: HashMap<Cow<'s, str>, SmallVec<u32, 1>>,
    /// DWARF's name for a function finds its out-of-line copy, whatever the symbol is called.
    by_declaration: HashMap<Declared<'s>, u32>,
    pub(super) families: HashMap<SmolStr, SmallVec<u32, 1>>,
    /// The families of more than one function, or of an anonymous one, that gained a member.
    pub(super) unsettled: Vec<SmolStr>,
    /// Functions before this one have their final label.
    pub(super) labelled: usize,
}

impl<'s> FunctionSet<'s> {
    /// An empty set.
    pub fn new(naming: Naming) -> Self {
        Self { naming, ..Self::default() }
    }

    /// The functions, by index.
    pub fn known(&self) -> &[Known<'s>] {
        &self.known
    }

    /// The functions, by index.
    pub fn into_known(self) -> Vec<Known<'s>> {
        self.known
    }

    /// Makes room for `count` more functions. Growing would hash all names again.
    pub fn reserve(&mut self, count: usize) {
        self.known.reserve(count);
        self.by_key.reserve(count);
        self.by_declaration.reserve(count);
        self.families.reserve(count);
    }

    /// The function that a sighting belongs to. Add main symbols first, then pieces, then inlined copies.
    pub fn add(&mut self, mut sighting: Sighting<'s>) -> usize {
        let Sighting { raw, origin, source, shape, rank, .. } = sighting;
        let by_function = !self.naming.by_symbol && sighting.folded.is_empty();
        let declared = Declared::of(&sighting).filter(|_| by_function);
        if let (Origin::Inlined { host }, true) = (origin, self.naming.by_symbol) {
            sighting.key = format!("{raw} {host}").into();
        }
        let is_inlined = matches!(origin, Origin::Inlined { .. });
        let found = declared
            .filter(|it| is_inlined || matches!(it, Declared::Instance { .. }))
            .and_then(|declared| self.by_declaration.get(&declared).copied());
        let index = found.or_else(|| self.find(&sighting)).unwrap_or_else(|| self.create(&mut sighting));
        if let Some(declared) = declared {
            self.by_declaration.entry(declared).or_insert(index);
        }

        let known = &mut self.known[index as usize];
        known.rank = known.rank.min(rank);
        if known.source.declaration.is_none() && source.declaration.is_some() {
            known.source = source;
        }
        if let Origin::Symbol { .. } = origin {
            known.symbols.push(Member {
                raw,
                origin,
                shape,
                unit_has_bare_name: sighting.unit_has_bare_name,
            });
        }
        if raw != &*known.function.name
            && !known.function.aliases().iter().rev().take(8).any(|alias| alias == raw)
        {
            known.function.other_names_mut().aliases.push(raw.into());
        }
        index as usize
    }

    /// The function that MLton's tables call `name`.
    pub fn add_sml(&mut self, name: &'s str, declaration: Option<Place<'s>>) -> usize {
        let next = self.known.len() as u32;
        let index = *self.by_declaration.entry(Declared::Sml(name, declaration)).or_insert(next);
        if index == next {
            self.join_sml_family(name);
            self.known.push(Known {
                function: Function {
                    is_sml: true,
                    label: name.into(),
                    name: name.into(),
                    ..Function::default()
                },
                source: Source { declaration, ..Source::default() },
                origin: Origin::Inlined { host: usize::MAX },
                rank: Rank::default(),
                is_anonymous: true,
                symbols: SmallVec::new(),
            });
        }
        index as usize
    }

    /// Their locations tell SML functions from C functions of the same name.
    pub(super) fn join_sml_family(&mut self, name: &str) {
        self.join_family(format_smolstr!("{name}\t"), true);
    }

    fn find(&self, sighting: &Sighting<'s>) -> Option<u32> {
        let candidates = self.by_key.get(&sighting.key)?.iter().copied();
        let known = |index: u32| &self.known[index as usize];
        if self.naming.by_symbol {
            return candidates.into_iter().find(|&index| known(index).origin == sighting.origin);
        }
        let place = sighting.source.declaration;
        if let Some(same) =
            candidates.clone().find(|&index| place.is_some() && known(index).source.declaration == place)
        {
            return Some(same);
        }
        let mut possible = candidates.filter(|&index| known(index).may_include(sighting));
        possible.next().filter(|_| possible.next().is_none())
    }

    /// Whether declarations would add nothing to what is known of a family's symbols: their signatures tell its
    /// functions apart, and the symbols of each are already known to be from one line.
    pub fn is_settled(&self, family: &mut [&Sighting]) -> bool {
        let is_plain =
            |it: &&Sighting| matches!(it.shape.language, None | Some(Language::Cpp)) && it.folded.is_empty();
        if self.naming.short || !family.iter().all(is_plain) {
            return false;
        }
        family.sort_by_key(|&it| &it.key);
        let mut signatures = HashSet::default();
        family.chunk_by(|a, b| a.key == b.key).all(|symbols| {
            let place = symbols[0].source.declaration;
            let are_one = !self.naming.by_symbol
                && symbols.iter().all(|it| place.is_some() && it.source.declaration == place);
            (symbols.len() == 1 || are_one) && signatures.insert(Name::parse(symbols[0].raw).signature())
        })
    }

    /// Notes the family of the function that is added next.
    pub(super) fn join_family(&mut self, name: SmolStr, is_anonymous: bool) {
        let family = self.families.entry(name.clone()).or_default();
        family.push(self.known.len() as u32);
        if family.len() > 1 || is_anonymous {
            self.unsettled.push(name);
        }
    }

    fn create(&mut self, sighting: &mut Sighting<'s>) -> u32 {
        let index = self.known.len() as u32;
        self.by_key.entry(sighting.key.clone()).or_default().push(index);
        self.join_family(sighting.family().clone(), sighting.shape.is_anonymous);
        let is_plain_key = sighting.folded.is_empty() && !self.naming.by_symbol;
        self.known.push(Known {
            function: Function {
                language: sighting.shape.language,
                label: std::mem::take(&mut sighting.label),
                name: if is_plain_key { (*sighting.key).into() } else { sighting.raw.into() },
                other_names: OtherNames::of_aliases(sighting.folded_aliases(self.naming)),
                ..Function::default()
            },
            source: sighting.source,
            origin: sighting.origin,
            rank: sighting.rank,
            is_anonymous: sighting.shape.is_anonymous,
            symbols: SmallVec::new(),
        });
        index
    }
}

impl Known<'_> {
    /// Whether a sighting with the same key but not the same declaration can be this function.
    fn may_include(&self, new: &Sighting) -> bool {
        if let (Some(ours), Some(theirs)) = (self.source.declaration, new.source.declaration) {
            let has_part = new.shape.is_part
                || self.symbols.iter().all(|symbol| symbol.shape.is_part) && !self.symbols.is_empty();
            return has_part && ours.path == theirs.path && self.shares_unit_with(new);
        }
        let is_inlined = |origin| matches!(origin, Origin::Inlined { .. });
        let linked_by_name = |origin| matches!(origin, Origin::Symbol { is_global: true, .. });
        match (new.origin, self.origin) {
            _ if new.shape.key_suffices => true,
            (ours, theirs) if is_inlined(ours) || is_inlined(theirs) => {
                new.shape.language.is_some()
                    || linked_by_name(ours)
                    || linked_by_name(theirs)
                    || (is_inlined(ours) && is_inlined(theirs))
            }
            _ => self.shares_unit_with(new),
        }
    }

    /// Without DWARF the suffix decides, and in doubt functions stay apart.
    fn shares_unit_with(&self, new: &Sighting) -> bool {
        let Origin::Symbol { unit, is_global, .. } = new.origin else { return false };
        let is_repeated = self.symbols.iter().any(|member| member.raw == new.raw);
        !is_repeated
            && self.symbols.iter().any(|&Member { origin, shape, unit_has_bare_name, .. }| {
                let Origin::Symbol { unit: its_unit, is_global: it_is_global, .. } = origin else {
                    return false;
                };
                let one_home = unit == its_unit
                    || (it_is_global && !new.unit_has_bare_name)
                    || (is_global && !unit_has_bare_name);
                // Two global symbols with one key are versions of a function, or a constructor's variants.
                let are_pieces = shape.is_piece || new.shape.is_piece || (is_global && it_is_global);
                one_home && are_pieces && shape.local_suffix == new.shape.local_suffix
            })
    }
}
