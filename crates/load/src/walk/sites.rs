//! One worker's sites: a number for each place in a module, and its unwind rule, computed once.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use perfread_binaries::Binary;
use perfread_binaries::unwind::{Architecture, Row, Rule, Workspace};
use perfread_demangle::Name;
use perfread_profile::{Cut, Level};

use crate::machine::{Kind, Machine, Module};
use crate::options::Needs;
use crate::track::{Space, unmapped_module};

const CACHE_BITS: u32 = 14;
/// The first sites stand for the causes of a cut.
pub(crate) const MARKERS: usize = Cut::ALL.len();

/// A place in a module. A thousand processes that run one binary share its sites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SiteKey {
    pub module: u32,
    /// Which generated function, or which of several folded ones, counting from 1; otherwise 0.
    pub variant: u32,
    pub offset: u64,
    pub is_detached: bool,
}

#[derive(Clone, Copy)]
struct Numbered {
    key: (u64, u32, u32),
    site: u32,
    stand_in: u32,
}

impl SiteKey {
    fn packed(self) -> (u64, u32, u32) {
        (self.offset, self.module << 1 | u32::from(self.is_detached), self.variant)
    }
}

#[derive(Clone, Copy, Default)]
struct Cached {
    address: u64,
    /// The version of the space plus 1, so that an empty slot matches nothing.
    version: u32,
    found: Found,
}

/// What is at an address.
#[derive(Clone, Copy, Default)]
pub(crate) struct Found {
    /// The site that goes into stacks. Where a whole function has the same names, one site stands in for all
    /// of it, which makes far fewer distinct stacks.
    pub stand_in: u32,
    /// The very site, and in the top bit whether it is outside all executable mappings.
    tagged: u32,
}

impl Found {
    const NO_CODE: u32 = 1 << 31;

    #[inline]
    pub fn site(self) -> u32 {
        self.tagged & !Self::NO_CODE
    }

    #[inline]
    pub fn is_code(self) -> bool {
        self.tagged & Self::NO_CODE == 0
    }
}

pub(crate) struct Sites<'m, 's> {
    pub machine: &'m Machine<'s>,
    cache: Box<[Cached; 1 << CACHE_BITS]>,
    needs_only_names: bool,
    places_of: Option<&'static str>,
    /// By a function's module and start, whether `places_of` may mean it.
    may_answer: HashMap<(u32, u64), bool>,
    /// Whole entries, so that a lookup waits for memory only once.
    ids: HashTable<Numbered>,
    /// For each site, the one that goes into stacks.
    pub stand_ins: Vec<u32>,
    pub keys: Vec<SiteKey>,
    /// The batch in which each site was first met.
    pub first_job: Vec<u32>,
    pub job: u32,
    modules: Vec<Option<Arc<Module<'s>>>>,
    rules: Vec<Option<Rule>>,
    rows: HashMap<u32, Option<Arc<Row<'s>>>>,
    workspace: Workspace,
}

impl<'m, 's> Sites<'m, 's> {
    pub fn new(machine: &'m Machine<'s>, needs: Needs) -> Self {
        let cache =
            vec![Cached::default(); 1 << CACHE_BITS].try_into().ok().expect("the length is the array's");
        Self {
            machine,
            cache,
            needs_only_names: !(needs.addresses || needs.lines),
            places_of: needs.places_of,
            may_answer: HashMap::default(),
            ids: HashTable::new(),
            stand_ins: (0..MARKERS as u32).collect(),
            keys: vec![SiteKey::default(); MARKERS],
            first_job: vec![0; MARKERS],
            job: 0,
            modules: Vec::new(),
            rules: Vec::new(),
            rows: HashMap::default(),
            workspace: Workspace::default(),
        }
    }

