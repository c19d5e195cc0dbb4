//! Synthetic recordings of a real, position-independent executable.

use perfread_synth::{Branch, Event, Mapping, Recording, Sample, field};

use super::Sandbox;
use super::synthetic::{APP, BASE};

/// The flag that gives a binary the build id of [`recording_of`].
pub fn build_id_flag(build: u8) -> String {
    format!("-Wl,--build-id=0x{}", format!("{build:02x}").repeat(20))
}

/// Each address that `nm` gives a name in `program`.
pub fn addresses_of(sandbox: &Sandbox, name: &str) -> Vec<u64> {
    let symbols = sandbox.run("nm -n program");
    let lines = symbols.lines().filter(|line| line.split(' ').nth(2) == Some(name));
    let addresses: Vec<_> = lines.map(|line| u64::from_str_radix(&line[..16], 16).unwrap()).collect();
    assert!(!addresses.is_empty(), "no {name} in\n{symbols}");
    addresses
}

/// A recording that maps a file named `program`, which is no longer where it was. Its addresses must be its offsets.
pub fn recording_of(build: Option<u8>, event: Event) -> Recording {
    let mut recording = Recording::new([event]);
    let mapping = Mapping::new("/gone/program", BASE, 1 << 20);
    recording.push(APP.at(1).exec("program"));
    recording.push(APP.at(2).mmap(Mapping { build_id: build.map(|byte| vec![byte; 20]), ..mapping }));
    recording
}

pub fn with_branches() -> Event {
    Event::cpu_clock().with(field::BRANCH_STACK)
}

/// A sample after these jumps, oldest first.
pub fn after_jumps(jumps: &[(u64, u64)]) -> Sample {
    let branch = |&(from, to): &(u64, u64)| Branch { from: BASE + from, to: BASE + to, flags: 0 };
    Sample {
        branches: jumps.iter().rev().map(branch).collect(),
        ..APP.at(10).sample(BASE + jumps[jumps.len() - 1].1)
    }
}
