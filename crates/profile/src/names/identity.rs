//! Decides which symbols and inlined copies of one module are the same source function.

use std::borrow::Cow;

use foldhash::HashMap;
use perfread_demangle::{Language, Name, SuffixClass, fold_generics, jit_function};
use smallvec::SmallVec;

use crate::model::{Function, FunctionKind};

/// A label lists this many of the functions that were folded into one.
const FOLDED_NAMES_SHOWN: usize = 6;

/// What a row stands for, and how it is spelled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Naming {
    /// A row for each symbol, not for each source function.
    pub by_symbol: bool,
    /// Names as the linker spells them.
    pub raw: bool,
    /// The instances of a template or generic are one row.
    pub short: bool,
    /// Labels that were given out stay as they are, so the first function met keeps the plain one.
    pub streaming: bool,
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Place<'s> {
    pub path: &'s str,
    pub line: u32,
}

/// What debugging information says about a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'s> {
    /// Its linkage name there, which may differ from the symbol's.
    pub linkage_name: Option<&'s str>,
    /// Its name in the source, with type arguments.
    pub name: Option<&'s str>,
    /// Where it is defined.
    pub declaration: Option<Place<'s>>,
    /// The file that was compiled.
    pub unit_path: Option<&'s str>,
}

/// Where a name was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// In a symbol table.
    Symbol {
        /// Where the symbol starts.
        address: u64,
        /// For a local symbol, the compiled file, where the table tells.
        unit: Option<u32>,
        /// Whether other files can refer to it.
        is_global: bool,
    },
    /// In DWARF, inlined into the function with this index.
    Inlined {
        /// Only symbol granularity looks at it.
        host: usize,
    },
    /// In a JIT compiler's list, at this address.
    Generated(u64),
}

/// A name met in a stack.
#[derive(Clone, Debug)]
pub struct Sighting<'s> {
    /// As the linker spells it.
    pub raw: &'s str,
    /// Where it was found.
    pub origin: Origin,
    /// What DWARF says, if it was read.
    pub source: Source<'s>,
    /// Whether the symbol's own unit has a local function of the bare name, so that a global one is another.
    pub unit_has_bare_name: bool,
    /// When it was first met; lower is earlier.
    pub rank: u32,
    folded: Vec<&'s str>,
    key: Cow<'s, str>,
    label: String,
    /// What names that would be confused have in common, if that is not the label.
    family: Option<String>,
    shape: Shape<'s>,
}

/// What the spelling of a name says about its function.
#[derive(Clone, Copy, Debug, Default)]
struct Shape<'s> {
    language: Option<Language>,
    /// A part, clone or version, and not the function's main symbol.
    is_piece: bool,
    /// Code that the compiler moved out of a function, whose DWARF may point at the moved lines.
    is_part: bool,
    /// What tells promoted locals of one name apart.
    local_suffix: Option<&'s str>,
    is_anonymous: bool,
    /// Equal keys are one function unless declarations say otherwise.
    key_suffices: bool,
}

impl<'s> Sighting<'s> {
    /// Demangles a name. `folded` lists the other functions whose code the linker made one with it.
    pub fn new(raw: &'s str, origin: Origin, folded: Vec<&'s str>, naming: Naming) -> Self {
        let name = Name::parse(raw);
        let has = |class| name.suffixes().iter().any(|suffix| suffix.class == class);
        let mut shape = Shape {
            language: name.language(),
            is_piece: has(SuffixClass::Part) || has(SuffixClass::Clone) || has(SuffixClass::Multiversion),
            is_part: has(SuffixClass::Part),
            local_suffix: name.suffixes().iter().find(|it| it.class == SuffixClass::Local).map(|it| it.text),
            is_anonymous: name.is_anonymous() && !naming.raw,
            // These names are unique by construction: the stamp, the hash or the number is part of them.
            key_suffices: name.is_plt()
                || has(SuffixClass::Unique)
                || matches!(name.language(), Some(Language::Ocaml | Language::Rust)),
        };
        let is_generated = matches!(origin, Origin::Generated(_));
        let (mut key, mut label) = if is_generated {
            shape = Shape { key_suffices: true, ..Shape::default() };
            let function = if naming.by_symbol { Cow::Borrowed(raw) } else { jit_function(raw) };
            (function.clone(), function.into_owned())
        } else {
            (if naming.by_symbol { raw.into() } else { name.identity() }, spell(&name, naming))
        };
        let family = name.unstamped_label().filter(|_| !naming.raw && !is_generated);

        if naming.short && !is_generated && shape.language != Some(Language::Ocaml) {
            let short = fold_generics(&label).into_owned();
            // The instances of a generic in Rust's legacy scheme differ only by their hash.
            if short != label || shape.language == Some(Language::Rust) {
                (key, label, shape.key_suffices) = (Cow::Owned(short.clone()), short, true);
            }
        }
        if !folded.is_empty() {
            label = folded_label(label, &folded, naming);
            key = Cow::Owned(format!("{key}|{}", folded.len()));
        }
        let source = Source::default();
        Self { raw, origin, source, unit_has_bare_name: false, rank: 0, folded, key, label, family, shape }
    }

    /// Sightings that share this may be one function, or need telling apart. Either takes DWARF.
    pub fn family(&self) -> &str {
        self.family.as_deref().unwrap_or(&self.label)
    }

