//! Recordings of other kernels and CPUs: tracepoints, hybrid cores, 32-bit words and newer attributes.

use perfread_synth::{ByteOrder, Elf, Event, Record, Sample, field};

use crate::support::synthetic::{APP, Scene, call_tree};

fn word(bytes: &[u8], at: usize) -> usize {
    u64::from_le_bytes(bytes[at..][..8].try_into().unwrap()) as usize
}

#[test]
fn tracepoint_samples_count_and_have_stacks_after_tracing_data() {
    const TRACEPOINT: u32 = 2;
    const TRACING_DATA: u32 = 66;
    let event = Event { kind: TRACEPOINT, ..Event::software("sched:sched_switch", 316) };
    let mut scene = Scene::of_events([event.with(field::CALLCHAIN | field::RAW)]);
    // The data follows its record and is not part of its size. Here it looks like a record of lost samples.
    scene.push(Record::raw(TRACING_DATA, 0, &16_u64.to_le_bytes()));
    scene.push(Record::raw(13, 0, &9_u64.to_le_bytes()));
    let app = scene.launch_with(&["main", "read", "sleep"]);
    for (time, stack) in [(10, "main;read"), (11, "main;sleep"), (12, "main;sleep")] {
        scene.push(Sample { raw: vec![0xff; 60], ..APP.at(time).stack(&app.frames(stack)) });
    }
    for bytes in [scene.recording.to_bytes(), scene.recording.to_pipe_bytes()] {
        let profile = scene.profile_of(&bytes);
        assert_eq!(profile.stacks(""), [("main;read", 1), ("main;sleep", 2)]);
        assert_eq!(profile.report("").warnings, [""; 0]);
        assert_eq!(profile.table("").name, "sched:sched_switch");
    }
}

fn hybrid() -> Scene {
    const HARDWARE: u32 = 0;
    let cycles = |name, pmu: u64| Event { kind: HARDWARE, ..Event::software(name, pmu << 32) };
    let mut scene = Scene::of_events([cycles("cpu_core/cycles/", 4), cycles("cpu_atom/cycles/", 10)]);
    let app = scene.launch_with(&["fast", "slow"]);
    for (time, event, function, period) in [(10, 0, "fast", 7), (11, 1, "slow", 2), (12, 1, "fast", 3)] {
        scene.push(APP.at(time).of_event(event).sample(app.at(function)).period(period));
    }
    scene
}

#[test]
fn each_kind_of_core_has_its_own_table() {
    let tables = hybrid().profile().report("").tables;
    let [core, atom] = &tables[..] else { panic!("{tables:#?}") };
    assert_eq!((&*core.name, &*atom.name), ("cpu_core/cycles/", "cpu_atom/cycles/"));
    assert_eq!(core.self_by("symbol"), [("fast", 7)]);
    assert_eq!(atom.self_by("symbol"), [("fast", 3), ("slow", 2)]);
}

#[test]
fn hybrid_events_stay_apart_when_the_header_lacks_their_names() {
    let mut scene = hybrid();
    scene.recording.header.event_names = false;
    let tables = scene.profile().report("").tables;
    let totals: Vec<_> = tables.iter().map(|table| (&*table.name, table.period)).collect();
    assert_eq!(totals, [("cycles", 7), ("cycles", 5)]);
}

#[test]
fn a_32_bit_machines_file_has_names_and_chains_in_both_byte_orders() {
    const FEATURE_BITS: usize = 72;
    for (arch, order) in [("i686", ByteOrder::Little), ("ppc", ByteOrder::Big)] {
        let event = Event { name: "named-in-the-header".into(), ..Event::cpu_clock() };
        let mut scene = Scene::of_events([event.with(field::CALLCHAIN)]);
        (scene.recording.header.arch, scene.recording.header.byte_order) = (arch.into(), order);
        // With the top bit set, an address that is sign-extended misses its mapping.
        let app = scene.install("/bin/app", 0xb770_0000, Elf::with_functions(&["main", "parse"]));
        scene.push(APP.at(2).mmap(app.mapping()));
        scene.push(APP.at(10).stack(&app.frames("main;parse")));
        let mut bytes = scene.recording.to_bytes();
        if order == ByteOrder::Big {
            // The bitmap is an array of `long`, so its low 32 bits come first.
            bytes[FEATURE_BITS..][..8].rotate_left(4);
        }
        let profile = scene.profile_of(&bytes);
        assert_eq!(profile.stacks(""), [("main;parse", 1)], "{arch}");
        assert_eq!(profile.table("").name, "named-in-the-header", "{arch}");
    }
}

/// The attribute at the start of `bytes` with fields of a future kernel, and its old size.
fn longer_attribute(bytes: &[u8]) -> (Vec<u8>, usize) {
    let size = word(bytes, 0) >> 32;
    let mut longer = [&bytes[..size], &[0xff; 72]].concat();
    longer[4..8].copy_from_slice(&(size as u32 + 72).to_le_bytes());
    (longer, size)
}

#[test]
fn a_longer_attribute_changes_nothing_in_a_file() {
    let scene = call_tree();
    let expected = scene.profile().report("");
    let mut bytes = scene.recording.to_bytes();
    let table = word(&bytes, 24);
    let (attribute, old_size) = longer_attribute(&bytes[table..]);
    let entry = [&attribute, &bytes[table + old_size..][..16]].concat();
    // The size of an entry, then the place and size of the table, which moves to the end of the file.
    let fields = [entry.len(), bytes.len(), entry.len()].map(|value| (value as u64).to_le_bytes());
    bytes[16..40].copy_from_slice(fields.as_flattened());
    bytes.extend(entry);
    assert_eq!(scene.profile_of(&bytes).report(""), expected);
}

#[test]
fn a_longer_attribute_changes_nothing_in_a_pipe() {
    const FIRST_BODY: usize = 24;
    let scene = call_tree();
    let mut bytes = scene.recording.to_pipe_bytes();
    let expected = scene.profile_of(&bytes).report("");
    let (attribute, old_size) = longer_attribute(&bytes[FIRST_BODY..]);
    let record_size = 8 + attribute.len() as u16 + 8;
    bytes[FIRST_BODY - 2..FIRST_BODY].copy_from_slice(&record_size.to_le_bytes());
    bytes.splice(FIRST_BODY..FIRST_BODY + old_size, attribute);
    assert_eq!(scene.profile_of(&bytes).report(""), expected);
}
