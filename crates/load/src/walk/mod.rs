//! Turns one sample into a stack of sites, from whichever of chain, stack copy and branches it has.

mod sites;
mod unwind;

use perfread_binaries::unwind::{Architecture, Rule};
use perfread_profile::{Cut, Level, SiteId, TraceFrame};
use perfread_recording::{ByteOrder, CpuMode, Sample};

pub(crate) use sites::{MARKERS, SiteKey, Sites};
use unwind::{Unwinder, Visited, link_register_is_live};

use crate::machine::Machine;
use crate::options::Needs;
use crate::track::Context;

/// A stack copy holds 8,191 return addresses at most; this also bounds a damaged one.
const DEEPEST_STACK: usize = 1 << 14;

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

#[inline(always)]
fn frame<'s>(
    sites: &mut Sites<'_, 's>,
    context: &Context<'s>,
    level: Level,
    address: u64,
    is_return: bool,
) -> TraceFrame {
    let site = match level {
        Level::User | Level::Kernel => {
            let space = if level == Level::User { &context.user } else { &context.kernel };
            sites.find(space, level, address, is_return).stand_in
        }
        _ => sites.unmapped(level, address),
    };
    TraceFrame { address, site: SiteId(site), is_past: is_return }
}

/// What a thread's last sample found. Its next one usually has most of the same callers.
#[derive(Default)]
struct Recent {
    /// The version of the address space that it holds for.
    version: u32,
    /// The user callers of a recorded chain, leaf first.
    callers: Vec<TraceFrame>,
    unwound: Vec<Visited>,
}

pub(crate) struct Walker<'m, 's> {
    pub sites: Sites<'m, 's>,
    /// The last stack, leaf first. The first frame is always the sampled address.
    pub frames: Vec<TraceFrame>,
    /// Why it falls short of the outermost caller.
    pub cut: Option<Cut>,
    visited: Vec<Visited>,
    recent: [Recent; RECENT_THREADS],
    depth: usize,
}

impl<'m, 's> Walker<'m, 's> {
    pub fn new(machine: &'m Machine<'s>, needs: Needs) -> Self {
        Self {
            sites: Sites::new(machine, needs),
            frames: Vec::new(),
            cut: None,
            visited: Vec::new(),
            recent: Default::default(),
            depth: needs.depth.clamp(1, DEEPEST_STACK),
        }
    }

    /// An end of a branch. Those have no level of their own, so the address decides.
    pub fn branch_end(&mut self, context: &Context<'s>, address: u64) -> TraceFrame {
        let in_kernel =
            address >> 63 != 0 || context.kernel.get(address).is_some_and(|mapped| mapped.start != 0);
        frame(&mut self.sites, context, if in_kernel { Level::Kernel } else { Level::User }, address, false)
    }

    #[inline]
    pub fn walk(&mut self, sample: &Sample, context: &Context<'s>, order: ByteOrder) {
        self.frames.clear();
        self.cut = None;
        let level = level_of(sample.mode);
        let sampled = frame(&mut self.sites, context, level, sample.ip, false);
        if self.depth > 1 && matches!(level, Level::User | Level::Kernel | Level::Hypervisor) {
            self.add_callers(sample, context, order);
        }
        match self.frames.first() {
            None => self.frames.push(sampled),
            Some(first) if first.address == sample.ip && !first.is_past => self.frames[0] = sampled,
            // A precise event's address can differ from where its interrupt came.
            Some(_) => self
                .frames
                .insert(0, TraceFrame { site: SiteId(self.sites.detached(sampled.site.0)), ..sampled }),
        }
        if self.frames.len() >= self.depth {
            self.frames.truncate(self.depth);
            self.cut = (self.depth == DEEPEST_STACK).then_some(Cut::DepthLimit);
        }
    }

