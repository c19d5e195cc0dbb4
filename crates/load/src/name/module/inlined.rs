//! Turns DWARF's scopes into the inlined frames of a module's sites.

use std::sync::Arc;

use foldhash::HashMap;
use perfread_binaries::{Declaration, Scopes};
use perfread_profile::SiteId;
use perfread_profile::names::{Origin, Rank, Sighting};
use rayon::prelude::*;

use super::{ModuleNamer, NamedSite, source_of};
use crate::walk::SiteKey;

/// A declaration, its host where that matters, and when it was first met.
type Inlining<'a, 's> = (&'a Arc<Declaration<'s>>, u32, Rank);

impl<'s> ModuleNamer<'s> {
    /// Appends the inlined functions to each site's frames, and with `needs_lines` the lines of their calls.
    pub(super) fn add_inlined(
        &mut self,
        named: &mut [NamedSite<'s>],
        sites: &[(SiteKey, SiteId)],
        places: &[Option<usize>],
        scopes: &[Scopes<'s>],
        needs_lines: bool,
    ) {
        let naming = self.naming;
        let host_of = |site: &NamedSite| if naming.by_symbol { site.frames[0].0 } else { 0 };
        let inlined_at = |place: Option<usize>| {
            let scopes = place.and_then(|place| scopes[place].get(1..)).unwrap_or_default();
            scopes.iter().filter(|scope| scope.function.linkage_name.is_some() && !scope.is_own_part)
        };
        // Every unit has its own copy of a header function's declaration, so pointers only save hashing.
        let mut position_of: HashMap<(*const Declaration, u32), usize> = HashMap::default();
        let mut position_by_content: HashMap<(&Arc<Declaration<'s>>, u32), usize> =
            HashMap::with_capacity_and_hasher(scopes.len() / 2, Default::default());
        let mut distinct: Vec<Inlining<'_, 's>> = Vec::new();
        for ((site, &place), (_, id)) in named.iter_mut().zip(places).zip(sites) {
            let host = host_of(site);
            let inner_frames = (0..inlined_at(place).count() as u32).rev();
            for (scope, inner_frames) in inlined_at(place).zip(inner_frames) {
                let rank = Rank { site: id.0, inner_frames };
                let position =
                    *position_of.entry((Arc::as_ptr(&scope.function), host)).or_insert_with(|| {
                        *position_by_content.entry((&scope.function, host)).or_insert_with(|| {
                            distinct.push((&scope.function, host, rank));
                            distinct.len() - 1
                        })
                    });
                distinct[position].2 = distinct[position].2.min(rank);
                let caller = site.frames.len() - 1;
                site.frames[caller].1 = scope.called_from.filter(|_| needs_lines);
                site.frames.push((position as u32, None));
            }
        }

        let sight = |&(declaration, host, rank): &Inlining<'_, 's>| {
            self.of_inlined.get(&(declaration.clone(), host)).copied().ok_or_else(|| {
                let raw = declaration.linkage_name.unwrap_or_default();
                let mut sighting =
                    Sighting::new(raw, Origin::Inlined { host: host as usize }, Vec::new(), naming);
                (sighting.source, sighting.rank) = (source_of(declaration), rank);
                Box::new(sighting)
            })
        };
        let sightings: Vec<_> = distinct.par_iter().with_min_len(64).map(sight).collect();
        self.functions.reserve(sightings.iter().filter(|known| known.is_err()).count());
        let add = |(known, &(declaration, host, _)): (Result<u32, Box<Sighting<'s>>>, &Inlining<'_, 's>)| {
            known.unwrap_or_else(|sighting| {
                let function = self.functions.add(*sighting) as u32;
                self.of_inlined.extend(naming.streaming.then(|| ((declaration.clone(), host), function)));
                function
            })
        };
        let functions: Vec<u32> = sightings.into_iter().zip(&distinct).map(add).collect();
        named
            .iter_mut()
            .flat_map(|site| &mut site.frames[1..])
            .for_each(|frame| frame.0 = functions[frame.0 as usize]);
    }
}
