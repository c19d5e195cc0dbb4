//! Cut, unfinished and shrinking files, and numbers that no real recording has.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::Stdio;

use perfread_synth::Record;

use crate::support::synthetic::{APP, Scene, call_tree};
use crate::support::{Outcome, Profile, Report};

const FAILED: i32 = 1;
const DAMAGED: i32 = 3;
const DATA_OFFSET_FIELD: usize = 40;
const DATA_SIZE_FIELD: usize = 48;
const SAMPLE: u8 = 9;
const COMPRESSED: u32 = 81;

fn header_field(bytes: &[u8], position: usize) -> usize {
    u64::from_le_bytes(bytes[position..][..8].try_into().unwrap()) as usize
}

fn data_end(bytes: &[u8]) -> usize {
    header_field(bytes, DATA_OFFSET_FIELD) + header_field(bytes, DATA_SIZE_FIELD)
}

/// Where each sample record of an uncompressed file ends.
fn sample_ends(bytes: &[u8]) -> Vec<usize> {
    let (mut at, mut ends) = (header_field(bytes, DATA_OFFSET_FIELD), Vec::new());
    while at < data_end(bytes) {
        let is_sample = bytes[at] == SAMPLE;
        at += header_field(bytes, at) >> 48;
        ends.extend(is_sample.then_some(at));
    }
    ends
}

/// The bytes of a committed recording, and a profile that reads `perf.data` in its place.
fn copy_of(name: &str) -> (Vec<u8>, Profile) {
    let profile = Profile::fixture(name);
    (fs::read(&profile.input).unwrap(), Profile { input: profile.sandbox.path("perf.data"), ..profile })
}

#[track_caller]
fn salvaged_samples(profile: &Profile, bytes: &[u8], cause: &str) -> usize {
    profile.sandbox.write("perf.data", bytes);
    let outcome = profile.run("--format json").status(DAMAGED).complains_of(cause);
    Report::parse(&outcome.stdout).into_table().samples as usize
}

/// What a killed `perf record` leaves: no data size, and nothing after `end`.
fn unfinished(bytes: &[u8], end: usize) -> Vec<u8> {
    let mut bytes = bytes[..end].to_vec();
    bytes[DATA_SIZE_FIELD..][..8].fill(0);
    bytes
}

#[test]
fn a_cut_or_a_kill_keeps_exactly_the_whole_samples() {
    for name in ["flat", "dwarf"] {
        let (bytes, profile) = copy_of(name);
        let ends = sample_ends(&bytes);
        for whole in [2, ends.len() / 2, ends.len()] {
            let end = ends[whole - 1];
            for (end, expected) in [(end - 1, whole - 1), (end, whole), (end + 3, whole)] {
                assert_eq!(salvaged_samples(&profile, &bytes[..end], "cut short"), expected, "{name} {end}");
                assert_eq!(salvaged_samples(&profile, &unfinished(&bytes, end), "unfinished"), expected);
            }
        }
    }
}

#[test]
fn a_file_that_lost_only_its_trailing_header_keeps_every_sample() {
    for name in ["dwarf", "zstd", "perf7-zstd"] {
        let samples = Profile::fixture(name).table("").samples as usize;
        let (bytes, profile) = copy_of(name);
        for end in [data_end(&bytes), data_end(&bytes) + 20] {
            assert_eq!(salvaged_samples(&profile, &bytes[..end], "cut short"), samples, "{name} {end}");
        }
        assert_eq!(salvaged_samples(&profile, &unfinished(&bytes, data_end(&bytes)), "unfinished"), samples);
    }
}

#[test]
fn every_command_tells_of_a_cut_in_a_file_and_on_standard_input() {
    let scene = call_tree();
    let (file, pipe) = (scene.recording.to_bytes(), scene.recording.to_pipe_bytes());
    for bytes in [&file[..data_end(&file) - 12], &pipe[..pipe.len() - 12]] {
        scene.sandbox.write("perf.data", bytes);
        for command in ["report", "report --stats", "report --tasks", "script"] {
            for input in ["perf.data", "-"] {
                let mut perfread = scene.sandbox.perfread_command();
                perfread.args(command.split(' ')).args(["--symfs", "symfs", "-i", input]);
                perfread.stdin(File::open(scene.sandbox.path("perf.data")).unwrap());
                assert_ne!(Outcome::of(&mut perfread).status(DAMAGED).complains_of("cut short").stdout, "");
            }
        }
    }
}

#[test]
fn a_cut_pipe_keeps_every_whole_sample() {
    let scene = call_tree();
    let pipe = scene.recording.to_pipe_bytes();
    assert_eq!(salvaged_samples(&scene.profile(), &pipe[..pipe.len() - 12], "cut short"), 5);
}

#[test]
fn a_record_of_size_zero_ends_the_data() {
    let mut scene = call_tree();
    scene.push(Record::round());
    let mut bytes = scene.recording.to_bytes();
    let end = data_end(&bytes);
    bytes[end - 2..end].fill(0);
    assert_eq!(salvaged_samples(&scene.profile(), &bytes, "Only the records before that were used"), 6);
}

#[test]
fn a_chain_longer_than_its_record_does_not_cost_the_other_samples() {
    let mut scene = call_tree();
    scene.push(APP.at(50).sample(0x1234));
    let mut bytes = scene.recording.to_bytes();
    let chain_length = data_end(&bytes) - 24;
    bytes[chain_length..][..8].fill(0x7f);
    assert!(salvaged_samples(&scene.profile(), &bytes, "damaged") >= 6);
}

#[test]
fn a_file_that_shrinks_while_it_is_read_gives_a_message() {
    let mut scene = Scene::new();
    let main = scene.launch_with(&["main"]).at("main");
    for time in 10..300_000 {
        scene.push(APP.at(time).stack(&[main]));
    }
    let profile = scene.profile();
    let mut command = scene.sandbox.perfread_command();
    command.args(["script", "-j1", "--symfs", "symfs"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut script = command.spawn().unwrap();

    // The full pipe holds perfread near the start of the file until it has been emptied.
    let mut stdout = script.stdout.take().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    File::create(&profile.input).unwrap();
    io::copy(&mut stdout, &mut io::sink()).unwrap();

    let output = script.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(FAILED));
    assert!(String::from_utf8_lossy(&output.stderr).contains("shrank"));
}

#[test]
fn compressed_data_that_unpacks_to_endless_records_is_refused() {
    let round_marker = [68, 0, 0, 0, 0, 0, 8, 0];
    let frame = zstd::bulk::compress(&round_marker.repeat(3 << 20), 1).unwrap();
    let mut scene = call_tree();
    scene.push(Record::raw(COMPRESSED, 0, &frame));
    assert_eq!(salvaged_samples(&scene.profile(), &scene.recording.to_bytes(), "unpacks to"), 6);
}
