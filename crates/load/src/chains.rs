//! Finds the recorded call chains that end early, in code without frame pointers. The kernel does not mark them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use perfread_binaries::unwind::{Rule, Workspace};
use perfread_profile::{Level, ModuleId, Profile, Sample, SiteId};
use perfread_recording::Header;
use rayon::prelude::*;

use crate::machine::Kind;
use crate::name::Namer;
use crate::walk::MARKERS;

/// A chain that gets as far as one of these lacks nothing of the program.
const ENTRY_POINTS: [&str; 11] = [
    "main",
    "_start",
    "__libc_start_main",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "start_thread",
    "clone",
    "clone3",
    "__clone",
    "__clone3",
    "_dl_start",
];

/// The site at the outer end of a chain, leaving out the junk that follows a bad frame pointer, above two bits
/// for its [`Role`]. There is one for every stack, so it is small.
#[derive(Clone, Copy)]
struct End(u32);

impl End {
    const UNSEEN: Self = Self(Role::Junk as u32);
    /// The chain is whole, or is already marked as cut.
    const SETTLED: Self = Self(Role::Outermost as u32);

    fn is(self, role: Role) -> bool {
        self.0 & 3 == role as u32
    }

    /// The end of the chain once `callee` is added to it.
    #[inline]
    fn above(self, callee: Self) -> Self {
        // A caller without a name is most often the start-up code of a stripped libc.
        let known = if self.is(Role::Unnamed) && !callee.is(Role::Junk) { Self::SETTLED } else { self };
        if self.is(Role::Junk) { callee } else { known }
    }

    fn site(self) -> Option<SiteId> {
        (self.is(Role::Named) || self.is(Role::Unnamed)).then_some(SiteId(self.0 >> 2))
    }
}

/// Samples whose chain is broken, by the module of their leaf and the module that it ends in.
pub(crate) fn broken_chains(namer: &Namer, header: &Header) -> BTreeMap<(ModuleId, ModuleId), u64> {
    let profile = &namer.profile;
    let follows_frame_pointers: Vec<bool> = (header.events.iter())
        .map(|event| event.has_stacks() && !event.has_stack_copies() && !event.has_lbr_stacks())
        .collect();
    let mut broken = BTreeMap::new();
    if !follows_frame_pointers.contains(&true) {
        return broken;
    }
    let sites = || (0..profile.sites.len() as u32).into_par_iter().with_min_len(256);
    let alone: Vec<_> = sites().map(|site| End(site << 2 | role(namer, SiteId(site)) as u32)).collect();
    let ends = profile.fold_stacks(End::UNSEEN, |end, site| end.above(alone[site.index()]));

    let module_of: Vec<_> = sites().map(|site| profile[SiteId(site)].module).collect();
    let lacks_record: Vec<_> = profile.sites.iter().map(|_| OnceLock::new()).collect();
    let broken_in = |samples: &[Sample]| {
        let (mut counts, mut workspace) = (HashMap::<_, u64>::default(), Workspace::default());
        for sample in samples.iter().filter(|sample| follows_frame_pointers[usize::from(sample.event)]) {
            if let Some(end) = ends.get(sample.stack.index()).and_then(|end| end.site())
                && *lacks_record[end.index()].get_or_init(|| lacks_frame_record(namer, end, &mut workspace))
            {
                let modules = (module_of[profile[sample.stack].site.index()], module_of[end.index()]);
                *counts.entry(modules).or_default() += sample.weight.samples;
            }
        }
        counts
    };
    for (modules, samples) in profile.samples.par_chunks(1 << 13).flat_map_iter(broken_in).collect::<Vec<_>>()
    {
        *broken.entry(modules).or_default() += samples;
    }
    broken
}

/// What a site means for the end of a chain.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It is no user code.
    Junk,
    Outermost,
    Named,
    Unnamed,
}

fn role(namer: &Namer, site: SiteId) -> Role {
    let profile: &Profile = &namer.profile;
    let module = &namer.modules[profile[site].module.index()].module;
    match &profile[profile.host_of(site)] {
        _ if site.index() < MARKERS => Role::Outermost,
        _ if module.level != Level::User || module.kind == Kind::Nameless => Role::Junk,
        function if function.is_unresolved() => Role::Unnamed,
        function if ENTRY_POINTS.contains(&&*function.name) => Role::Outermost,
        _ => Role::Named,
    }
}

/// Whether the code at `site`, in which a chain ends, is known to keep no frame pointer.
fn lacks_frame_record(namer: &Namer, site: SiteId, workspace: &mut Workspace) -> bool {
    let (function, site) = (&namer.profile[namer.profile.host_of(site)], &namer.profile[site]);
    let module = &namer.modules[site.module.index()].module;
    // No thread starts in generated code.
    if matches!(module.kind, Kind::Jit(_)) {
        return true;
    }
    let binary = namer.machine.binary(module);
    let Some((binary, architecture)) = binary.zip(namer.machine.architecture) else { return false };
    let is_unlisted = match binary.unwind_rule(site.address, architecture, workspace).0 {
        Rule::Step(step) if architecture.link_register().is_some() => step.frame_pointer_at == 0,
        Rule::Step(step) => !step.from_frame_pointer,
        _ => false,
    };
    let name = (!function.is_unresolved()).then(|| function.plain_label());
    is_unlisted && !binary.hides_frame_pointer(site.address, name, architecture)
}
