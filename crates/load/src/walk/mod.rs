//! Turns one sample into a stack of sites, from whichever of chain, stack copy and branches it has.

mod cache;
mod rules;
mod site_keys;
mod sites;
mod spans;
mod stand_ins;
mod unwind;

use perfread_binaries::unwind::{Architecture, Rule};
use perfread_profile::{Cut, Level, SiteId, TraceFrame};
use perfread_recording::{ByteOrder, CpuMode, Event, Sample, Words};

use cache::{Address, Cache, Region};
use rules::Rules;
pub(crate) use site_keys::SiteKeys;
pub(crate) use sites::{MARKERS, SiteKey, Sites};
use unwind::{Lanes, Start, Unwinder, link_register_is_live};

use crate::machine::Machine;
use crate::options::Needs;
use crate::track::Context;

/// A stack copy holds 8,191 return addresses at most; this also bounds a damaged one.
const DEEPEST_STACK: usize = 1 << 14;

/// Up to this many callers are quicker to look up than to compare with the last sample's.
const FEW_CALLERS: usize = 3;

/// How many threads' last stacks a worker remembers.
pub(crate) const RECENT_THREADS: usize = 32;

fn level_of(mode: CpuMode) -> Level {
    match mode {
        CpuMode::Kernel => Level::Kernel,
        CpuMode::Hypervisor => Level::Hypervisor,
        CpuMode::GuestKernel => Level::GuestKernel,
        CpuMode::GuestUser => Level::GuestUser,
        _ => Level::User,
    }
}

#[inline]
fn has_callers(sample: &Sample) -> bool {
    sample.event.has_stacks() && !matches!(sample.mode, CpuMode::GuestKernel | CpuMode::GuestUser)
}

/// Finds the sites of addresses that need no unwind rule.
struct Finder<'m, 's> {
    sites: Sites<'m, 's>,
    cache: Cache<u32>,
}

impl Finder<'_, '_> {
    #[inline(always)]
    fn frame(&mut self, context: &Context, level: Level, value: u64, is_return: bool) -> TraceFrame {
        let site = match level {
            Level::User | Level::Kernel => {
                let space = if level == Level::User { &context.user } else { &context.kernel };
                let address = Address { space, level, value, is_return };
                self.cache.get(address, &mut Region::default(), |key, _| self.sites.look_up(key, is_return))
            }
            _ => self.sites.site(SiteKey::unmapped(level, value)),
        };
        TraceFrame { address: value, site: SiteId(site), is_past: is_return }
    }

    #[inline(always)]
    fn add_callers(
        &mut self,
        frames: &mut Vec<TraceFrame>,
        context: &Context,
        level: Level,
        addresses: Words,
    ) {
        let space = match level {
            Level::User => &context.user,
            Level::Kernel => &context.kernel,
            _ => return frames.extend(addresses.iter().map(|value| self.frame(context, level, value, true))),
        };
        let (Self { sites, cache }, mut near) = (self, Region::default());
        frames.extend(addresses.iter().map(move |value| {
            let site = cache.get(Address { space, level, value, is_return: true }, &mut near, |key, _| {
                sites.look_up(key, true)
            });
            TraceFrame { address: value, site: SiteId(site), is_past: true }
        }));
    }
}

/// What a thread's last sample found. Its next one usually has most of the same callers.
#[derive(Default)]
struct Recent {
    /// The user callers of a recorded chain, leaf first, and the version of the space that they hold for.
    callers: Vec<TraceFrame>,
    version: u32,
}

pub(crate) struct Walker<'m, 's> {
    finder: Finder<'m, 's>,
    /// Made for the first sample that has registers.
    rules: Option<Rules<'s>>,
    /// The level at which the first frame was looked up.
    first_level: Level,
    /// The last stack, leaf first. The first frame is always the sampled address.
    pub frames: Vec<TraceFrame>,
    /// Why it falls short of the outermost caller.
    pub cut: Option<Cut>,
    lanes: Lanes,
    recent: [Recent; RECENT_THREADS],
    /// How many frames are looked at, and how many of those are kept.
    depth: usize,
    kept_depth: usize,
}

