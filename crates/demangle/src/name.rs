//! A symbol taken apart, and the texts that are made from its parts.

use std::borrow::Cow;

use crate::closures::{self, Numbered};
use crate::limits::MAX_MANGLED_LEN;
use crate::registry::{self, Detail, Language};
use crate::suffix::{self, Suffix, SuffixClass};
use crate::{ocaml, rust};

const PLT: &str = "@plt";

/// A symbol, split into its stem, suffixes, version and `@plt`.
#[derive(Clone, Debug)]
pub struct Name<'a> {
    raw: &'a str,
    stem: &'a str,
    language: Option<Language>,
    suffixes: Vec<Suffix<'a>>,
    version: Option<&'a str>,
    is_plt: bool,
}

impl<'a> Name<'a> {
    /// Splits `raw` without demangling it. Allocates only if there is a suffix.
    ///
    /// Text that no compiler would emit as a symbol, such as the JIT name `int W.hot(int)`, has no suffixes.
    pub fn parse(raw: &'a str) -> Name<'a> {
        let without_plt = raw.strip_suffix(PLT).filter(|target| !target.is_empty());
        let mut symbol = without_plt.unwrap_or(raw);
        let is_plt = without_plt.is_some();
        let mut name =
            Name { raw, stem: symbol, language: None, suffixes: Vec::new(), version: None, is_plt };

        let is_decorated = memchr::memchr2(b'.', b'@', symbol.as_bytes()).is_some();
        if is_decorated {
            if !is_linker_symbol(symbol) {
                return name;
            }
            if let Some(at) = memchr::memchr(b'@', symbol.as_bytes()) {
                name.version = Some(&symbol[at..]);
                symbol = &symbol[..at];
            }
        }
        if let Some((prefix, scalar)) = suffix::split_simd_prefix(symbol) {
            name.suffixes.push(prefix);
            symbol = scalar;
        }
        let first_dot = if is_decorated { memchr::memchr(b'.', symbol.as_bytes()) } else { None };
        let mut stem_len = first_dot.unwrap_or(symbol.len());
        if let Some((language, len)) = registry::recognise(symbol, stem_len) {
            name.language = Some(language);
            stem_len = len;
        }
        let (stem, chain) = symbol.split_at(stem_len);
        name.stem = stem;
        if !chain.is_empty() {
            name.suffixes.extend(suffix::classify_chain(chain));
        }
        name
    }

    /// The text that was parsed.
    pub fn raw(&self) -> &'a str {
        self.raw
    }

    /// The language, judged by the shape of the name. The name may still fail to demangle.
    pub fn language(&self) -> Option<Language> {
        self.language
    }

    /// The suffixes from left to right. A SIMD prefix comes first.
    pub fn suffixes(&self) -> &[Suffix<'a>] {
        &self.suffixes
    }

