//! Puts the text of sources and instructions beside the costs that a view gives them.

mod builds;
mod instructions;
mod pieces;
mod sources;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use foldhash::HashMap;
use perfread_binaries::{Search, Storage, Syntax};
use perfread_profile::{
    CallTree, Cost, FileId, FunctionId, ListedLine, Listing, ModuleId, Region, SampledLine, Subject, View,
};

use builds::Build;
use sources::Source;

/// Where sources are, and how far to trust them.
#[derive(Clone, Debug, Default)]
pub struct SourceSearch {
    /// Folders that hold the files under some end of their paths.
    pub folders: Vec<PathBuf>,
    /// The starts of paths, each with what replaces it.
    pub remaps: Vec<(PathBuf, PathBuf)>,
    /// Show the text of a file even if it is not the one that was compiled.
    pub trusts_all: bool,
}

/// What goes into a listing.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// Source lines.
    pub source: bool,
    /// Instructions, and their spelling.
    pub instructions: Option<Syntax>,
    /// Lines before and after each sampled one.
    pub context: u32,
    /// The total share below which a line makes no region.
    pub percent_limit: f64,
}

impl Default for Detail {
    fn default() -> Self {
        Self { source: true, instructions: None, context: 3, percent_limit: 0.0 }
    }
}

/// What is known of where a profile came from.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// What `uname -r` printed, which helps to find the kernel's image.
    pub kernel_release: Option<String>,
    /// When its oldest and its newest input were written. No build is newer than its input.
    pub written: RangeInclusive<SystemTime>,
    /// Whether it is one recording, not a sum or a saved profile.
    pub is_recording: bool,
    /// Whether names stay mangled.
    pub has_raw_names: bool,
    /// Whether each part or clone is a function of its own.
    pub is_by_symbol: bool,
}

/// Makes the listings of one view, which has the [`perfread_profile::PLACE_KEYS`].
pub struct Lister<'s> {
    view: &'s View<'s>,
    search: &'s Search,
    storage: &'s Storage,
    source_search: &'s SourceSearch,
    inputs: Inputs,
    builds: HashMap<ModuleId, Rc<Build<'s>>>,
    sources: HashMap<(ModuleId, String), Rc<Source<'s>>>,
}

impl<'s> Lister<'s> {
    /// Binaries and sources are opened when a listing first needs them, and stay in `storage`.
    pub fn new(
        view: &'s View<'s>,
        search: &'s Search,
        storage: &'s Storage,
        source_search: &'s SourceSearch,
        inputs: Inputs,
    ) -> Self {
        let (builds, sources) = Default::default();
        Self { view, search, storage, source_search, inputs, builds, sources }
    }

    /// The listing of a function.
    pub fn function(&mut self, tree: &CallTree, id: FunctionId, detail: Detail) -> Listing {
        let (view, profile) = (self.view, self.view.profile);
        let (code, module) = (view.code_of_function(tree, id), profile[id].module);
        let (lines, mut regions, mut notes) = (code.lines(), Vec::new(), Vec::new());
        for of_file in lines.chunk_by(|a, b| a.line.file == b.line.file).filter(|_| detail.source) {
            let source = self.source_of(of_file);
            let is_hot =
                |it: &&SampledLine| it.cost.total.percent_of(view.whole(tree)) >= detail.percent_limit;
            let hot: Vec<_> = of_file.iter().filter(is_hot).map(|it| it.line.number).collect();
            // Without text there is no context, and one list of numbers reads best.
            let are_close =
                |a: &u32, b: &u32| source.line_count() == 0 || (b - a - 1).div_ceil(2) <= detail.context;
            for run in hot.chunk_by(are_close) {
                let (first, last) = (run[0].saturating_sub(detail.context), run[run.len() - 1]);
                regions.push(region(&source, first, last.saturating_add(detail.context), of_file, Some(id)));
            }
        }
        // A call's line costs as much as the code that is inlined there, and is what the reader knows.
        let heat = |line: &ListedLine| (line.cost.total, line.inlined.is_none(), line.cost.own);
        regions.sort_by_cached_key(|region| Reverse(region.lines.iter().map(heat).max()));

        let name = &profile[module].name;
        if lines.is_empty() && detail.instructions.is_none() {
            notes.push(match profile[module].is_jit() {
                true => format!("{name} is generated code, of which perfread reads neither lines nor instructions"),
                false => format!(
                    "{name} has code without lines; build it with -g (Cargo: debug = true), install its debug file, or use --asm"
                ),
            });
        }
        let pieces = detail.instructions.map_or(Ok(Vec::new()), |syntax| {
            self.pieces(&code, id, syntax, detail.source && !lines.is_empty())
        });
        let pieces = pieces.unwrap_or_else(|reason| {
            notes.push(format!("no instructions of {name}: {reason}"));
            Vec::new()
        });
        let (cost, without_line) = (code.cost(), code.cost_without_line());
        Listing { subject: Subject::Function(id), cost, without_line, regions, pieces, notes }
    }

    /// The listings of a whole file: one for the wanted modules that were built from it as it is, one for each other.
    pub fn file(&mut self, tree: &CallTree, file: FileId, modules: &[ModuleId]) -> Vec<Listing> {
        let view = self.view;
        let mut groups: BTreeMap<_, (Rc<Source>, Vec<ModuleId>)> = BTreeMap::new();
        for &module in modules {
            let lines = view.code_of_file(tree, file, &[module]).lines();
            if !lines.is_empty() {
                let source = self.source_of(&lines);
                let key = (source.origin.caveat.as_ref().map(|_| module), source.origin.found.clone());
                groups.entry(key).or_insert((source, Vec::new())).1.push(module);
            }
        }
        let listing = |(source, modules): (Rc<Source>, Vec<ModuleId>)| {
            let code = view.code_of_file(tree, file, &modules);
            Listing {
                subject: Subject::File(file),
                cost: code.cost(),
                without_line: code.cost_without_line(),
                regions: vec![region(&source, 1, u32::MAX, &code.lines(), None)],
                pieces: Vec::new(),
                notes: Vec::new(),
            }
        };
        groups.into_values().map(listing).collect()
    }

    /// The source of some sorted lines of one file and one module.
    fn source_of(&mut self, lines: &[SampledLine]) -> Rc<Source<'s>> {
        let (profile, last) = (self.view.profile, lines[lines.len() - 1]);
        self.source(
            profile[last.function].module,
            &profile[last.line.file].path,
            last.line.number,
            last.address,
        )
    }
}

/// The lines from `first` to `last` that have text or samples.
fn region(
    source: &Source,
    first: u32,
    last: u32,
    sampled: &[SampledLine],
    host: Option<FunctionId>,
) -> Region {
    let plain =
        |number| ListedLine { number, text: source.line(number), cost: Cost::default(), inlined: None };
    let with_text = first.max(1)..=last.min(source.line_count());
    let mut lines: BTreeMap<_, _> = with_text.map(|number| (number, plain(number))).collect();
    let start = sampled.partition_point(|it| it.line.number < first);
    for &SampledLine { line, cost, function, .. } in
        sampled[start..].iter().take_while(|it| it.line.number <= last)
    {
        let inlined = host.filter(|&host| host != function).map(|_| function);
        lines.insert(line.number, ListedLine { cost, inlined, ..plain(line.number) });
    }
    Region { source: source.origin.clone(), lines: lines.into_values().collect() }
}
