//! Gives the innermost frame of each site its line. Only the line tables that hold a wanted site are read.

use perfread_binaries::Dwarf;

use super::{ModuleNamer, NamedSite};

impl<'s> ModuleNamer<'s> {
    /// `places` tells where each site is in the `sorted` addresses.
    pub(super) fn add_lines(
        &self,
        named: &mut [NamedSite<'s>],
        places: &[Option<usize>],
        sorted: &[u64],
        dwarf: &Dwarf<'s>,
        places_of: Option<&str>,
    ) {
        let answering: Vec<_> = places_of.map_or_else(Vec::new, |name| {
            self.functions.known().iter().map(|known| known.function.answers_to(name)).collect()
        });
        // Code without a name has no label yet, so it may be wanted.
        let is_wanted = |site: &NamedSite| {
            site.frames.iter().any(|frame| answering.get(frame.0 as usize).is_none_or(|&answers| answers))
        };
        let wanted = named.iter_mut().zip(places).filter(|(site, _)| is_wanted(site));
        let mut wanted: Vec<_> = wanted.filter_map(|(site, &place)| Some((sorted[place?], site))).collect();
        wanted.sort_by_key(|&(address, _)| address);
        let addresses: Vec<_> = wanted.iter().map(|&(address, _)| address).collect();
        for ((_, site), line) in wanted.into_iter().zip(dwarf.lines(&addresses)) {
            let innermost = site.frames.len() - 1;
            site.frames[innermost].1 = line;
        }
    }
}
