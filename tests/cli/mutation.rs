//! Seeded random damage to real recordings and binaries ends in a result or a message, never in a crash.

use std::fs;

use fastrand::Rng;

use crate::support::{Outcome, Profile, Report, testdata};

const COPIES: u64 = 40;
/// Sizes, counts and addresses at which arithmetic goes wrong.
const EXTREMES: [u64; 8] = [0, 1, 0x7f, 0xffff, 0xffff_ffff, 1 << 63, u64::MAX - 7, u64::MAX];
const COMMANDS: [&str; 6] = [
    "report --header",
    "report --no-children -s srcline,time",
    "report --tree",
    "report --format json",
    "report --mmaps",
    "script -F +srcline",
];

/// A copy with a few bits and numbers changed. The seed alone decides which.
pub fn mutated(original: &[u8], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (Rng::with_seed(seed), original.to_vec());
    // Padding and unused stack are mostly zeros, and nothing reads them.
    let used: Vec<_> = (0..bytes.len() - 8).filter(|&at| bytes[at] != 0).collect();
    for _ in 0..1 << random.u32(0..6) {
        let at = used[random.u32(..used.len() as u32) as usize];
        let extreme = EXTREMES[usize::from(random.u8(..EXTREMES.len() as u8))].to_le_bytes();
        match random.u8(..6) {
            0 | 1 => bytes[at] ^= 1 << random.u8(..8),
            2 => bytes[at] = random.u8(..),
            3 => bytes[at / 4 * 4..][..4].copy_from_slice(&extreme[..4]),
            _ => bytes[at / 8 * 8..][..8].copy_from_slice(&extreme),
        }
    }
    bytes
}

#[test]
fn a_mutated_recording_gives_a_result_or_a_message() {
    for name in ["two-events", "frame-pointers", "dwarf", "ocaml5", "signal", "perf7-zstd"] {
        let Profile { sandbox, input, .. } = Profile::fixture(name);
        let original = fs::read(input).unwrap();
        for (seed, command) in (0..COPIES).zip(COMMANDS.iter().cycle()) {
            sandbox.write("perf.data", mutated(&original, seed));
            let mut perfread = sandbox.perfread_command();
            let outcome =
                Outcome::of(perfread.args(command.split(' ')).arg("--symfs").arg(testdata("symfs")));
            let ended_well = match outcome.status {
                Some(0) => true,
                Some(1 | 3) => outcome.stderr.contains("perf.data"),
                _ => false,
            };
            assert!(ended_well, "{name}, seed {seed}, {command}: {:?}\n{}", outcome.status, outcome.stderr);
        }
    }
}

#[test]
fn a_mutated_binary_costs_no_sample() {
    for (name, binary) in [("inlining", "inlining"), ("dwarf", "calls"), ("debug-frame", "calls-debug-frame")]
    {
        let mut profile = Profile::fixture(name);
        let samples = profile.table("").samples;
        let path = format!("symfs/fixture/{binary}");
        let original = fs::read(testdata(&path)).unwrap();
        profile.symfs = Some(profile.sandbox.path("symfs"));
        for seed in 0..COPIES {
            profile.sandbox.write(&path, mutated(&original, seed));
            let outcome = profile.run("--format json -s symbol,srcline");
            assert_eq!(outcome.status, Some(0), "{binary}, seed {seed}: {}", outcome.stderr);
            assert_eq!(Report::parse(&outcome.stdout).into_table().samples, samples, "{binary}, seed {seed}");
        }
    }
}