    #[inline]
    fn add_callers(&mut self, sample: &Sample, context: &Context<'s>, order: ByteOrder) {
        let event = sample.event;
        let recent = &mut self.recent[context.thread.index() % RECENT_THREADS];
        if std::mem::replace(&mut recent.version, context.user.version) != context.user.version {
            recent.callers.clear();
            recent.unwound.clear();
        }
        let first_user = self.add_chain(sample, context);
        if event.has_lbr_stacks() {
            self.frames.truncate(first_user.map_or(usize::MAX, |first| first + 1));
            self.cut = None;
            if first_user.is_none() && sample.mode == CpuMode::User {
                let sampled = frame(&mut self.sites, context, Level::User, sample.ip, false);
                self.frames.push(sampled);
            }
            for call in sample.branches.iter().filter(|call| call.from != 0) {
                self.frames.push(frame(&mut self.sites, context, Level::User, call.from, false));
            }
            return;
        }
        // Kernel threads have no user registers, and their stack is whole.
        let Some(registers) = sample.registers else { return };
        match (first_user, self.sites.machine.architecture.filter(|_| registers.is_64_bit)) {
            (Some(first), Some(architecture)) => self.add_link_register(sample, context, first, architecture),
            (Some(_), None) => {}
            _ if !event.has_stack_copies() => {}
            (None, None) => self.cut = Some(Cut::Unsupported),
            _ if sample.stack.is_empty() => self.cut = Some(Cut::NoCopy),
            (None, Some(architecture)) => {
                let (sites, visited) = (&mut self.sites, &mut self.visited);
                let earlier = &mut self.recent[context.thread.index() % RECENT_THREADS].unwound;
                let unwinder = Unwinder {
                    architecture,
                    sites,
                    space: &context.user,
                    registers,
                    stack: sample.stack,
                    order,
                    visited,
                    earlier,
                };
                self.cut = unwinder.unwind(&mut self.frames, self.depth).or(self.cut);
                std::mem::swap(earlier, &mut self.visited);
            }
        }
    }

    /// Adds the chain that the kernel recorded, and gives the position of its first user frame.
    #[inline]
    fn add_chain(&mut self, sample: &Sample, context: &Context<'s>) -> Option<usize> {
        let mut first_user = None;
        for (mode, addresses) in sample.chain() {
            let level = level_of(mode);
            let Some(interrupted) = addresses.get(0) else { continue };
            if !matches!(mode, CpuMode::Kernel | CpuMode::User | CpuMode::Hypervisor) {
                // Nothing says whose addresses these are.
                self.frames.clear();
                return None;
            }
            first_user = first_user.or((level == Level::User).then_some(self.frames.len()));
            let sites = &mut self.sites;
            self.frames.push(frame(sites, context, level, interrupted, false));
            let recent = &mut self.recent[context.thread.index() % RECENT_THREADS].callers;
            let known = if level == Level::User { &recent[..] } else { &[] };
            let pairs = addresses.iter().rev().zip(known.iter().rev());
            let shared = pairs
                .take_while(|(address, known)| *address == known.address)
                .count()
                .min(addresses.len() - 1);
            let first_caller = self.frames.len();
            for address in addresses.iter().take(addresses.len() - shared).skip(1) {
                self.frames.push(frame(sites, context, level, address, true));
            }
            self.frames.extend_from_slice(&known[known.len() - shared..]);
            if level == Level::User {
                recent.clear();
                recent.extend_from_slice(&self.frames[first_caller..]);
            }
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
        context: &Context<'s>,
        first: usize,
        architecture: Architecture,
    ) {
        let link = architecture
            .link_register()
            .and_then(|link| sample.registers?.get(architecture.perf_number(link)?));
        let Some(link) = link.map(|link| link & context.user.address_mask()) else { return };
        let leaf = self.sites.find(&context.user, Level::User, self.frames[first].address, false);
        let is_caller = match self.sites.rule(leaf, architecture) {
            Rule::Step(step) => step.return_address_at == 0,
            Rule::Missing => {
                self.frames.get(first + 1).is_none_or(|next| next.address != link)
                    && link_register_is_live(&mut self.sites, &context.user, leaf, link)
            }
            Rule::Outermost | Rule::Complex => false,
        };
        if is_caller && link != 0 {
            let caller = frame(&mut self.sites, context, Level::User, link, true);
            self.frames.insert(first + 1, caller);
        }
    }
}
