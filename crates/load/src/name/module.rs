//! Names the sites of one module: symbols first, then only as much DWARF as the query and the names need.

mod inlined;
mod lines;
mod mlton;
mod namesakes;

use std::sync::Arc;

use foldhash::HashMap;
use perfread_binaries::{Binary, Binding, Declaration, Position, Scopes, Symbol};
use perfread_profile::names::{
    FunctionSet, Known, Naming, Origin, Place, Rank, Sighting, Source, TableSymbol,
};
use perfread_profile::{Function, FunctionId, FunctionKind, SiteId};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::covers::{Cover, find_covers};
use super::folding::functions_at;
use super::sources::Symbols;
use crate::machine::Module;
use crate::options::Needs;
use crate::walk::SiteKey;

pub(super) struct NamedSite<'s> {
    pub address: u64,
    pub symbol_offset: u32,
    /// Where its symbol starts, if that holds several functions.
    pub folded: Option<u64>,
    /// Indexes into the module's functions, outermost first, each with its line.
    pub frames: SmallVec<(u32, Option<Position<'s>>), 1>,
}

/// Indexes of functions from here on are those of code without a name.
const FIRST_UNNAMED: u32 = 1 << 31;

/// A symbol's start and the site's variant.
type SymbolKey = (u64, u32);

/// A symbol that has not been met before, with the first site in it.
struct NewSymbol<'s> {
    key: SymbolKey,
    site: usize,
    sighting: Sighting<'s>,
    /// All its functions, if it holds several.
    folded: Option<Vec<&'s str>>,
}

/// What the symbols and the DWARF of a module say about some sites.
pub(super) struct LookedUp<'s> {
    /// By site.
    addresses: Vec<Option<u64>>,
    covers: Vec<Cover<'s>>,
    /// Where each site is in `sorted` and `scopes`.
    places: Vec<Option<usize>>,
    sorted: Vec<u64>,
    scopes: Vec<Scopes<'s>>,
    new: Vec<NewSymbol<'s>>,
}

pub(crate) struct ModuleNamer<'s> {
    pub module: Arc<Module<'s>>,
    pub(super) folded: HashMap<u64, Vec<&'s str>>,
    /// What the profile calls each of `functions`.
    pub(super) function_ids: Vec<FunctionId>,
    /// The same for code without a name, of which junk in stacks can make more than of anything else.
    pub(super) unnamed_ids: Vec<FunctionId>,
    pub(super) new_unnamed: Vec<(FunctionKind, u64)>,
    unnamed: HashMap<(FunctionKind, u64), u32>,
    naming: Naming,
    functions: FunctionSet<'s>,
    of_symbol: HashMap<SymbolKey, u32>,
    /// By declaration and, with symbol granularity, host.
    of_inlined: HashMap<(Arc<Declaration<'s>>, u32), u32>,
    new_functions: Vec<(Option<Position<'s>>, Function)>,
    named: Vec<NamedSite<'s>>,
}

/// A function of DWARF, as the rules for identity take it.
pub fn source_of<'s>(declaration: &Declaration<'s>) -> Source<'s> {
    let Declaration { linkage_name, name, position, unit_path, entry } = *declaration;
    Source { linkage_name, name, declaration: position.map(place_of), unit_path, entry }
}

fn place_of(Position { path, line }: Position) -> Place {
    Place { path, line }
}

fn key_of(symbol: &Symbol, site: SiteKey, naming: Naming) -> SymbolKey {
    (symbol.owner.as_deref().filter(|_| !naming.by_symbol).unwrap_or(symbol).addresses.start, site.variant())
}

impl<'s> ModuleNamer<'s> {
    pub fn new(module: Arc<Module<'s>>, naming: Naming) -> Self {
        Self {
            module,
            folded: HashMap::default(),
            function_ids: Vec::new(),
            unnamed_ids: Vec::new(),
            new_unnamed: Vec::new(),
            unnamed: HashMap::default(),
            naming,
            functions: FunctionSet::new(naming),
            of_symbol: HashMap::default(),
            of_inlined: HashMap::default(),
            new_functions: Vec::new(),
            named: Vec::new(),
        }
    }

