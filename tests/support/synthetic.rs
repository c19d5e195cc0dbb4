//! Synthetic recordings, with their binaries under a `--symfs` folder.

use perfread_synth::{Elf, Event, Mapping, Record, Recording, Thread, field};

use super::{Profile, Sandbox};

pub const APP: Thread = Thread::main(100);
pub const BASE: u64 = 0x5555_0000_0000;

/// A binary at its place in memory.
pub struct Loaded {
    pub elf: Elf,
    pub path: String,
    pub base: u64,
}

impl Loaded {
    /// An address well inside a function, so that it also serves as a return address.
    pub fn at(&self, function: &str) -> u64 {
        self.base + self.elf.offset_of(function) + 8
    }

    /// The addresses of `root;...;leaf`.
    pub fn frames(&self, stack: &str) -> Vec<u64> {
        stack.split(';').map(|function| self.at(function)).collect()
    }

    pub fn mapping(&self) -> Mapping {
        self.elf.mapping(&self.path, self.base)
    }
}

/// A recording in the making.
pub struct Scene {
    pub sandbox: Sandbox,
    pub recording: Recording,
}

impl Scene {
    /// One event, with call chains.
    pub fn new() -> Self {
        Self::of_events([Event::cpu_clock().with(field::CALLCHAIN)])
    }

    pub fn of_events(events: impl IntoIterator<Item = Event>) -> Self {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("symfs")).unwrap();
        Self { sandbox, recording: Recording::new(events) }
    }

    /// Writes a binary under the symfs, without mapping it.
    pub fn install(&self, path: &str, base: u64, elf: Elf) -> Loaded {
        self.sandbox.write(&format!("symfs{path}"), elf.to_bytes());
        Loaded { elf, path: path.into(), base }
    }

    /// Has [`APP`] execute `/bin/app` at [`BASE`], at the times 1 and 2.
    pub fn launch(&mut self, elf: Elf) -> Loaded {
        let program = self.install("/bin/app", BASE, elf);
        self.push(APP.at(1).exec("app"));
        self.push(APP.at(2).mmap(program.mapping()));
        program
    }

    pub fn launch_with(&mut self, functions: &[&str]) -> Loaded {
        self.launch(Elf::with_functions(functions))
    }

    pub fn push(&mut self, record: impl Into<Record>) {
        self.recording.push(record);
    }

    pub fn profile(&self) -> Profile {
        self.profile_of(&self.recording.to_bytes())
    }

    /// These bytes in place of the recording, with the same binaries.
    pub fn profile_of(&self, bytes: &[u8]) -> Profile {
        self.sandbox.write("perf.data", bytes);
        Profile { symfs: Some(self.sandbox.path("symfs")), ..Profile::new(&self.sandbox, "perf.data") }
    }

    /// For recordings that name files by their real paths.
    pub fn profile_without_symfs(&self) -> Profile {
        Profile { symfs: None, ..self.profile() }
    }
}

/// A call tree with a shared leaf, a branch under the graph threshold, and no ties.
pub fn call_tree() -> Scene {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main", "parse", "render", "scan", "draw", "rare"]);
    let stacks = [
        ("main;parse;scan", 400),
        ("main;parse", 150),
        ("main;render;scan", 200),
        ("main;render;draw", 177),
        ("main;render;rare", 3),
        ("main", 70),
    ];
    for (time, (stack, period)) in (10..).zip(stacks) {
        scene.push(APP.at(time).stack(&app.frames(stack)).period(period));
    }
    scene
}

/// One sample for each `root;...;leaf`, with its period.
pub fn recorded(stacks: &[(&str, u64)]) -> Profile {
    let mut functions: Vec<_> = stacks.iter().flat_map(|(stack, _)| stack.split(';')).collect();
    functions.sort_unstable();
    functions.dedup();
    let mut scene = Scene::new();
    let app = scene.launch_with(&functions);
    for &(stack, period) in stacks {
        scene.push(APP.at(10).stack(&app.frames(stack)).period(period));
    }
    scene.profile()
}

/// Saves, as a pprof file, a run of one build of `/bin/app` with this many samples of period 1 in each function.
pub fn save_run(sandbox: &Sandbox, name: &str, build: u8, samples: &[(&str, u64)]) {
    let symbols: Vec<_> = samples.iter().map(|&(symbol, _)| symbol).collect();
    let mut scene = Scene::new();
    let app = scene.launch(Elf::with_functions(&symbols).build_id(&[build; 20]));
    for &(symbol, count) in samples {
        (0..count).for_each(|time| scene.push(APP.at(10 + time).stack(&[app.at(symbol)]).period(1)));
    }
    scene.profile().save(&sandbox.absolute(name), "");
}
