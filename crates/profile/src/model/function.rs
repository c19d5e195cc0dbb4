//! A source function, and what tells it from its namesakes.

use perfread_demangle::Language;
use regex::Regex;
use smol_str::{SmolStr, format_smolstr};

use super::{FunctionId, Line, ModuleId};
use crate::hex::hex_digits;

/// How much is known of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FunctionKind {
    /// It has a name.
    #[default]
    Named,
    /// It is a range of the unwind tables, in stripped code.
    Range,
    /// It is one address.
    Address,
    /// It is no code, but stands for a missing part of a stack.
    Marker,
}

/// What a row is about: a source function, or with symbol granularity one symbol.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Where it is.
    pub module: ModuleId,
    /// How much is known.
    pub kind: FunctionKind,
    /// The language, where the name shows it.
    pub language: Option<Language>,
    /// Whether it is from MLton's tables. Its label has its location, and inlined it keeps its Self.
    pub is_sml: bool,
    /// Text for people, unique within the module. Never a key.
    pub label: SmolStr,
    /// The linkage name without the suffixes that add up; empty for code without a name.
    pub name: Box<str>,
    /// Few have any, and junk in stacks can make a function of every other frame.
    pub other_names: Option<Box<OtherNames>>,
    /// Where it is defined, if that was read.
    pub declaration: Option<Line>,
    /// What finds it again in another profile. Read along with all declarations.
    pub traits: Option<Box<Traits>>,
}

/// What a function is called beside its label and its linkage name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OtherNames {
    /// The label without what was added to make it unique; empty if nothing was.
    pub plain_label: SmolStr,
    /// What reports with other functions may call it. Only found where a filter may be such a label.
    pub labels: Box<[String]>,
    /// The symbols of its pieces, and the functions folded with it.
    pub aliases: Vec<String>,
}

impl OtherNames {
    /// The value for [`Function::other_names`], if there are only aliases.
    pub fn of_aliases(aliases: Vec<String>) -> Option<Box<Self>> {
        Self { aliases, ..Self::default() }.unless_empty()
    }

    /// The value for [`Function::other_names`].
    pub fn unless_empty(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}

/// What tells a function from those of the same name that its profile may not have met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    /// For a legacy Rust name, the name in the source, which has the type arguments.
    pub source_name: Option<String>,
    /// The file that was compiled.
    pub unit: Option<String>,
    /// Where its symbol starts. A function that was only met inlined has none.
    pub address: Option<u64>,
    /// The symbol at `address`, if only that tells it from namesakes, because no file is known for its local symbols.
    pub fileless_symbol: Option<String>,
    /// Set if the binary has other functions with the same match key.
    pub namesake: Option<Namesake>,
    /// Set if its symbol has numbered closures in it.
    pub sibling: Option<Sibling>,
    /// Whether it stands for functions of different builds that could not be paired.
    pub is_ambiguous: bool,
}

/// One of several functions of a binary that differ only in what a rebuild can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Namesake {
    /// Its place among them, by the name of their unit and then in the order of the symbol table.
    pub position: u32,
    /// How many there are.
    pub count: u32,
    /// The bytes of its code.
    pub size: u32,
}

/// One of the symbols of a binary that differ only in the numbers of their closures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sibling {
    /// Its place among them, by number.
    pub position: u32,
    /// How many there are.
    pub count: u32,
    /// The bytes of its code.
    pub size: u32,
    /// A digest of the numbers of all of them. Saved profiles hold it, so its formula must stay.
    pub numbering: u32,
}

impl FunctionId {
    /// The root of stacks that could not be unwound to their end.
    pub const TRUNCATED: Self = Self(0);
    /// The root of stacks that go on in memory that was not copied.
    pub const STACK_SWITCH: Self = Self(1);
    /// Holds the Self of samples whose every frame is hidden.
    pub const HIDDEN: Self = Self(2);
    /// Stands for all [junk](super::Profile::is_junk), where a query merges that. No site has it.
    pub const JUNK: Self = Self(3);
}