    /// Whether the label shows a location even if nothing collides with it.
    pub fn is_anonymous(&self) -> bool {
        self.shape.is_anonymous
    }

    /// The language, where the name shows it.
    pub fn language(&self) -> Option<Language> {
        self.shape.language
    }

    /// The name of the function, if this is only a part, clone or version of it.
    pub fn piece_of(&self) -> Option<&str> {
        self.shape.is_piece.then_some(&self.key)
    }
}

fn spell(name: &Name, naming: Naming) -> String {
    match (naming.raw, naming.by_symbol) {
        (true, true) => name.raw().into(),
        (true, false) => name.identity().into(),
        (false, true) => name.piece_label().into(),
        (false, false) => name.label().into(),
    }
}

fn folded_label(first: String, others: &[&str], naming: Naming) -> String {
    let shown = others.iter().take(FOLDED_NAMES_SHOWN - 1).map(|raw| spell(&Name::parse(raw), naming));
    let mut labels: Vec<_> = shown.chain([first]).collect();
    labels.sort();
    labels.dedup();
    labels.extend(others.len().checked_sub(FOLDED_NAMES_SHOWN).map(|more| format!("{} more", more + 1)));
    labels.join(" | ")
}

/// A function of the set.
#[derive(Clone, Debug)]
pub struct Known<'s> {
    /// Its names. The module and the declaration are left for the owner of the set to fill in.
    pub function: Function,
    /// What DWARF says.
    pub source: Source<'s>,
    pub(super) origin: Origin,
    pub(super) rank: u32,
    pub(super) is_anonymous: bool,
    /// The symbols that were added up.
    symbols: SmallVec<[Member<'s>; 1]>,
}

#[derive(Clone, Copy, Debug)]
struct Member<'s> {
    raw: &'s str,
    origin: Origin,
    shape: Shape<'s>,
    unit_has_bare_name: bool,
}

/// The functions that were met in one module.
#[derive(Default)]
pub struct FunctionSet<'s> {
    pub(super) naming: Naming,
    pub(super) known: Vec<Known<'s>>,
    by_key: HashMap<Cow<'s, str>, SmallVec<[u32; 1]>>,
    /// DWARF's name for a function finds its out-of-line copy, whatever the symbol is called.
    by_declaration: HashMap<(&'s str, Option<Place<'s>>), u32>,
    unnamed: HashMap<(FunctionKind, u64), u32>,
    pub(super) families: HashMap<String, SmallVec<[u32; 1]>>,
    /// The families of more than one function, or of an anonymous one, that gained a member.
    pub(super) unsettled: Vec<String>,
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

    /// The function for code without a name: a range or an address of the module `module_name`.
    pub fn add_unnamed(&mut self, kind: FunctionKind, offset: u64, module_name: &str) -> usize {
        *self.unnamed.entry((kind, offset)).or_insert_with(|| {
            let label = match (kind, offset) {
                (FunctionKind::Range, _) => format!("{module_name}+{offset:#x}"),
                (_, 0) => "0".repeat(16),
                _ => format!("{offset:#018x}"),
            };
            self.known.push(Known {
                function: Function { kind, name: label.clone(), label, ..Function::default() },
                source: Source::default(),
                origin: Origin::Generated(offset),
                rank: 0,
                is_anonymous: false,
                symbols: SmallVec::new(),
            });
            self.known.len() as u32 - 1
        }) as usize
    }

    /// The function that a sighting belongs to. Add main symbols first, then pieces, then inlined copies.
    pub fn add(&mut self, mut sighting: Sighting<'s>) -> usize {
        let Sighting { raw, origin, source, shape, rank, .. } = sighting;
        let by_function = !self.naming.by_symbol && sighting.folded.is_empty();
        let declared = source.linkage_name.filter(|_| by_function).map(|name| (name, source.declaration));
        if let (Origin::Inlined { host }, true) = (origin, self.naming.by_symbol) {
            sighting.key = format!("{raw} {host}").into();
        }
        let is_inlined = matches!(origin, Origin::Inlined { .. });
        let found =
            declared.filter(|_| is_inlined).and_then(|declared| self.by_declaration.get(&declared).copied());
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
        if raw != known.function.name
            && !known.function.aliases.iter().rev().take(8).any(|alias| alias == raw)
        {
            known.function.aliases.push(raw.into());
        }
        index as usize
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

    fn create(&mut self, sighting: &mut Sighting<'s>) -> u32 {
        let index = self.known.len() as u32;
        self.by_key.entry(sighting.key.clone()).or_default().push(index);
        let family = self.families.entry(sighting.family().to_owned()).or_default();
        family.push(index);
        if family.len() > 1 || sighting.shape.is_anonymous {
            self.unsettled.push(sighting.family().to_owned());
        }
        let is_plain_key = sighting.folded.is_empty() && !self.naming.by_symbol;
        let folded = sighting.folded.iter().chain([&sighting.raw]).filter(|_| !sighting.folded.is_empty());
        let folded_labels =
            folded.clone().take(FOLDED_NAMES_SHOWN).map(|raw| spell(&Name::parse(raw), self.naming));
        self.known.push(Known {
            function: Function {
                language: sighting.shape.language,
                label: std::mem::take(&mut sighting.label),
                name: if is_plain_key { sighting.key.to_string() } else { sighting.raw.into() },
                aliases: folded.map(|&raw| raw.into()).chain(folded_labels).collect(),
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
