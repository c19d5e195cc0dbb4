//! Finds the recorded call chains that end early, in code without frame pointers. The kernel does not mark them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfread_binaries::Binary;
use perfread_binaries::unwind::{Rule, Workspace};
use perfread_profile::{Level, ModuleId, Profile, Sample, SiteId};
use perfread_recording::Header;
use rayon::prelude::*;

use crate::machine::Kind;
use crate::name::Namer;
use crate::walk::MARKERS;

/// A chain that gets as far as one of these lacks nothing of the program.
const ENTRY_POINTS: [&str; 13] = [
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
    "runtime.goexit",
    "runtime.goexit.abi0",
];

/// The outer end of a chain, leaving out the junk that follows a bad frame pointer.
#[derive(Clone, Copy)]
enum End {
    Unseen,
    /// The chain is whole, or is already marked as cut.
    Settled,
    At(SiteId),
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
    let roles: Vec<_> =
        (0..profile.sites.len() as u32).into_par_iter().map(|site| role(namer, SiteId(site))).collect();
    let ends = profile.fold_stacks(End::Unseen, |end, site| match (end, roles[site.index()]) {
        (End::Unseen, Role::Outermost) => End::Settled,
        (End::Unseen, Role::Named | Role::Unnamed) => End::At(site),
        // A caller without a name is most often the start-up code of a stripped libc.
        (End::At(outer), role) if role != Role::Junk && roles[outer.index()] == Role::Unnamed => End::Settled,
        _ => end,
    });
    let count = |mut counts: HashMap<(SiteId, ModuleId), u64>, sample: &Sample| {
        let end =
            ends.get(sample.stack.index()).filter(|_| follows_frame_pointers[usize::from(sample.event)]);
        if let Some(&End::At(end)) = end {
            *counts.entry((end, profile[profile[sample.stack].site].module)).or_default() +=
                sample.weight.samples;
        }
        counts
    };
    let pieces =
        profile.samples.par_chunks(profile.samples.len().div_ceil(rayon::current_num_threads()).max(1));
    let broken_in = |samples: &[Sample]| {
        let (mut counts, mut workspace) =
            (samples.iter().fold(HashMap::default(), count), Workspace::default());
        counts.retain(|&(end, _), _| lacks_frame_record(namer, end, &mut workspace));
        counts
    };
    for ((end, leaf), samples) in pieces.map(broken_in).collect::<Vec<_>>().into_iter().flatten() {
        *broken.entry((leaf, profile[end].module)).or_default() += samples;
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

/// Whether the unwind tables say that the code at `site` keeps no frame pointer.
fn lacks_frame_record(namer: &Namer, site: SiteId, workspace: &mut Workspace) -> bool {
    // Only Go's names and OCaml's have dots. Reading other code would cost memory for nothing.
    let function = &namer.profile[namer.profile.host_of(site)];
    let may_be_unlisted = match function.is_unresolved() {
        true => {
            namer.machine.binary(&namer.modules[function.module.index()].module).is_some_and(Binary::is_go)
        }
        false => function.plain_label().contains('.'),
    };
    let site = &namer.profile[site];
    let binary = namer.machine.binary(&namer.modules[site.module.index()].module);
    let Some((binary, architecture)) = binary.zip(namer.machine.architecture) else { return false };
    let is_unlisted = |range| binary.has_unlisted_frame_pointer(&range, architecture);
    let lacks = match binary.unwind_rule(site.address, architecture, workspace) {
        Rule::Step(step) if architecture.link_register().is_some() => step.frame_pointer_at == 0,
        Rule::Step(step) => !step.from_frame_pointer,
        _ => false,
    };
    lacks && !(may_be_unlisted && binary.unwind_range(site.address).is_some_and(is_unlisted))
}
