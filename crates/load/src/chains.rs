//! Finds the recorded call chains that end early, in code without frame pointers. The kernel does not mark them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use perfread_binaries::unwind::{Rule, Workspace};
use perfread_profile::{Level, ModuleId, Profile, SiteId};
use perfread_recording::Header;

use crate::machine::Kind;
use crate::name::Namer;
use crate::walk::MARKERS;

/// A chain that gets as far as one of these lacks nothing of the program.
const ENTRY_POINTS: [&str; 12] = [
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
    let ends = profile.fold_stacks(End::Unseen, |end, site| extend(namer, end, site));
    let (mut workspace, mut verdicts) = (Workspace::default(), HashMap::default());
    for sample in profile.samples.iter().filter(|it| follows_frame_pointers[usize::from(it.event)]) {
        if let Some(&End::At(end)) = ends.get(sample.stack.index())
            && *verdicts.entry(end).or_insert_with(|| lacks_frame_record(namer, end, &mut workspace))
        {
            let leaf = profile[profile[sample.stack].site].module;
            *broken.entry((leaf, profile[end].module)).or_default() += sample.weight.samples;
        }
    }
    broken
}

/// The end of a chain that ends at `end`, once `site` is added as its leaf.
fn extend(namer: &Namer, end: End, site: SiteId) -> End {
    let profile: &Profile = &namer.profile;
    let function = |site| &profile[profile.host_of(site)];
    let is_user_code = || {
        let module = &namer.modules[profile[site].module.index()].module;
        module.level == Level::User && module.kind != Kind::Nameless
    };
    match end {
        End::Unseen if site.index() < MARKERS => End::Settled,
        End::Unseen if is_user_code() => {
            if ENTRY_POINTS.contains(&&*function(site).name) {
                End::Settled
            } else {
                End::At(site)
            }
        }
        // A caller without a name is most often the start-up code of a stripped libc.
        End::At(outer) if function(outer).is_unresolved() && is_user_code() => End::Settled,
        _ => end,
    }
}

/// Whether the unwind tables say that the code at `site` keeps no frame pointer.
fn lacks_frame_record(namer: &Namer, site: SiteId, workspace: &mut Workspace) -> bool {
    let site = &namer.profile[site];
    let binary = namer.machine.binary(&namer.modules[site.module.index()].module);
    let Some((binary, architecture)) = binary.zip(namer.machine.architecture) else { return false };
    match binary.unwind_rule(site.address, architecture, workspace) {
        Rule::Step(step) if architecture.link_register().is_some() => step.frame_pointer_at == 0,
        Rule::Step(step) => !step.from_frame_pointer,
        _ => false,
    }
}