impl<'m, 's> Walker<'m, 's> {
    pub fn new(machine: &'m Machine<'s>, needs: Needs) -> Self {
        Self {
            finder: Finder { sites: Sites::new(machine, needs.examined()), cache: Cache::new() },
            rules: None,
            first_level: Level::User,
            frames: Vec::new(),
            cut: None,
            lanes: Lanes::default(),
            recent: Default::default(),
            depth: needs.examined().depth.clamp(1, DEEPEST_STACK),
            kept_depth: needs.depth.clamp(1, DEEPEST_STACK),
        }
    }

    pub fn sites(&self) -> &Sites<'m, 's> {
        &self.finder.sites
    }

    pub fn sites_mut(&mut self) -> &mut Sites<'m, 's> {
        &mut self.finder.sites
    }

    /// An end of a branch. Those have no level of their own, so the address decides.
    pub fn branch_end(&mut self, context: &Context, address: u64) -> TraceFrame {
        let in_kernel =
            address >> 63 != 0 || context.kernel.get(address).is_some_and(|mapped| mapped.start != 0);
        self.finder.frame(context, if in_kernel { Level::Kernel } else { Level::User }, address, false)
    }

    /// Whether samples of `event` gain from [`Self::look_ahead`].
    pub fn unwinds(&self, event: &Event) -> bool {
        self.depth > 1 && event.has_stack_copies() && !event.has_lbr_stacks()
    }

    /// What unwinding a sample starts from, if it is to be unwound.
    #[inline]
    pub fn start<'a>(&self, sample: &Sample<'a>, context: &'a Context) -> Option<Start<'a>> {
        let architecture = self.sites().machine.architecture?;
        let registers = sample.registers.filter(|registers| registers.is_64_bit)?;
        let is_unwound = self.unwinds(sample.event) && has_callers(sample) && !sample.stack.is_empty();
        Start::new(registers, sample.stack, &context.user, architecture).filter(|_| is_unwound)
    }

    /// Begins to unwind the samples that will be walked next, all at once.
    pub fn look_ahead(&mut self, starts: &[Start]) {
        let Some(architecture) = self.sites().machine.architecture else { return };
        let rules = self.rules.get_or_insert_with(|| Rules::new(architecture));
        self.lanes.run(starts, self.depth, rules, &mut self.finder.sites);
    }

    #[inline(always)]
    pub fn walk(&mut self, sample: &Sample, context: &Context, order: ByteOrder) {
        self.frames.clear();
        (self.cut, self.first_level) = (None, Level::User);
        let level = level_of(sample.mode);
        if self.depth > 1 && has_callers(sample) {
            self.add_callers(sample, context, order);
        }
        let starts_there =
            self.frames.first().is_some_and(|first| first.address == sample.ip && !first.is_past);
        if !(starts_there && self.first_level == level) {
            let sampled = self.finder.frame(context, level, sample.ip, false);
            match self.frames.first_mut() {
                None => self.frames.push(sampled),
                Some(first) if starts_there => *first = sampled,
                // A precise event's address can differ from where its interrupt came.
                Some(_) => {
                    let site = SiteId(self.finder.sites.detached(sampled.site.0));
                    self.frames.insert(0, TraceFrame { site, ..sampled });
                }
            }
        }
        if self.frames.len() >= self.kept_depth {
            self.frames.truncate(self.kept_depth);
            self.cut = (self.kept_depth == DEEPEST_STACK).then_some(Cut::DepthLimit);
        }
    }

