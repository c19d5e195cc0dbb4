//! Finds the symbol, or failing that the unwind entry, that covers each site.

use std::sync::Arc;

use perfread_binaries::Symbol;
use perfread_profile::SiteId;
use rayon::prelude::*;

use super::sources::Symbols;
use crate::walk::SiteKey;

/// Symbols are looked up in runs of this many sites, each run on one thread.
const RUN: usize = 1024;

/// What covers a site.
#[derive(Clone)]
pub(super) enum Cover<'s> {
    Symbol(Arc<Symbol<'s>>),
    /// The file offset of an unwind entry's start.
    Range(u64),
    Nothing,
}

impl Cover<'_> {
    pub fn is_label(&self) -> bool {
        matches!(self, Self::Symbol(symbol) if symbol.is_label())
    }
}

pub(super) fn find_covers<'s>(
    sites: &[(SiteKey, SiteId)],
    addresses: &[Option<u64>],
    symbols: &Symbols<'_, 's>,
) -> Vec<Cover<'s>> {
    let cover_run = |(sites, addresses): (&[(SiteKey, SiteId)], &[Option<u64>])| {
        let mut latest: Option<(std::ops::Range<u64>, u32, Arc<Symbol<'s>>)> = None;
        let cover = |(&(site, _), &address): (&(SiteKey, SiteId), &Option<u64>)| {
            let Some(address) = address else { return Cover::Nothing };
            if !latest
                .as_ref()
                .is_some_and(|(same, variant, _)| same.contains(&address) && *variant == site.variant())
            {
                latest = symbols
                    .at(address, site.variant())
                    .map(|symbol| (address..symbol.same_until, site.variant(), Arc::new(symbol)));
            }
            match (&latest, symbols.binary()) {
                (Some((.., symbol)), _) => Cover::Symbol(symbol.clone()),
                (None, binary) => binary
                    .and_then(|it| it.offset_of(it.unwind_range(address)?.start))
                    .map_or(Cover::Nothing, Cover::Range),
            }
        };
        sites.iter().zip(addresses).map(cover).collect::<Vec<_>>()
    };
    sites.par_chunks(RUN).zip(addresses.par_chunks(RUN)).flat_map_iter(cover_run).collect()
}