impl Function {
    /// The functions that every profile starts with.
    pub(super) fn markers() -> [Self; 4] {
        ["[truncated]", "[stack switch]", "[hidden]", "[unknown]"].map(|label| Self {
            kind: FunctionKind::Marker,
            label: label.into(),
            name: label.into(),
            ..Self::default()
        })
    }

    /// Code without a name: the range or the address at `offset` in the module called `module_name`.
    pub fn unnamed(kind: FunctionKind, offset: u64, module_name: &str) -> Self {
        let label = match (kind, offset) {
            (FunctionKind::Range, _) => format_smolstr!("{module_name}+{offset:#x}"),
            (_, 0) => SmolStr::new_static("0000000000000000"),
            _ => {
                let mut text = *b"0x0000000000000000";
                text[2..].copy_from_slice(&hex_digits(offset));
                SmolStr::new_inline(str::from_utf8(&text).unwrap_or_default())
            }
        };
        Self { kind, label, ..Self::default() }
    }

    /// The label without what was added to make it unique.
    pub fn plain_label(&self) -> &str {
        self.label_before_additions().unwrap_or(&self.label)
    }

    /// The same, if anything was added.
    pub fn label_before_additions(&self) -> Option<&str> {
        Some(&*self.other_names.as_ref()?.plain_label).filter(|plain| !plain.is_empty())
    }

    /// Gives it a label to which nothing was added.
    pub(crate) fn replace_label(&mut self, label: SmolStr) {
        self.label = label;
        if let Some(other) = &mut self.other_names {
            other.plain_label = SmolStr::default();
        }
    }

    /// See [`OtherNames::aliases`].
    pub fn aliases(&self) -> &[String] {
        self.other_names.as_ref().map_or_default(|other| &other.aliases[..])
    }

    pub(crate) fn other_labels(&self) -> &[String] {
        self.other_names.as_ref().map_or_default(|other| &other.labels[..])
    }

    pub(crate) fn other_names_mut(&mut self) -> &mut OtherNames {
        self.other_names.get_or_insert_default()
    }

    /// Lets it answer to its labels as they read beside a namesake from another binary.
    pub fn add_labels_with_module(&mut self, module_name: &str) {
        let labels = [&self.label, self.plain_label()]
            .into_iter()
            .chain(self.other_labels().iter().map(String::as_str));
        let added = labels.map(|label| format!("{label} [{module_name}]"));
        self.other_names_mut().labels = self.other_labels().iter().cloned().chain(added).collect();
    }

    /// Whether `name` is one of its spellings, or a part of its plain label.
    pub fn answers_to(&self, name: &str) -> bool {
        self.plain_label().contains(name) || self.spellings().any(|spelling| spelling == name)
    }

    /// Its traits, which are all absent if they were not read.
    pub fn traits(&self) -> &Traits {
        static NONE: Traits = Traits {
            source_name: None,
            unit: None,
            address: None,
            fileless_symbol: None,
            namesake: None,
            sibling: None,
            is_ambiguous: false,
        };
        self.traits.as_deref().unwrap_or(&NONE)
    }

    /// Whether the code has no name.
    pub fn is_unresolved(&self) -> bool {
        matches!(self.kind, FunctionKind::Range | FunctionKind::Address)
    }

    /// Whether it stands for several functions whose code the linker made one.
    pub(crate) fn is_folded(&self) -> bool {
        self.plain_label().contains(" | ")
    }

    /// Every text by which a user may refer to it.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        [&self.label, self.plain_label(), &self.name]
            .into_iter()
            .chain(self.aliases().iter().chain(self.other_labels()).map(String::as_str))
    }

    /// Whether `pattern` matches the label. Other spellings count only in full, since hashes and paths match by chance.
    pub fn matches(&self, pattern: &Regex) -> bool {
        let in_full = |name: &str| pattern.find(name).is_some_and(|found| found.len() == name.len());
        pattern.is_match(&self.label)
            || pattern.is_match(self.plain_label())
            || self.spellings().skip(2).any(in_full)
    }
}