    /// The symbol version with its marker: `@@GLIBC_2.17` or `@GLIBC_2.2.5`.
    pub fn version(&self) -> Option<&'a str> {
        self.version
    }

    /// Whether the name ends in `@plt`.
    pub fn is_plt(&self) -> bool {
        self.is_plt
    }

    /// The linkage name of the source function, which itself parses as a `Name`.
    ///
    /// Parts, clones, multiversions, local renamings and the version are gone; `.__uniq.N`, unknown suffixes
    /// and `@plt` stay. The variants of a C++ constructor or destructor share one spelling, except the deleting
    /// destructor, which does other work. So do the copies that several crates make of one Rust v0 instance.
    /// Two `static` functions can have one identity: only their declarations tell them apart.
    pub fn identity(&self) -> Cow<'a, str> {
        let stem = match self.language.and_then(Language::scheme) {
            Some(scheme) => scheme.canonical_stem(scheme.source_stem(self.stem)),
            None => Cow::Borrowed(self.stem),
        };
        self.decorate(stem, is_part_of_identity, None)
    }

    /// The shortest label of the source function: no parameters, return type, Rust hash or version. Unknown
    /// suffixes, `@plt` and OCaml stamps stay.
    ///
    /// A C++ function's parameters are not even read, so damage to them goes unnoticed. A function that
    /// encloses a lambda or a local class keeps its own: `f(int)::{lambda()#1}::operator()`.
    pub fn label(&self) -> Cow<'a, str> {
        self.decorate(self.source_text(Detail::Label), |class| class == SuffixClass::Unknown, None)
    }

    /// The label with what tells C++ overloads apart: parameters, qualifiers, and `[deleting]` after a
    /// deleting destructor.
    pub fn signature(&self) -> Cow<'a, str> {
        self.decorate(self.source_text(Detail::Signature), |class| class == SuffixClass::Unknown, None)
    }

    /// The label of this very symbol, such as `ns::split.cold`: it keeps the version, and every suffix that is
    /// not [`Local`](SuffixClass::Local) or [`Unique`](SuffixClass::Unique).
    pub fn piece_label(&self) -> Cow<'a, str> {
        let is_shown = |class| !matches!(class, SuffixClass::Local | SuffixClass::Unique);
        self.decorate(self.source_text(Detail::Label), is_shown, self.version)
    }

    /// What a filter like `c++filt` prints: return type, parameters, suffixes and version. Rust names lose
    /// their hashes and `.llvm.N`. A name that does not demangle comes back unchanged.
    pub fn full(&self) -> Cow<'a, str> {
        let mut text = self.buffer();
        self.write_full(&mut text).map_or(Cow::Borrowed(self.raw), |()| Cow::Owned(text))
    }

    /// The identity without what a rebuild changes: Rust hashes and crate disambiguators, and OCaml stamps.
    /// Overloads stay apart.
    pub fn match_key(&self) -> Cow<'a, str> {
        let scheme = self.language.and_then(Language::scheme).filter(|_| self.is_within_limit());
        match scheme.and_then(|scheme| scheme.stable_key(self.stem)) {
            Some(key) => self.decorate(Cow::Owned(key), is_part_of_identity, None),
            None => self.identity(),
        }
    }

    /// Text that all symbols of one binary with the same [`match_key`](Self::match_key) share, and few others.
    /// Nothing is demangled, so it is cheap enough for a whole symbol table.
    pub fn kin(&self) -> &'a str {
        match self.language {
            Some(Language::Ocaml) => {
                let stamped = self.stem.trim_suffix("_code");
                stamped.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_')
            }
            _ => self.unhashed().unwrap_or(self.stem),
        }
    }

    /// The signature without the numbers of its closures, if it has any. Most other names are not demangled.
    pub fn numbered(&self) -> Option<Numbered> {
        self.numbered_if(|_| true)
    }

    /// What the symbols of one binary share if they differ only in the numbers of closures, and few others.
    pub fn sketch(&self) -> u64 {
        match self.language {
            Some(Language::Rust) => closures::sketch(rust::without_last_crate(self.stem)),
            Some(Language::Cpp) => closures::sketch(self.stem),
            _ => 0,
        }
    }

    /// [`numbered`](Self::numbered), but demangles only if the [`sketch`](Self::sketch) is wanted.
    pub fn numbered_if(&self, is_wanted: impl FnOnce(u64) -> bool) -> Option<Numbered> {
        let has = |code: &str| self.stem.contains(code);
        let may_have_one = match self.language {
            None => return Numbered::parse(self.raw),
            Some(Language::Rust) => self.stem.starts_with("_R") && has("NC"),
            Some(Language::Cpp) => has("Ul") || has("Ut") || has("$_"),
            Some(_) => false,
        };
        (may_have_one && is_wanted(self.sketch())).then(|| Numbered::parse(&self.signature()))?
    }

    /// For OCaml, the label without its stamp: `Names.loop` for `Names.loop_85`.
    pub fn unstamped_label(&self) -> Option<String> {
        (self.language == Some(Language::Ocaml)).then(|| self.match_key().into_owned())
    }

    /// For a legacy Rust name, the mangled text before its hash. Different hashes may be different instances of a
    /// generic or two crates' copies of one instance, and only debugging information can tell.
    pub fn unhashed(&self) -> Option<&'a str> {
        rust::without_hash(self.stem).filter(|_| self.language == Some(Language::Rust))
    }

    /// Whether this is an anonymous OCaml function: `fun_N`, or flambda's `anon_fn[…]_N`.
    pub fn is_anonymous(&self) -> bool {
        self.language == Some(Language::Ocaml) && self.is_within_limit() && ocaml::is_anonymous(self.stem)
    }

    /// Appends [`full`](Self::full), or fails and leaves part of it in `out`.
    pub(crate) fn write_full(&self, out: &mut String) -> Option<()> {
        let scheme = self.language?.scheme().filter(|_| self.is_within_limit())?;
        scheme.demangle(self.stem, Detail::Full, out)?;
        for &suffix in &self.suffixes {
            scheme.write_suffix(suffix, out);
        }
        out.extend(self.version.into_iter().chain(self.is_plt.then_some(PLT)));
        Some(())
    }

    fn is_within_limit(&self) -> bool {
        self.stem.len() <= MAX_MANGLED_LEN
    }

    fn buffer(&self) -> String {
        String::with_capacity(if self.language.is_some() { 2 * self.stem.len() } else { 0 })
    }

    fn source_text(&self, detail: Detail) -> Cow<'a, str> {
        let Some(scheme) = self.language.and_then(Language::scheme).filter(|_| self.is_within_limit()) else {
            return Cow::Borrowed(self.stem);
        };
        let stem = scheme.source_stem(self.stem);
        let mut text = self.buffer();
        scheme.demangle(stem, detail, &mut text).map_or(Cow::Borrowed(stem), |()| Cow::Owned(text))
    }

    /// Puts the chosen suffixes, `version` and `@plt` back around `text`.
    fn decorate(
        &self,
        mut text: Cow<'a, str>,
        keeps: fn(SuffixClass) -> bool,
        version: Option<&str>,
    ) -> Cow<'a, str> {
        for suffix in self.suffixes.iter().filter(|suffix| keeps(suffix.class)) {
            if suffix.is_prefix() {
                text.to_mut().insert_str(0, suffix.text);
            } else {
                text.to_mut().push_str(suffix.text);
            }
        }
        for ending in version.into_iter().chain(self.is_plt.then_some(PLT)) {
            text.to_mut().push_str(ending);
        }
        text
    }
}

fn is_part_of_identity(class: SuffixClass) -> bool {
    matches!(class, SuffixClass::Unique | SuffixClass::Unknown)
}

/// Whether dots and `@` in `text` can be a compiler's. JIT names hold paths and spaces; assembler labels start
/// with a dot.
fn is_linker_symbol(text: &str) -> bool {
    // Without an early exit the loop is vectorised.
    let is_plain = text
        .bytes()
        .fold(true, |so_far, byte| so_far & (is_symbol_byte(byte) | (byte == b'@') | !byte.is_ascii()));
    is_plain && !text.starts_with(['.', '@'])
}

pub(crate) fn is_symbol_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'.') | (byte == b'$')
}