    /// The site of an address. A return address is looked up in the call before it, unless nothing is mapped there.
    #[inline(always)]
    pub fn find(&mut self, space: &Space<'s>, level: Level, address: u64, is_return: bool) -> Found {
        let version =
            (space.version + 1) << 2 | u32::from(level == Level::Kernel) << 1 | u32::from(is_return);
        let slot = ((address ^ u64::from(version) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (64 - CACHE_BITS)) as usize;
        let cached = self.cache[slot];
        if cached.address == address && cached.version == version {
            return cached.found;
        }
        let found = self.look_up(space, level, address, is_return);
        self.cache[slot] = Cached { address, version, found };
        found
    }

    #[inline(never)]
    fn look_up(&mut self, space: &Space<'s>, level: Level, address: u64, is_return: bool) -> Found {
        let inside = address.saturating_sub(is_return.into());
        let Some(mapped) = space.get(inside) else {
            let site = self.unmapped(level, address);
            return Found { stand_in: site, tagged: site | Found::NO_CODE };
        };
        let index = mapped.module.index as usize;
        self.modules.resize(self.modules.len().max(index + 1), None);
        self.modules[index].get_or_insert_with(|| mapped.module.clone());
        let flag = if mapped.is_executable { 0 } else { Found::NO_CODE };
        let key = SiteKey {
            module: mapped.module.index,
            variant: mapped.code,
            offset: inside.wrapping_sub(mapped.bias),
            is_detached: false,
        };
        let Numbered { site, stand_in, .. } = self.number(key);
        Found { stand_in, tagged: site | flag }
    }

    pub fn unmapped(&mut self, level: Level, address: u64) -> u32 {
        self.number(SiteKey { module: unmapped_module(level), offset: address, ..SiteKey::default() }).site
    }

    /// The same place, as a sampled address that its chain does not start with.
    pub fn detached(&mut self, site: u32) -> u32 {
        self.number(SiteKey { is_detached: true, ..self.keys[site as usize] }).site
    }

    fn number(&mut self, key: SiteKey) -> Numbered {
        let hash = |(offset, module, variant): (u64, u32, u32)| {
            FixedState::default().hash_one((offset, module ^ variant << 16))
        };
        let packed = key.packed();
        if let Some(known) = self.ids.find(hash(packed), |known| known.key == packed) {
            return *known;
        }
        let start = self.function_start(key).filter(|&start| start != key.offset);
        let stand_in = start.map(|offset| self.number(SiteKey { offset, ..key }).site);
        // Only unwinding asks about a site that another stands in for.
        let site = stand_in.filter(|_| !self.machine.has_user_registers).unwrap_or_else(|| {
            let site = self.keys.len() as u32;
            self.keys.push(key);
            self.first_job.push(self.job);
            self.stand_ins.push(stand_in.unwrap_or(site));
            site
        });
        let stand_in = stand_in.unwrap_or(site);
        *self
            .ids
            .insert_unique(hash(packed), Numbered { key: packed, site, stand_in }, |known| hash(known.key))
            .get()
    }

    /// Frees what only further samples would need.
    pub fn finish(&mut self) {
        (self.ids, self.rules, self.rows) = Default::default();
    }

    /// The lowest offset from which everything up to the site has the same names, if only names are needed.
    fn function_start(&mut self, key: SiteKey) -> Option<u64> {
        let module = self.modules.get(key.module as usize)?.as_ref();
        let module = module.filter(|_| self.needs_only_names || self.places_of.is_some())?;
        if let (Kind::Jit(pid), 0) = (&module.kind, key.variant) {
            return self.machine.perf_map(module, *pid).as_ref().ok()?.entry_start(key.offset);
        }
        // With DWARF, inlined functions and the callees of folded code depend on the instruction.
        let binary = self.machine.binary(module).filter(|binary| !binary.has_dwarf())?;
        let address = binary.address_of(key.offset)?;
        let start = binary.same_name_since(address)?;
        if let Some(name) = self.places_of
            && *self
                .may_answer
                .entry((key.module, start))
                .or_insert_with(|| may_answer(binary, address, name))
        {
            return None;
        }
        key.offset.checked_sub(address - start)
    }

    /// The binary of a site, and the site's address in it.
    pub fn locate(&self, site: u32) -> Option<(&Binary<'s>, u64)> {
        locate(self.machine, &self.modules, self.keys[site as usize])
    }

    #[inline(always)]
    pub fn rule(&mut self, found: Found, architecture: Architecture) -> Rule {
        let site = found.site();
        self.rules
            .get(site as usize)
            .copied()
            .flatten()
            .unwrap_or_else(|| self.compute_rule(site, architecture))
    }

    #[inline(never)]
    fn compute_rule(&mut self, site: u32, architecture: Architecture) -> Rule {
        let located = locate(self.machine, &self.modules, self.keys[site as usize]);
        let rule =
            located.map(|(binary, address)| binary.unwind_rule(address, architecture, &mut self.workspace));
        self.rules.resize(self.keys.len(), None);
        *self.rules[site as usize].insert(rule.unwrap_or(Rule::Missing))
    }

    pub fn row(&mut self, site: u32, architecture: Architecture) -> Option<Arc<Row<'s>>> {
        let compute = || {
            let (binary, address) = locate(self.machine, &self.modules, self.keys[site as usize])?;
            binary.unwind_row(address, architecture, &mut self.workspace).map(Arc::new)
        };
        self.rows.entry(site).or_insert_with(compute).clone()
    }
}

/// False only if the function at `address` will not answer to `name`, however it is labelled.
fn may_answer(binary: &Binary, address: u64, name: &str) -> bool {
    let Some(symbol) = binary.symbol_at(address) else { return true };
    let ([only], None) = (&symbol.names[..], &symbol.owner) else { return true };
    let parsed = Name::parse(only.text);
    let has_words = |spelling: &str| name.split(':').all(|word| spelling.contains(word));
    has_words(only.text) || has_words(&parsed.piece_label()) || has_words(&parsed.identity())
}

fn locate<'a, 's>(
    machine: &Machine<'s>,
    modules: &'a [Option<Arc<Module<'s>>>],
    key: SiteKey,
) -> Option<(&'a Binary<'s>, u64)> {
    let binary = machine.binary(modules.get(key.module as usize)?.as_ref()?)?;
    Some((binary, binary.address_of(key.offset)?))
}