    /// The functions that the last call of [`Self::name`] added, with their declarations, and its sites.
    pub(super) fn take_results(&mut self) -> (Vec<(Option<Position<'s>>, Function)>, Vec<NamedSite<'s>>) {
        (std::mem::take(&mut self.new_functions), std::mem::take(&mut self.named))
    }

    pub(super) fn new_function_count(&self) -> usize {
        self.new_functions.len() + self.new_unnamed.len()
    }

    /// What the profile calls the function of a [`NamedSite`]'s frame.
    pub(super) fn function_id(&self, index: u32) -> FunctionId {
        match index.checked_sub(FIRST_UNNAMED) {
            Some(unnamed) => self.unnamed_ids[unnamed as usize],
            None => self.function_ids[index as usize],
        }
    }

    fn unnamed(&mut self, kind: FunctionKind, offset: u64) -> u32 {
        let next = FIRST_UNNAMED + self.unnamed.len() as u32;
        *self.unnamed.entry((kind, offset)).or_insert_with(|| {
            self.new_unnamed.push((kind, offset));
            next
        })
    }

    /// Looks up `sites`, which are sorted by offset. Most of that is done in parallel.
    pub(super) fn look_up(
        &self,
        sites: &[(SiteKey, SiteId)],
        symbols: &Symbols<'_, 's>,
        needs: Needs,
    ) -> LookedUp<'s> {
        let binary = symbols.binary();
        let addresses: Vec<_> = sites.iter().map(|&(key, _)| symbols.address(key)).collect();

        let reads_inlined = needs.examined().inlines;
        let reads_scopes = reads_inlined || needs.declarations || self.naming.streaming;
        let dwarf = binary.filter(|_| reads_scopes || needs.lines).and_then(Binary::dwarf);
        // Segments need not be in the order of their offsets, and DWARF is asked in the order of addresses.
        let mut sorted: Vec<_> = addresses.iter().flatten().copied().filter(|_| dwarf.is_some()).collect();
        sorted.sort_unstable();
        sorted.dedup();
        let (scopes, (covers, mut new)) = rayon::join(
            || {
                let scopes = dwarf.filter(|_| reads_scopes).map(|dwarf| dwarf.scopes(&sorted, reads_inlined));
                scopes.unwrap_or_default()
            },
            || {
                let covers = find_covers(sites, &addresses, symbols);
                let new = self.new_symbols(sites, &covers, symbols);
                (covers, new)
            },
        );
        let places: Vec<_> =
            addresses.iter().map(|address| sorted.binary_search(address.as_ref()?).ok()).collect();
        for symbol in &mut new {
            if let Some(outermost) = places[symbol.site].and_then(|place| scopes.get(place)?.first()) {
                symbol.sighting.source = source_of(&outermost.function);
            }
        }
        if let Some(binary) = binary {
            self.tell_namesakes_apart(&mut new, binary, reads_scopes, needs.declarations);
        }
        LookedUp { addresses, sorted, places, scopes, covers, new }
    }

    /// Names the sites that were looked up, mostly on one thread.
    pub(super) fn name(
        &mut self,
        sites: &[(SiteKey, SiteId)],
        looked_up: LookedUp<'s>,
        binary: Option<&Binary<'s>>,
        needs: Needs,
    ) {
        let LookedUp { addresses, sorted, places, mut scopes, covers, mut new } = looked_up;
        new.sort_by_key(|symbol| symbol.sighting.piece_of().is_some());
        self.functions.reserve(new.len());
        for NewSymbol { key, sighting, folded, .. } in new {
            self.folded.extend(folded.map(|names| (key.0, names)));
            self.of_symbol.insert(key, self.functions.add(sighting) as u32);
        }

        let mut named = Vec::with_capacity(sites.len());
        for ((&(key, _), cover), address) in sites.iter().zip(&covers).zip(&addresses) {
            let (host, symbol) = match cover {
                Cover::Symbol(symbol) => {
                    (self.of_symbol[&key_of(symbol, key, self.naming)], Some(symbol.addresses.start))
                }
                Cover::Range(start) => {
                    let address = binary.and_then(|binary| binary.address_of(*start));
                    (self.unnamed(FunctionKind::Range, *start), address)
                }
                Cover::Nothing => (self.unnamed(FunctionKind::Address, key.offset), None),
            };
            let symbol_offset =
                address.zip(symbol).map_or(0, |(address, start)| address.saturating_sub(start) as u32);
            let folded = symbol.filter(|start| key.variant() == 0 && self.folded.contains_key(start));
            let address = address.filter(|_| binary.is_some()).unwrap_or(key.offset);
            named.push(NamedSite { address, symbol_offset, folded, frames: [(host, None)].into() });
        }
        // The DWARF of folded code describes one of its functions, which may never have run.
        let is_folded = |index: usize| {
            named[index].folded.is_some() || (sites[index].0.variant() != 0 && binary.is_some())
        };
        let places: Vec<_> =
            places.iter().enumerate().map(|(index, place)| place.filter(|_| !is_folded(index))).collect();
        scopes.resize_with(sorted.len(), Scopes::new);
        self.add_inlined(&mut named, sites, &places, &scopes, needs.lines);
        if let Some(dwarf) = binary.filter(|_| needs.lines).and_then(Binary::dwarf) {
            self.add_lines(&mut named, &places, &sorted, dwarf, needs.places_of);
        }
        for site in named.iter_mut().take_while(|_| needs.examined().inlines && !needs.inlines) {
            let line = site.frames[if needs.call_lines { 0 } else { site.frames.len() - 1 }].1;
            site.frames = [(site.frames[0].0, line)].into();
        }
        // MLton's code has only labels, so other binaries are rarely even asked.
        if let Some(mlton) = binary.filter(|_| covers.iter().any(Cover::is_label)).and_then(Binary::mlton) {
            self.add_sml_functions(&mut named, &covers, mlton, needs.lines);
        }

        self.functions.settle_labels();
        if needs.declarations {
            let table = || binary.into_iter().flat_map(Binary::functions);
            self.functions.note_traits(|| {
                let unit_name = move |unit: Option<u32>| binary?.unit_name(unit?);
                table().map(move |(name, size)| TableSymbol {
                    raw: name.text,
                    unit: name.unit,
                    is_global: name.binding != Binding::Local,
                    unit_name: unit_name(name.unit).unwrap_or_default(),
                    size,
                })
            });
        }
        self.named = named;
        // A stream comes back for a few pages at a time, but whole tables are read only the first time.
        let is_first = self.function_ids.is_empty() && self.unnamed_ids.is_empty();
        let read = binary.filter(|_| is_first || !self.naming.streaming);
        rayon::join(|| self.collect_new_functions(), || read.inspect(|binary| binary.release()));
    }

