//! Classifies what compilers add to a function's linkage name.

/// What a suffix says about a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SuffixClass {
    /// A piece split off the function: `.cold`, `.part.0`, `._omp_fn.1`, a coroutine's `.resume`.
    Part,
    /// A specialised copy: `.isra.0`, `.constprop.1`, `.localalias`, or the SIMD prefix `_ZGVdN4v_`.
    Clone,
    /// A version for one kind of processor, or its dispatcher: `.avx2`, `.default`, `.resolver`.
    Multiversion,
    /// A promoted or renamed local: `.llvm.N`, `.lto_priv.N`, `.N`. Two such symbols may be two functions or
    /// two copies of one; only their declarations can tell.
    Local,
    /// `.__uniq.N`. Different numbers are different functions.
    Unique,
    /// Anything else. It keeps the symbol apart.
    Unknown,
}

impl SuffixClass {
    /// The variant's name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            SuffixClass::Part => "part",
            SuffixClass::Clone => "clone",
            SuffixClass::Multiversion => "multiversion",
            SuffixClass::Local => "local",
            SuffixClass::Unique => "unique",
            SuffixClass::Unknown => "unknown",
        }
    }
}

/// One link in a chain such as `.constprop.0.isra.0.cold`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Suffix<'a> {
    /// The spelling with its leading dot and its number (`.isra.0`), or a whole SIMD prefix (`_ZGVdN4v_`).
    pub text: &'a str,
    /// What it means.
    pub class: SuffixClass,
}

impl Suffix<'_> {
    pub(crate) fn is_prefix(&self) -> bool {
        !self.text.starts_with('.')
    }
}

/// Splits off the prefix of the vector function ABI: `_ZGV`, instruction set, mask, lanes, parameters, `_`.
pub(crate) fn split_simd_prefix(symbol: &str) -> Option<(Suffix<'_>, &str)> {
    // C++ guard variables also start with `_ZGV`, but go on with a capital or a digit.
    let [b'_', b'Z', b'G', b'V', b'a'..=b'z', b'N' | b'M', b'0'..=b'9' | b'x', rest @ ..] = symbol.as_bytes()
    else {
        return None;
    };
    let parameters = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let [b'_', scalar @ ..] = &rest[parameters..] else { return None };
    let (text, scalar) = symbol.split_at(symbol.len() - scalar.len());
    (!scalar.is_empty() && !scalar.starts_with('.'))
        .then_some((Suffix { text, class: SuffixClass::Clone }, scalar))
}

/// Classifies each suffix of `chain`, which is empty or starts with a dot.
pub(crate) fn classify_chain(mut chain: &str) -> impl Iterator<Item = Suffix<'_>> {
    std::iter::from_fn(move || {
        let (class, len) = classify_first(chain)?;
        let (text, rest) = chain.split_at(len);
        chain = rest;
        Some(Suffix { text, class })
    })
}

fn classify_first(chain: &str) -> Option<(SuffixClass, usize)> {
    let mut words = chain.strip_prefix('.')?.split('.');
    let word = words.next()?;
    let mut len = 1 + word.len();
    let mut take = |accepts: fn(&str) -> bool| {
        let taken = words.clone().next().filter(|word| accepts(word)).inspect(|word| len += 1 + word.len());
        taken.and_then(|_| words.next()).is_some()
    };
    let class = match word {
        "cold" | "warm" | "part" | "__part" | "_omp_fn" => {
            take(is_decimal);
            SuffixClass::Part
        }
        "resume" | "destroy" | "cleanup" | "actor" => SuffixClass::Part,
        "isra" | "constprop" | "specialized" | "localalias" => {
            take(is_decimal);
            SuffixClass::Clone
        }
        "llvm" | "lto_priv" if take(is_hex) => SuffixClass::Local,
        "__uniq" if take(is_hex) => SuffixClass::Unique,
        _ if is_decimal(word) => SuffixClass::Local,
        _ if is_target(word) => {
            // clang spells SSE 4.2 with a dot, and then numbers the version: `.sse4.2.1`.
            while take(is_decimal) {}
            SuffixClass::Multiversion
        }
        _ => {
            // The number may be all that tells two unknown pieces apart.
            while take(is_decimal) {}
            SuffixClass::Unknown
        }
    };
    Some((class, len))
}

fn is_target(word: &str) -> bool {
    const FEATURES: &[&str] = &[
        "aes",
        "bmi",
        "bmi2",
        "cmov",
        "f16c",
        "fma",
        "fma4",
        "gfni",
        "lzcnt",
        "mmx",
        "pclmul",
        "popcnt",
        "sha",
        "vaes",
        "vpclmulqdq",
        "xop",
        "avx",
        "avxvnni",
        "sse",
        "ssse3",
    ];
    // AArch64 versions are `_M` and a feature.
    const FAMILIES: &[&str] = &["arch_", "avx2", "avx512", "avx10", "sse2", "sse3", "sse4", "_M"];
    // gcc joins the features of one version with `_`.
    let first_feature = word.split('_').next().unwrap_or(word);
    matches!(word, "default" | "resolver" | "ifunc")
        || FEATURES.contains(&first_feature)
        || FAMILIES.iter().any(|family| word.starts_with(family))
}

pub(crate) fn is_decimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
