//! The Firefox Profiler's processed format, in version 55, in which each thread has tables of its own.

use std::collections::BTreeMap;
use std::fmt::NumBuffer;
use std::io::{self, Write};

use perfread_profile::{
    CallTree, FunctionId, Level, Line, Node, Numbering, Profile, Sample, Step, Thread, View,
};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::pieces::PieceWriter;
use crate::text::{node_label, printable, push, push_zero_padded};

const VERSION: u32 = 55;
const MILLISECOND: u64 = 1_000_000;
const LIBRARY_RESOURCE: u8 = 1;
const NO_MARKERS: &str =
    r#"{"length":0,"category":[],"data":[],"endTime":[],"name":[],"phase":[],"startTime":[]}"#;
const NO_SYMBOLS: &str = r#"{"length":0,"address":[],"functionSize":[],"libIndex":[],"name":[]}"#;

/// The samples of one thread, in time order, each with its last step.
type Track<'a> = Vec<&'a (Sample, u32)>;

fn time(sample: &Sample) -> u64 {
    sample.details.time.map_or(0, u64::from)
}

/// A cell of a table.
trait Json {
    fn push_to(self, out: &mut String);
}

impl Json for u64 {
    #[inline]
    fn push_to(self, out: &mut String) {
        out.push_str(self.format_into(&mut NumBuffer::new()));
    }
}

impl Json for Option<u32> {
    #[inline]
    fn push_to(self, out: &mut String) {
        match self {
            Some(number) => u64::from(number).push_to(out),
            None => out.push_str("null"),
        }
    }
}

/// Text that already is JSON.
impl Json for &str {
    #[inline]
    fn push_to(self, out: &mut String) {
        out.push_str(self);
    }
}

/// Nanoseconds, which are written as milliseconds.
struct Milliseconds(u64);

impl Json for Milliseconds {
    #[inline]
    fn push_to(self, out: &mut String) {
        (self.0 / MILLISECOND).push_to(out);
        out.push('.');
        push_zero_padded(out, self.0, MILLISECOND.ilog10());
    }
}

/// The members of a JSON object. Tables have millions of cells, too many for a tree of values.
struct Object(String);

impl Object {
    fn key(&mut self, name: &str) -> &mut String {
        [",\"", name, "\":"].into_iter().for_each(|text| text.push_to(&mut self.0));
        &mut self.0
    }

    fn member(&mut self, name: &str, value: impl Json) {
        value.push_to(self.key(name));
    }

    fn column(&mut self, name: &str, cells: impl Iterator<Item = impl Json>) {
        let out = self.key(name);
        out.push('[');
        for cell in cells {
            cell.push_to(out);
            out.push(',');
        }
        out.truncate(out.trim_end_matches(',').len());
        out.push(']');
    }

    /// `constants` are the columns whose cells are all equal.
    fn table(&mut self, name: &str, length: usize, constants: &[(&str, &str)], fill: impl FnOnce(&mut Self)) {
        self.member(name, r#"{"length":"#);
        (length as u64).push_to(&mut self.0);
        fill(self);
        constants.iter().for_each(|&(name, cell)| self.column(name, std::iter::repeat_n(cell, length)));
        self.0.push('}');
    }
}

fn quoted(text: &str) -> String {
    Value::from(printable(text)).to_string()
}

/// What all tracks share.
struct Source<'a> {
    profile: &'a Profile,
    counts_time: bool,
    steps: Vec<Option<Step>>,
    /// The numbers at which the steps of each thread start.
    group_starts: Vec<u32>,
    /// By function, as JSON.
    labels: Vec<String>,
}

/// The stacks of one track, numbered in the order in which its samples meet them.
#[derive(Default)]
struct Stacks {
    /// A function, a line, and whether it is inlined.
    frames: Numbering<(FunctionId, Option<Line>, bool)>,
    /// A prefix and a frame.
    rows: Vec<(Option<u32>, u32)>,
    of_samples: Vec<Option<u32>>,
}