    fn collect_new_functions(&mut self) {
        let declaration =
            |known: &Known<'s>| known.source.declaration.map(|Place { path, line }| Position { path, line });
        // Only a stream, or callers that choose among folded functions, bring more sites.
        self.new_functions = if self.naming.streaming || !self.folded.is_empty() {
            let new = &self.functions.known()[self.function_ids.len()..];
            new.iter().map(|known| (declaration(known), known.function.clone())).collect()
        } else {
            let all = std::mem::take(&mut self.functions).into_known();
            all.into_iter().map(|known| (declaration(&known), known.function)).collect()
        };
    }

    fn new_symbols(
        &self,
        sites: &[(SiteKey, SiteId)],
        covers: &[Cover<'s>],
        symbols: &Symbols<'_, 's>,
    ) -> Vec<NewSymbol<'s>> {
        let naming = self.naming;
        let mut firsts: Vec<(SymbolKey, usize, &Symbol<'s>, u32)> = Vec::new();
        let mut position_of: HashMap<SymbolKey, usize> = HashMap::default();
        for (index, (cover, &(site, id))) in covers.iter().zip(sites).enumerate() {
            let Cover::Symbol(symbol) = cover else { continue };
            let key = key_of(symbol, site, naming);
            if !self.of_symbol.contains_key(&key) {
                let position = *position_of.entry(key).or_insert(firsts.len());
                let function = symbol.owner.as_deref().filter(|_| !naming.by_symbol).unwrap_or(symbol);
                firsts.extend((position == firsts.len()).then_some((key, index, function, id.0)));
                firsts[position].3 = firsts[position].3.min(id.0);
            }
        }

        let is_generated = matches!(symbols, Symbols::Jit(..));
        let binary = symbols.binary().filter(|_| !(naming.by_symbol && naming.raw));
        let functions = functions_at(&firsts.iter().map(|first| first.2).collect::<Vec<_>>(), binary);
        let sight =
            |((key, site, symbol, rank), functions): ((SymbolKey, usize, &Symbol<'s>, u32), Vec<&'s str>)| {
                let chosen = (key.1 as usize).checked_sub(1).filter(|_| !is_generated);
                let raw = functions[chosen.unwrap_or(0)];
                let name = symbol.names.iter().find(|name| name.text == raw).unwrap_or(&symbol.names[0]);
                let origin = match is_generated {
                    true => Origin::Generated(key.0),
                    false => Origin::Symbol {
                        address: key.0,
                        unit: name.unit,
                        is_global: name.binding != Binding::Local,
                    },
                };
                let others = if chosen.is_some() { Vec::new() } else { functions[1..].to_vec() };
                let folded = (!others.is_empty()).then_some(functions);
                let mut sighting = Sighting::new(raw, origin, others, naming);
                sighting.rank = Rank { site: rank, inner_frames: u32::MAX };
                NewSymbol { key, site, sighting, folded }
            };
        firsts.into_par_iter().zip(functions).with_min_len(64).map(sight).collect()
    }
}
