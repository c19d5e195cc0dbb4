//! A name as it was met in a stack, and what its spelling says about its function.

use std::borrow::Cow;

use perfread_demangle::{Language, Name, SuffixClass, fold_generics, jit_function};
use smol_str::SmolStr;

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
    /// Inlined functions get no frames, not even those that would have the Self.
    pub hides_inlined: bool,
    /// Labels that were given out stay as they are, so the first function met keeps the plain one.
    pub streaming: bool,
    /// Functions also get the labels that they can have among other namesakes.
    pub other_labels: bool,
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
    /// What tells it from others of its unit with the same name and declaration, as for the lambdas of g++.
    pub entry: Option<u32>,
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

/// When a name was met; lower is earlier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// Sites are numbered as they are met.
    pub site: u32,
    /// How many frames of the site are inlined into it, since those come first.
    pub inner_frames: u32,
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
    /// When it was first met.
    pub rank: Rank,
    pub(super) folded: Vec<&'s str>,
    pub(super) key: Cow<'s, str>,
    pub(super) label: SmolStr,
    /// What names that would be confused have in common, if that is not the label.
    family: Option<SmolStr>,
    pub(super) shape: Shape<'s>,
}

/// What the spelling of a name says about its function.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shape<'s> {
    pub(super) language: Option<Language>,
    /// A part, clone or version, and not the function's main symbol.
    pub(super) is_piece: bool,
    /// Code that the compiler moved out of a function, whose DWARF may point at the moved lines.
    pub(super) is_part: bool,
    /// What tells promoted locals of one name apart.
    pub(super) local_suffix: Option<&'s str>,
    /// A legacy Rust name without its hash.
    pub(super) unhashed: Option<&'s str>,
    pub(super) is_anonymous: bool,
    /// Equal keys are one function unless declarations say otherwise.
    pub(super) key_suffices: bool,
}

impl<'s> Sighting<'s> {
    /// Demangles a name. `folded` lists the other functions whose code the linker made one with it.
    pub fn new(raw: &'s str, origin: Origin, folded: Vec<&'s str>, naming: Naming) -> Self {
        let name = Name::parse(raw);
        let has = |class| name.suffixes().iter().any(|suffix| suffix.class == class);
        let mut shape = Shape {
            language: name.language(),
            is_piece: is_piece(&name),
            is_part: has(SuffixClass::Part),
            local_suffix: name.suffixes().iter().find(|it| it.class == SuffixClass::Local).map(|it| it.text),
            unhashed: name.unhashed(),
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
            let all = folded_label(&label, &folded, naming);
            // Folded instances of one generic are as much that generic as any other instance.
            if !naming.short || all != label {
                key = Cow::Owned(format!(
                    "{key}|{}",
                    if naming.short { all.clone() } else { folded.len().to_string() }
                ));
            }
            label = all;
        }
        let source = Source::default();
        Self {
            raw,
            origin,
            source,
            unit_has_bare_name: false,
            rank: Rank::default(),
            folded,
            key,
            label: label.into(),
            family: family.map(SmolStr::from),
            shape,
        }
    }

    /// Sightings that share this may be one function, or need telling apart. Either takes DWARF.
    pub fn family(&self) -> &SmolStr {
        self.family.as_ref().unwrap_or(&self.label)
    }

    /// Whether the label shows a location even if nothing collides with it.
    pub fn is_anonymous(&self) -> bool {
        self.shape.is_anonymous
    }

    /// The language, where the name shows it.
    pub fn language(&self) -> Option<Language> {
        self.shape.language
    }

    /// The raw names and labels by which a filter finds folded code.
    pub(super) fn folded_aliases(&self, naming: Naming) -> Vec<String> {
        let raws = self.folded.iter().chain([&self.raw]).filter(|_| !self.folded.is_empty());
        raws.flat_map(|&raw| [raw.into(), spell(&Name::parse(raw), naming)]).collect()
    }

    /// The name of the function, if this is only a part, clone or version of it.
    pub fn piece_of(&self) -> Option<&str> {
        self.shape.is_piece.then_some(&self.key)
    }
}

/// Whether a symbol is a part, clone or version, and not the main symbol of its function.
pub(crate) fn is_piece(name: &Name) -> bool {
    let classes = [SuffixClass::Part, SuffixClass::Clone, SuffixClass::Multiversion];
    name.suffixes().iter().any(|suffix| classes.contains(&suffix.class))
}

fn spell(name: &Name, naming: Naming) -> String {
    match (naming.raw, naming.by_symbol) {
        (true, true) => name.raw().into(),
        (true, false) => name.identity().into(),
        (false, true) => name.piece_label().into(),
        (false, false) => name.label().into(),
    }
}

pub(crate) fn folded_label(first: &str, others: &[&str], naming: Naming) -> String {
    let mut labels = vec![first.to_owned()];
    let mut others = others.iter();
    while labels.len() < FOLDED_NAMES_SHOWN
        && let Some(raw) = others.next()
    {
        let name = Name::parse(raw);
        let label = spell(&name, naming);
        let is_short = naming.short && name.language() != Some(Language::Ocaml);
        let label = if is_short { fold_generics(&label).into_owned() } else { label };
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    labels.sort();
    labels.extend((others.len() > 0).then(|| format!("{} more", others.len())));
    labels.join(" | ")
}