impl Source<'_> {
    fn outward(&self, last: u32) -> impl Iterator<Item = (u32, Step)> {
        let numbered = |number: u32| Some((number, self.steps[number as usize]?));
        std::iter::successors(numbered(last), move |(_, step)| numbered(step.caller?))
    }

    fn tracks<'t>(&self, tree: &'t CallTree) -> BTreeMap<(i32, i32), Track<'t>> {
        let mut by_name = vec![Vec::new(); self.profile.threads.len()];
        tree.samples.iter().for_each(|sample| by_name[sample.0.thread.index()].push(sample));
        let mut tracks: BTreeMap<_, Track> = BTreeMap::new();
        for (thread, samples) in self.profile.threads.iter().zip(by_name).filter(|it| !it.1.is_empty()) {
            tracks.entry((thread.pid, thread.tid)).or_default().extend(samples);
        }
        let frames = |last| self.outward(last).map(|(_, step)| (step.function, step.line, step.is_inlined));
        tracks.par_iter_mut().for_each(|(_, track)| {
            track.par_sort_unstable_by(|(a, a_last), (b, b_last)| {
                let stacks = || frames(*a_last).cmp(frames(*b_last)).then(a.thread.cmp(&b.thread));
                time(a).cmp(&time(b)).then_with(stacks)
            });
        });
        tracks
    }

    /// Each step is visited once, however many samples pass through it.
    fn stacks(&self, track: &Track) -> Stacks {
        let (low, high) = track.iter().fold((u32::MAX, 0), |(low, high), it| (low.min(it.1), high.max(it.1)));
        let first = self.group_starts[self.group_starts.partition_point(|&start| start <= low) - 1];
        let mut row_of_step = vec![None; (high - first) as usize + 1];
        let (mut stacks, mut path) = (Stacks::default(), Vec::new());
        for &&(_, last) in track {
            let mut row = None;
            path.extend(self.outward(last).take_while(|(number, _)| {
                row = row_of_step[(number - first) as usize];
                row.is_none()
            }));
            for (number, step) in path.drain(..).rev() {
                stacks.rows.push((row, stacks.frames.number((step.function, step.line, step.is_inlined))));
                row = Some(stacks.rows.len() as u32 - 1);
                row_of_step[(number - first) as usize] = row;
            }
            stacks.of_samples.push(row);
        }
        stacks
    }

    fn samples(&self, out: &mut Object, track: &Track, stacks: &[Option<u32>]) {
        // Samples with one time and one stack may or may not have been added up, so each gets a row.
        let each = || {
            let repeated = |((sample, _), stack): (&&(Sample, u32), &Option<u32>)| {
                let row = (*stack, time(sample), sample.weight.period / sample.weight.samples.max(1));
                std::iter::repeat_n(row, sample.weight.samples as usize)
            };
            track.iter().zip(stacks).flat_map(repeated)
        };
        out.table("samples", each().count(), &[("weight", "1")], |out| {
            out.member("weightType", r#""samples""#);
            out.column("stack", each().map(|(stack, ..)| stack));
            let mut before = 0;
            let since = |(_, time, _)| Milliseconds(time - std::mem::replace(&mut before, time));
            out.column("timeDeltas", each().map(since));
            if self.counts_time {
                out.column("threadCPUDelta", each().map(|(.., period)| period / 1000));
            }
        });
    }

    /// The tables of frames, functions and binaries, and their strings: labels, then binaries, then files.
    fn code(&self, out: &mut Object, frames: &[(FunctionId, Option<Line>, bool)]) {
        let profile = self.profile;
        let (mut functions, mut modules, mut files) =
            (Numbering::default(), Numbering::default(), Numbering::default());
        let constants = [
            ("address", "-1"),
            ("inlineDepth", "0"),
            ("nativeSymbol", "null"),
            ("innerWindowID", "0"),
            ("column", "null"),
        ];
        out.table("frameTable", frames.len(), &constants, |out| {
            let function = |&(id, line, _): &(_, Option<Line>, _)| (id, line.map(|line| line.file));
            out.column("func", frames.iter().map(|frame| Some(functions.number(function(frame)))));
            out.column("line", frames.iter().map(|(_, line, _)| line.map(|line| line.number)));
            let is_user = |id: FunctionId| profile[profile[id].module].level == Level::User;
            out.column("category", frames.iter().map(|&(id, ..)| if is_user(id) { "1" } else { "2" }));
            out.column("subcategory", frames.iter().map(|&(.., is_inlined)| u64::from(is_inlined)));
        });
        let functions = functions.values;
        let constants =
            [("isJS", "false"), ("relevantForJS", "false"), ("lineNumber", "null"), ("columnNumber", "null")];
        out.table("funcTable", functions.len(), &constants, |out| {
            out.column("name", 0..functions.len() as u64);
            out.column("resource", functions.iter().map(|&(id, _)| Some(modules.number(profile[id].module))));
            let first = (functions.len() + modules.values.len()) as u32;
            out.column("fileName", functions.iter().map(|(_, file)| file.map(|it| first + files.number(it))));
        });
        let modules = modules.values;
        out.table("resourceTable", modules.len(), &[("host", "null")], |out| {
            out.column("lib", modules.iter().map(|module| Some(module.0)));
            out.column("name", (functions.len() as u64..).take(modules.len()));
            out.column("type", modules.iter().map(|_| u64::from(LIBRARY_RESOURCE)));
        });
        let paths = files.values.iter().map(|&file| &profile[file].path);
        let others: Vec<_> =
            modules.iter().map(|&id| &profile[id].name).chain(paths).map(|it| quoted(it)).collect();
        let labels = functions.iter().map(|(id, _)| &self.labels[id.index()]);
        out.column("stringArray", labels.chain(&others).map(String::as_str));
    }

    fn push_thread(&self, text: &mut String, track: &Track, process_start: u64) {
        let Thread { pid, tid, last_comm, process_comm, .. } = &self.profile[track[track.len() - 1].0.thread];
        push(text, format_args!(r#"{{"pid":"{pid}","tid":"{tid}","isMainThread":{}"#, pid == tid));
        let mut out = Object(std::mem::take(text));
        for (name, value) in [
            ("name", &*quoted(last_comm)),
            ("processName", &quoted(process_comm)),
            ("processType", r#""default""#),
            ("processShutdownTime", "null"),
            ("unregisterTime", "null"),
            ("pausedRanges", "[]"),
            ("markers", NO_MARKERS),
            ("nativeSymbols", NO_SYMBOLS),
        ] {
            out.member(name, value);
        }
        out.member("processStartupTime", Milliseconds(process_start));
        out.member("registerTime", Milliseconds(time(&track[0].0)));
        let Stacks { frames, rows, of_samples } = self.stacks(track);
        let mut rest = Object(String::new());
        let stacks = || {
            out.table("stackTable", rows.len(), &[], |out| {
                out.column("prefix", rows.iter().map(|&(prefix, _)| prefix));
                out.column("frame", rows.iter().map(|&(_, frame)| Some(frame)));
            });
        };
        rayon::join(stacks, || {
            self.samples(&mut rest, track, &of_samples);
            self.code(&mut rest, &frames.values);
        });
        *text = out.0 + &rest.0 + "}";
    }
}

/// The usual time between two samples of the busiest thread, in milliseconds.
fn interval<'a>(tracks: impl Iterator<Item = &'a Track<'a>>) -> f64 {
    let pairs = tracks.max_by_key(|track| track.len()).into_iter().flat_map(|track| track.windows(2));
    let mut gaps: Vec<_> = pairs.map(|it| time(&it[1].0) - time(&it[0].0)).filter(|&gap| gap > 0).collect();
    let middle = gaps.len() / 2;
    if gaps.is_empty() { 1.0 } else { *gaps.select_nth_unstable(middle).1 as f64 / MILLISECOND as f64 }
}

fn meta(event: &str, interval: f64, counts_time: bool) -> Value {
    let category =
        |(name, color)| json!({"name": name, "color": color, "subcategories": ["Other", "Inlined"]});
    let mut meta = json!({
        "preprocessedProfileVersion": VERSION,
        "version": 24,
        "product": format!("perfread: {}", printable(event)),
        "categories": ([("Other", "grey"), ("User", "yellow"), ("Kernel", "orange")].map(category)),
        "interval": interval,
        "startTime": 0,
        "processType": 0,
        "debug": false,
        "extensions": {"length": 0, "baseURL": [], "id": [], "name": []},
        "symbolicated": true,
        "pausedRanges": [],
        "markerSchema": [],
        "usesOnlyOneStackType": true,
        "sourceCodeIsNotOnSearchfox": true,
    });
    if counts_time {
        meta["sampleUnits"] = json!({"time": "ms", "eventDelay": "ms", "threadCPUDelta": "µs"});
    }
    meta
}

fn libraries(profile: &Profile) -> Value {
    let library = |module: &perfread_profile::Module| {
        let (name, path) = (printable(&module.name), printable(&module.path));
        json!({
            "name": name, "path": path, "debugName": name, "debugPath": path,
            "breakpadId": "", "codeId": module.build_id, "arch": null,
        })
    };
    profile.modules.iter().map(library).collect()
}

/// Writes the samples of a tree, whose query keeps samples, with their times, and has the key `tid`.
pub fn write(out: &mut dyn Write, view: &View, tree: &CallTree) -> io::Result<()> {
    let (profile, event, steps) = (view.profile, view.event(tree), view.steps(tree).collect::<Vec<_>>());
    let label = |id| quoted(&node_label(profile, Node { function: FunctionId(id), line: None }, false));
    let source = Source {
        profile,
        counts_time: event.counts_time,
        group_starts: (0..).zip(&steps).filter(|(_, step)| step.is_none()).map(|(start, _)| start).collect(),
        steps,
        labels: (0..profile.functions.len() as u32).into_par_iter().map(label).collect(),
    };
    let tracks = source.tracks(tree);
    let mut process_starts = BTreeMap::new();
    for (&(pid, _), track) in &tracks {
        let start = process_starts.entry(pid).or_insert(u64::MAX);
        *start = time(&track[0].0).min(*start);
    }

    let meta = meta(&event.name, interval(tracks.values()), event.counts_time);
    write!(out, r#"{{"meta":{meta},"libs":{},"pages":[],"profilerOverhead":[],"#, libraries(profile))?;
    write!(out, r#""counters":[],"threads":["#)?;
    PieceWriter::default().write(
        out,
        &Vec::from_iter(tracks.iter().enumerate()),
        |text, &(index, ((pid, _), track))| {
            text.push_str(if index == 0 { "\n" } else { ",\n" });
            source.push_thread(text, track, process_starts[pid]);
        },
    )?;
    writeln!(out, "]}}")
}
