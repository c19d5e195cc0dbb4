//! A recording, through `report`, `report --tasks` and `script`.

#![no_main]

use std::io::{self, Cursor};

use libfuzzer_sys::fuzz_target;
use perfread_binaries::Storage;
use perfread_load::{Needs, Options};
use perfread_output::report::{self, Column, Layout};
use perfread_output::script::{Field, Script, ScriptLayout};
use perfread_profile::{GraphOptions, Key, Order, Query, TableOptions, View};
use perfread_recording::{Error, Recording};

fuzz_target!(init: perfread_fuzz::use_one_thread(), |bytes: &[u8]| {
    let _ = read(bytes);
});

fn read(bytes: &[u8]) -> Result<(), Error> {
    let open = || Recording::from_reader(Cursor::new(bytes.to_vec()));
    let (search, storage, query) = (perfread_fuzz::search(), Storage::default(), Query::default());
    let options = Options {
        search: &search,
        selection: &query.selection,
        needs: Needs { depth: usize::MAX, inlines: true, lines: true, branches: true, ..Needs::default() },
        naming: Default::default(),
        progress: &|_, _| (),
    };
    // Each command is tried even if another fails.
    let reported = write_report(open()?, &storage, options);
    let scripted = write_script(open()?, &storage, options);
    perfread_load::inventory(open()?)?;
    reported.and(scripted)
}

fn write_report(recording: Recording, storage: &Storage, options: Options) -> Result<(), Error> {
    let needs = Needs { time: Some(1_000_000), cpu: true, cgroup: true, branches: false, ..options.needs };
    let (profile, findings) = perfread_load::load(recording, storage, Options { needs, ..options })?;
    findings.warnings(&profile, "input");

    let keys = vec![Key::Comm, Key::Dso, Key::Symbol, Key::Cpu, Key::Time, Key::Cgroup];
    let measures = Column::MEASURES.map(|(column, _)| column);
    let graphs = GraphOptions { order: Order::Caller, threshold: 0.5, fractal: false };
    let layout = Layout {
        table: TableOptions { children: true, graphs: Some(graphs), ..TableOptions::default() },
        columns: measures.into_iter().chain(keys.iter().copied().map(Column::Key)).collect(),
        ..Layout::default()
    };
    let view = View::new(&profile, Query { keys, time_quantum: 1_000_000, ..Query::default() });
    report::write(&mut io::sink(), &view, &layout).unwrap();
    Ok(())
}

fn write_script(recording: Recording, storage: &Storage, options: Options) -> Result<(), Error> {
    let fields = Field::ALL.map(|(field, _)| field).to_vec();
    let mut script = Script::new(ScriptLayout { fields, ..ScriptLayout::default() }, Default::default());
    let streamed = perfread_load::stream(recording, storage, options, |profile, traces| {
        script.write(&mut io::sink(), profile, traces).unwrap();
        Ok(())
    });
    streamed.map(drop)
}
