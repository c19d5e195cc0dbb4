//! Identical code folding: one address that is several functions, and which of them a call meant.

use perfread_binaries::{Binary, Binding, Symbol};
use perfread_demangle::Name;
use perfread_profile::SiteId;

use super::Namer;

/// The names of the different functions at a symbol, the preferred one first. Aliases of one function are left out.
pub(super) fn functions_at<'s>(symbol: &Symbol<'s>, binary: Option<&Binary<'s>>) -> Vec<&'s str> {
    let preferred = symbol.names[0].text;
    let (Some(binary), 2..) = (binary, symbol.names.len()) else { return vec![preferred] };
    let parsed = symbol
        .names
        .iter()
        .filter(|name| name.is_function)
        .map(|name| (Name::parse(name.text), name.binding));
    let mut candidates: Vec<_> = parsed.map(|(name, binding)| (name.identity(), name, binding)).collect();
    let mut seen = foldhash::HashSet::default();
    candidates.retain(|(identity, ..)| seen.insert(identity.clone()));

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
        vec![preferred]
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
