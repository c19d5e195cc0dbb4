//! Identical code folding: one address that is several functions, and which of them a call meant.

use std::borrow::Cow;

use perfread_binaries::{Binary, Binding, Symbol};
use perfread_demangle::Name;
use perfread_profile::SiteId;
use rayon::prelude::*;

use super::Namer;

/// A name of a symbol, with its identity.
type Candidate<'s> = (Cow<'s, str>, Name<'s>, Binding);

/// For each symbol, the names of its different functions, the preferred one first. Aliases of one function are left out.
pub(super) fn functions_at<'s>(symbols: &[&Symbol<'s>], binary: Option<&Binary<'s>>) -> Vec<Vec<&'s str>> {
    let Some(binary) = binary else { return symbols.iter().map(|it| vec![it.names[0].text]).collect() };
    let candidates: Vec<_> = symbols.par_iter().with_min_len(64).map(|symbol| candidates(symbol)).collect();
    // Telling aliases from folded functions may read DWARF, which does its own work in parallel.
    symbols.iter().zip(candidates).map(|(symbol, all)| without_aliases(symbol, all, binary)).collect()
}

/// The names that may be different functions.
fn candidates<'s>(symbol: &Symbol<'s>) -> Vec<Candidate<'s>> {
    // Most symbols have one name, which need not be parsed.
    if symbol.names.len() < 2 {
        return Vec::new();
    }
    let parsed = symbol
        .names
        .iter()
        .filter(|name| name.is_function)
        .map(|name| (Name::parse(name.text), name.binding));
    let mut candidates: Vec<_> = parsed.map(|(name, binding)| (name.identity(), name, binding)).collect();
    let mut seen = foldhash::HashSet::default();
    candidates.retain(|(identity, ..)| seen.insert(identity.clone()));
    candidates
}

fn without_aliases<'s>(
    symbol: &Symbol<'s>,
    mut candidates: Vec<Candidate<'s>>,
    binary: &Binary<'s>,
) -> Vec<&'s str> {
    // Mangled names are never declared as aliases. C libraries abound in those, mostly with reserved names.
    let is_c = |name: &Name| name.language().is_none();
    let has_reserved = candidates.iter().any(|(_, name, _)| is_c(name) && name.raw().starts_with('_'));
    if candidates.len() > 1 {
        let can_fold = binary.linker_can_fold();
        candidates.retain(|(identity, name, binding)| {
            let by_dwarf = || {
                binary.dwarf()?.defines_function(identity, symbol.addresses.start, can_fold != Some(false))
            };
            !is_c(name)
                || (!has_reserved
                    && by_dwarf().unwrap_or_else(|| *binding != Binding::Weak && can_fold == Some(true)))
        });
    }
    if candidates.len() > 1 {
        candidates.iter().map(|(_, name, _)| name.raw()).collect()
    } else {
        vec![symbol.names[0].text]
    }
}

impl Namer<'_, '_> {
    pub fn has_folded_code(&self) -> bool {
        self.modules.iter().any(|module| !module.folded.is_empty())
    }

    #[inline]
    pub fn is_folded(&self, site: SiteId) -> bool {
        self.is_folded.get(site.index()) == Some(&true)
    }

    /// The site to use for the folded `callee` below `caller`. If it is a new one, it waits for [`Self::name_pending`].
    pub fn as_called_from(&mut self, caller: SiteId, callee: SiteId) -> SiteId {
        if let Some(&known) = self.resolved_calls.get(&(caller, callee)) {
            return known;
        }
        let variant = self.called_variant(caller, callee);
        let site =
            variant.map_or(callee, |variant| self.number(self.keys[callee.index()].with_variant(variant)));
        self.resolved_calls.insert((caller, callee), site);
        site
    }

    fn called_variant(&self, caller: SiteId, callee: SiteId) -> Option<u32> {
        // A folded caller's DWARF describes only one of its functions.
        let key = self.keys[caller.index()];
        if caller.index() >= self.profile.sites.len() || self.is_folded(caller) || key.variant() != 0 {
            return None;
        }
        let binary = self.machine.binary(&self.modules[self.profile[caller].module.index()].module)?;
        let called = binary.dwarf()?.callee(binary.address_of(key.offset)?.checked_add(1)?)?;
        let called = Name::parse(called.linkage_name?).identity();
        let functions = &self.modules[self.profile[callee].module.index()].folded[&self.folded[&callee]];
        functions.iter().position(|raw| Name::parse(raw).identity() == called).map(|index| index as u32 + 1)
    }
}
