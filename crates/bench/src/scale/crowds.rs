//! Synthetic recordings with very many processes or mappings, each of which has a sample.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use perfread_synth::{Elf, Mapping, Record, Recording, Thread};
use tempfile::NamedTempFile;

const RECORDS_PER_ROUND: usize = 1000;
const PROGRAM_BASE: u64 = 0x5555_0000_0000;
const JIT_TOP: u64 = 0x7f00_0000_0000;
const PAGE: u64 = 4096;
const REUSED_SLOTS: u64 = 1000;

pub struct Crowd {
    pub name: &'static str,
    /// The size of the larger recording.
    pub count: u64,
    /// Writes a recording of a given size, and returns the file with its symbols.
    pub write: fn(&Path, u64) -> Result<NamedTempFile>,
}

pub const CROWDS: &[Crowd] = &[
    Crowd { name: "processes", count: 100_000, write: write_processes },
    Crowd {
        name: "JIT mappings at fresh addresses",
        count: 1_000_000,
        write: |path, count| write_jit_mappings(path, count, count),
    },
    Crowd {
        name: "JIT mappings at reused addresses",
        count: 1_000_000,
        write: |path, count| write_jit_mappings(path, count, REUSED_SLOTS),
    },
];

fn write_processes(path: &Path, count: u64) -> Result<NamedTempFile> {
    let program = Elf::with_functions(&["main", "work"]);
    let mut program_file = NamedTempFile::new()?;
    program_file.write_all(&program.to_bytes())?;
    let program_path = program_file.path().to_string_lossy();
    let stack_at = |base| ["main", "work"].map(|name| base + program.offset_of(name) + 4);

    let parent = Thread::main(100);
    let start =
        [parent.at(1).exec("parent"), parent.at(2).mmap(program.mapping(&program_path, PROGRAM_BASE))];
    let children = (1..=count).flat_map(|index| {
        let child = Thread::main(parent.pid + index as u32);
        let time = 10 * index;
        // As with address randomisation, no two children share a layout.
        let base = PROGRAM_BASE + index * PAGE;
        [
            parent.at(time).fork(child),
            child.at(time + 1).stack(&stack_at(PROGRAM_BASE)).into(),
            child.at(time + 2).exec("child"),
            child.at(time + 3).mmap(program.mapping(&program_path, base)),
            child.at(time + 4).stack(&stack_at(base)).into(),
            child.at(time + 5).exit(),
        ]
    });
    write_in_rounds(path, start.into_iter().chain(children))?;
    Ok(program_file)
}

fn write_jit_mappings(path: &Path, count: u64, slots: u64) -> Result<NamedTempFile> {
    // Downwards, as mmap hands them out, and with gaps so that neighbours cannot be merged.
    let address_of = |index: u64| JIT_TOP - index % slots * 2 * PAGE;
    // With our own id, the name of the map cannot belong to another running process.
    let runtime = Thread::main(std::process::id());

    let map_name = format!("perf-{}.map", runtime.pid);
    let map_file = tempfile::Builder::new().prefix(&map_name).rand_bytes(0).tempfile_in("/tmp");
    let map_file = map_file.with_context(|| format!("cannot create /tmp/{map_name}"))?;
    let mut map = BufWriter::new(map_file.as_file());
    (0..count).try_for_each(|index| writeln!(map, "{:x} {PAGE:x} compiled_{index}", address_of(index)))?;
    map.into_inner().map_err(|error| error.into_error())?;

    let functions = (0..count).flat_map(|index| {
        let (address, time) = (address_of(index), 10 * (index + 1));
        let mapping = Mapping { file_offset: address, ..Mapping::new("//anon", address, PAGE) };
        [runtime.at(time).mmap(mapping), runtime.at(time + 1).sample(address + 4).into()]
    });
    write_in_rounds(path, [runtime.at(1).exec("runtime")].into_iter().chain(functions))?;
    Ok(map_file)
}

fn write_in_rounds(path: &Path, records: impl Iterator<Item = Record>) -> Result<()> {
    let with_markers = records.zip(1..).flat_map(|(record, position): (_, usize)| {
        [record].into_iter().chain(position.is_multiple_of(RECORDS_PER_ROUND).then(Record::round))
    });
    Ok(Recording::cpu_clock().header.write_file(BufWriter::new(File::create(path)?), with_markers)?)
}
