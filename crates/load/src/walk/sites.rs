//! One worker's sites: a number for each place in a module.

use std::sync::Arc;

use perfread_binaries::Binary;
use perfread_profile::{Cut, Level};

use super::cache::Address;
use super::site_keys::SiteKeys;
use super::spans::Spans;
use super::stand_ins::StandIns;
use crate::machine::{Machine, Module};
use crate::options::Needs;
use crate::track::{Mapped, unmapped_module};

/// The first sites stand for the causes of a cut.
pub(crate) const MARKERS: usize = Cut::ALL.len();

/// A place in a module. A thousand processes that run one binary share its sites.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SiteKey {
    pub offset: u64,
    pub module: u32,
    /// The variant, above one bit for being detached.
    tagged: u32,
}

impl SiteKey {
    /// Which generated function, or which of several folded ones, counting from 1; otherwise 0.
    pub fn variant(self) -> u32 {
        self.tagged >> 1
    }

    pub fn with_variant(self, variant: u32) -> Self {
        Self { tagged: variant << 1 | self.tagged & 1, ..self }
    }

    /// Whether it is a sampled address that its chain does not start with.
    pub fn is_detached(self) -> bool {
        self.tagged & 1 != 0
    }

    /// The same place, detached if this is not, and the other way round.
    pub fn twin(self) -> Self {
        Self { tagged: self.tagged ^ 1, ..self }
    }

    pub(super) fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    pub(super) fn unmapped(level: Level, address: u64) -> Self {
        Self { offset: address, module: unmapped_module(level), tagged: 0 }
    }

    #[inline]
    pub(super) fn in_file(module: u32, offset: u64) -> Self {
        Self { offset, module, tagged: 0 }
    }

    /// The place of an address, and whether it is executable. Unmapped, a return address stands for itself.
    pub(super) fn of(address: Address) -> (Self, bool) {
        Self::within(address.inside().and_then(|inside| address.space.get(inside)), address)
    }

    /// The same, given what is mapped there.
    #[inline]
    pub(super) fn within(mapped: Option<&Mapped>, address: Address) -> (Self, bool) {
        let Some((mapped, inside)) = mapped.zip(address.inside()) else {
            return (Self::unmapped(address.level, address.value), false);
        };
        let offset = inside.wrapping_sub(mapped.bias);
        (Self { offset, module: mapped.module, tagged: mapped.code << 1 }, mapped.is_executable)
    }
}

pub(crate) struct Sites<'m, 's> {
    pub machine: &'m Machine<'s>,
    stand_ins: StandIns,
    /// The sites that stand in for whole functions.
    of_functions: Spans<u32>,
    ignores_junk: bool,
    pub keys: SiteKeys,
    /// The number of each batch that met new sites, and the first of those.
    pub firsts_of_jobs: Vec<(u32, u32)>,
    pub job: u32,
    /// Those that have been met, each with whether it can have stand-ins.
    modules: Vec<Option<(Arc<Module<'s>>, bool)>>,
}

impl<'m, 's> Sites<'m, 's> {
    pub fn new(machine: &'m Machine<'s>, needs: Needs) -> Self {
        let (keys, firsts_of_jobs, modules) = Default::default();
        Self {
            machine,
            stand_ins: StandIns::new(needs),
            of_functions: Spans::default(),
            ignores_junk: needs.ignores_junk,
            keys,
            firsts_of_jobs,
            job: 0,
            modules,
        }
    }

    /// The site that goes into stacks for an address that has this place.
    #[inline(never)]
    pub(super) fn look_up(&mut self, key: SiteKey, is_return: bool) -> u32 {
        let has_no_code = |module: &Module| perfread_profile::Module::has_no_code(&module.path, module.level);
        let is_ignored = self.ignores_junk && is_return && has_no_code(&self.meet(key.module).0);
        self.site(if is_ignored { key.at(0) } else { key })
    }

    /// The site that goes into stacks for a place.
    #[inline]
    pub(super) fn site(&mut self, key: SiteKey) -> u32 {
        if !self.meet(key.module).1 || key.variant() != 0 {
            return self.number(key);
        }
        self.of_functions.get(key).unwrap_or_else(|| self.new_stand_in(key))
    }

    #[inline(never)]
    fn new_stand_in(&mut self, key: SiteKey) -> u32 {
        if let Some(own) = self.keys.find(key) {
            return own;
        }
        let module = self.meet(key.module).0.clone();
        let Some(offsets) = self.stand_ins.same_name_around(self.machine, &module, key.offset) else {
            return self.number(key);
        };
        let site = self.number(key.at(offsets.start));
        self.of_functions.insert(key, key.offset, offsets, site);
        site
    }

    #[inline]
    pub fn meet(&mut self, module: u32) -> &(Arc<Module<'s>>, bool) {
        if self.modules.len() <= module as usize {
            self.modules.resize(module as usize + 1, None);
        }
        self.modules[module as usize].get_or_insert_with(|| {
            let module = self.machine.module(module);
            self.machine.chores.add(&module);
            let has_stand_ins = self.stand_ins.can_have(self.machine, &module);
            (module, has_stand_ins)
        })
    }

    /// The same place, as a sampled address that its chain does not start with.
    pub(super) fn detached(&mut self, site: u32) -> u32 {
        self.number(self.keys[site as usize].twin())
    }

    #[inline]
    fn number(&mut self, key: SiteKey) -> u32 {
        let fresh = self.keys.len() as u32;
        let site = self.keys.number(key);
        if site == fresh && self.firsts_of_jobs.last().is_none_or(|&(job, _)| job != self.job) {
            self.firsts_of_jobs.push((self.job, site));
        }
        site
    }

    /// The binary of a place, and the place's address in it.
    pub(super) fn locate(&mut self, key: SiteKey) -> Option<(&Binary<'s>, u64)> {
        let binary = self.machine.binary(&self.meet(key.module).0)?;
        Some((binary, binary.address_of(key.offset)?))
    }
}