    #[inline(never)]
    fn add_callers(&mut self, sample: &Sample, context: &Context, order: ByteOrder) {
        let event = sample.event;
        let recent = &mut self.recent[context.thread.index() % RECENT_THREADS];
        if std::mem::replace(&mut recent.version, context.user.version) != context.user.version {
            recent.callers.clear();
        }
        let first_user = self.add_chain(sample, context);
        if event.has_lbr_stacks() {
            self.frames.truncate(first_user.map_or(usize::MAX, |first| first + 1));
            self.cut = None;
            if first_user.is_none() && sample.mode == CpuMode::User {
                let sampled = self.finder.frame(context, Level::User, sample.ip, false);
                self.frames.push(sampled);
            }
            for call in sample.branches.iter().filter(|call| call.from != 0) {
                self.frames.push(self.finder.frame(context, Level::User, call.from, false));
            }
            return;
        }
        // Kernel threads have no user registers, and their stack is whole.
        let Some(registers) = sample.registers else { return };
        match (first_user, self.sites().machine.architecture.filter(|_| registers.is_64_bit)) {
            (Some(first), Some(architecture)) => self.add_link_register(sample, context, first, architecture),
            (Some(_), None) => {}
            _ if !event.has_stack_copies() => {}
            (None, None) => self.cut = Some(Cut::Unsupported),
            _ if sample.stack.is_empty() => self.cut = Some(Cut::NoCopy),
            (None, Some(architecture)) => {
                let Some(start) = Start::new(registers, sample.stack, &context.user, architecture) else {
                    return self.cut = Some(Cut::NoCopy);
                };
                let sites = &mut self.finder.sites;
                let rules = self.rules.get_or_insert_with(|| Rules::new(architecture));
                let unwinder =
                    Unwinder { architecture, sites, rules, space: &context.user, registers, order };
                let visited = self.lanes.visited(&start);
                self.cut = unwinder.unwind(&start, visited, &mut self.frames, self.depth).or(self.cut);
            }
        }
    }

    /// Adds the chain that the kernel recorded, and gives the position of its first user frame.
    #[inline]
    fn add_chain(&mut self, sample: &Sample, context: &Context) -> Option<usize> {
        let mut first_user = None;
        for (mode, mut addresses) in sample.chain() {
            let Some(interrupted) = addresses.take(1).get(0) else { continue };
            if !matches!(mode, CpuMode::Kernel | CpuMode::User | CpuMode::Hypervisor) {
                // Nothing says whose addresses these are.
                self.frames.clear();
                self.first_level = Level::User;
                return None;
            }
            let level = level_of(mode);
            if self.frames.is_empty() {
                self.first_level = level;
            }
            first_user = first_user.or((level == Level::User).then_some(self.frames.len()));
            self.frames.push(self.finder.frame(context, level, interrupted, false));
            if level != Level::User || addresses.len() <= FEW_CALLERS {
                self.finder.add_callers(&mut self.frames, context, level, addresses);
                continue;
            }
            let known = &mut self.recent[context.thread.index() % RECENT_THREADS].callers;
            let most = addresses.len().min(known.len());
            let mut ends = addresses;
            ends.take(addresses.len() - most);
            let differs =
                ends.iter().zip(&known[known.len() - most..]).rposition(|(new, old)| new != old.address);
            let (shared, first_caller) = (differs.map_or(most, |last| most - 1 - last), self.frames.len());
            self.finder.add_callers(
                &mut self.frames,
                context,
                level,
                addresses.take(addresses.len() - shared),
            );
            self.frames.extend_from_slice(&known[known.len() - shared..]);
            known.clear();
            known.extend_from_slice(&self.frames[first_caller..]);
        }
        // A deferred user chain has the limit to itself.
        let limit = usize::from(sample.event.max_stack);
        let is_at_limit =
            self.frames.len() == limit || first_user.is_some_and(|first| self.frames.len() - first == limit);
        self.cut = is_at_limit.then_some(Cut::DepthLimit);
        first_user
    }

    /// A leaf function has no frame record, so a chain of those lacks its caller.
    fn add_link_register(
        &mut self,
        sample: &Sample,
        context: &Context,
        first: usize,
        architecture: Architecture,
    ) {
        let link = architecture
            .link_register()
            .and_then(|link| sample.registers?.get(architecture.perf_number(link)?));
        let Some(link) = link.map(|link| link & context.user.address_mask()) else { return };
        let (sites, leaf) = (&mut self.finder.sites, self.frames[first].address);
        let rules = self.rules.get_or_insert_with(|| Rules::new(architecture));
        let is_caller = match rules.find(sites, Address::user(&context.user, leaf, false)).rule() {
            Rule::Step(step) => step.return_address_at == 0,
            Rule::Missing => {
                self.frames.get(first + 1).is_none_or(|next| next.address != link)
                    && link_register_is_live(sites, &context.user, leaf, link)
            }
            Rule::Outermost | Rule::StackSwitch | Rule::Complex => false,
        };
        if is_caller && link != 0 {
            let caller = self.finder.frame(context, Level::User, link, true);
            self.frames.insert(first + 1, caller);
        }
    }
}
