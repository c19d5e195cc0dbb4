//! JavaScript, whose code comes and goes at the same addresses.

use crate::support::{Counts, Profile};
use crate::workshop::Workshop;

/// With one thread, a busy machine cannot hold back the optimiser in one phase.
const NODE: &str = "node --single-threaded --expose-gc --no-compilation-cache --perf-prof phases.js";

fn generated_functions(profile: &Profile) -> Counts {
    let functions = profile.table("--no-children -g none").self_by("symbol");
    functions.filter(|name| {
        (0..10).any(|index| ["early", "late"].iter().any(|phase| name.contains(&format!("{phase}_{index}"))))
    })
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_jitdump_gives_two_equal_phases_and_one_row_per_function() {
    let workshop = Workshop::new();
    let functions = generated_functions(&workshop.record_command("--all-user -k mono -g", NODE));
    functions.assert_share_of(|name| name.contains("early_"), 50);
    assert_eq!(functions.names().len(), 20, "{functions:#?}");
}

#[test]
#[ignore = "needs perf and compilers"]
fn a_file_from_perf_inject_gives_the_same_phases() {
    let workshop = Workshop::new();
    workshop.record_command("--all-user -k mono -g", NODE);
    workshop.sandbox.run("perf inject --jit -i perf.data -o injected.data");
    let functions = generated_functions(&Profile::new(&workshop.sandbox, "injected.data"));
    functions.assert_share_of(|name| name.contains("early_"), 50);
}
