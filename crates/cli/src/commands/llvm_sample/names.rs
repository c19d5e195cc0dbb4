//! The name by which clang will look a function up.

use foldhash::HashMap;
use perfread_binaries::{SourceFrame, Storage};
use perfread_demangle::{Name, SuffixClass};
use perfread_output::llvm_sample::can_spell;

pub struct Names<'s> {
    storage: &'s Storage,
    known: HashMap<&'s str, Option<&'s str>>,
}

impl<'s> Names<'s> {
    pub fn new(storage: &'s Storage) -> Self {
        Self { storage, known: HashMap::default() }
    }

    /// That of the function that holds code, from its DWARF and its symbol.
    pub fn of_host(&mut self, frame: &SourceFrame<'s>, symbol: &'s str) -> Option<&'s str> {
        // DWARF tells which of several aliases was compiled, but may leave a C++ name unmangled.
        let is_mangled = |name: &str| name.starts_with("_Z");
        let is_linkage_name = |name: &&str| is_mangled(name) || !(is_mangled(symbol) || name.contains("::"));
        self.whole(frame.function.filter(is_linkage_name).unwrap_or(symbol))
    }

    /// `raw` without the suffixes that were added after clang read the profile.
    pub fn whole(&mut self, raw: &'s str) -> Option<&'s str> {
        *self.known.entry(raw).or_insert_with(|| {
            let name = Name::parse(raw);
            let mut whole = raw.trim_suffix(name.version().unwrap_or_default()).to_owned();
            for suffix in name.suffixes().iter().rev() {
                let is_kept = matches!(suffix.class, SuffixClass::Unique | SuffixClass::Unknown);
                if let Some(start) = whole.rfind(suffix.text).filter(|_| !is_kept) {
                    whole.replace_range(start..start + suffix.text.len(), "");
                }
            }
            can_spell(&whole).then(|| self.storage.keep_text(whole))
        })
    }
}

/// Whether a jump to the start of this symbol is no call, since it only continues a function.
pub fn is_part(symbol: &str) -> bool {
    Name::parse(symbol).suffixes().iter().any(|suffix| suffix.class == SuffixClass::Part)
}
