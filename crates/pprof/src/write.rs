//! A view to a pprof file, before it is gzipped.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use perfread_profile::{
    CallTree, FileId, FunctionId, Line, ModuleId, Numbering, PrefixTree, Profile, Step, Thread, View, Weight,
};
use prost::Message;
use rayon::prelude::*;

use crate::messages::{self, COUNT_SUFFIX, Label, SAMPLE_FIELD, Tables, ValueType, label};
use crate::notes::{EventNote, FunctionNote, LEVELS, ModuleNote, Notes};

const SAMPLES_PER_PIECE: usize = 4096;

/// An address with its frames, outermost first.
type Place = (u64, Vec<(FunctionId, Option<Line>)>);

/// The places that stacks pass through: a step with the inlined steps that follow it.
#[derive(Default)]
struct Places {
    /// Sequences of the view's frames.
    runs: PrefixTree,
    steps: Vec<Option<Step>>,
}

/// A step's place as far as that step, and the last step of the place before.
#[derive(Clone, Copy, Default)]
struct Link {
    run: u32,
    caller: Option<u32>,
}

impl Places {
    fn links(&mut self, view: &View, tree: &CallTree) -> Vec<Link> {
        let mut links: Vec<Link> = Vec::new();
        for step in view.steps(tree) {
            let link = step.map(|step| {
                let host = step.caller.filter(|_| step.is_inlined).map(|caller| links[caller as usize]);
                // With its host hidden, inlined code can follow a frame of another binary.
                let module = |step: Step| view.profile[step.function].module;
                let last_step = |host: &Link| self.steps[self.runs.nodes()[host.run as usize].label as usize];
                let host = host.filter(|host| last_step(host).map(module) == Some(module(step)));
                self.steps.resize(self.steps.len().max(step.frame as usize + 1), None);
                self.steps[step.frame as usize] = Some(step);
                let run = self.runs.child(host.map_or(PrefixTree::ROOT, |host| host.run), step.frame);
                Link { run, caller: host.map_or(step.caller, |host| host.caller) }
            });
            links.push(link.unwrap_or_default());
        }
        links
    }

    fn place(&self, run: u32) -> Place {
        let nodes = self.runs.nodes();
        let outward = std::iter::successors(nodes.get(run as usize), |node| nodes.get(node.parent as usize));
        let steps: Vec<_> = outward.filter_map(|node| self.steps[node.label as usize]).collect();
        (steps[steps.len() - 1].address, steps.iter().rev().map(|step| (step.function, step.line)).collect())
    }
}

/// The tables of the file, as they grow.
struct Builder<'p> {
    profile: &'p Profile,
    strings: Numbering<&'p str>,
    /// pprof gives a function one file, so a function with lines in several is listed for each.
    functions: Numbering<(FunctionId, Option<FileId>)>,
    /// The highest address of each.
    modules: BTreeMap<ModuleId, u64>,
}

impl<'p> Builder<'p> {
    fn text(&mut self, text: &'p str) -> u64 {
        self.strings.number(text).into()
    }

    fn location(&mut self, id: u64, (address, frames): &Place) -> messages::Location {
        let module = self.profile[frames[0].0].module;
        self.modules.entry(module).and_modify(|last| *last = *address.max(last)).or_insert(*address);
        let line = |&(function, line): &(FunctionId, Option<Line>)| {
            // Compilers give some code line 0 of a file, so only the lack of a file means no line.
            let file = line.map(|line| line.file);
            let function = u64::from(self.functions.number((function, file))) + 1;
            messages::Line { function, number: line.map_or(0, |line| line.number.into()) }
        };
        messages::Location {
            id,
            mapping: u64::from(module.0) + 1,
            address: *address,
            lines: frames.iter().rev().map(line).collect(),
        }
    }

    fn labels(&mut self, thread: &'p Thread) -> Vec<Label> {
        let names = [
            (label::COMM, &thread.comm),
            (label::LAST_COMM, &thread.last_comm),
            (label::PROCESS_COMM, &thread.process_comm),
        ];
        let names = names.into_iter().filter(|&(key, name)| key != label::LAST_COMM || *name != thread.comm);
        let mut labels: Vec<_> = names
            .map(|(key, name)| Label { key: self.text(key), text: self.text(name), number: 0 })
            .collect();
        for (key, id) in [(label::PID, thread.pid), (label::TID, thread.tid)] {
            labels.extend((id != 0).then(|| Label { key: self.text(key), text: 0, number: id.into() }));
        }
        labels
    }

    fn functions(&mut self) -> Vec<messages::Function> {
        let (profile, listed) = (self.profile, self.functions.values.clone());
        let function = |((id, file), number): ((FunctionId, Option<FileId>), u64)| messages::Function {
            id: number,
            label: self.text(&profile[id].label),
            linkage_name: self.text(&profile[id].name),
            path: file.map_or(0, |file| self.text(&profile[file].path)),
            start_line: profile[id]
                .declaration
                .filter(|it| Some(it.file) == file)
                .map_or(0, |it| it.number.into()),
        };
        listed.into_iter().zip(1..).map(function).collect()
    }

    /// Programs come first, since pprof takes the first mapping for the main binary.
    fn module_order(&self) -> Vec<(ModuleId, u64)> {
        let mut modules: Vec<_> = self.modules.iter().map(|(&id, &last)| (id, last)).collect();
        modules.sort_by_key(|&(id, _)| {
            (!self.profile[id].path.starts_with('/'), self.profile[id].name.contains(".so"))
        });
        modules
    }

    fn mappings(&mut self) -> Vec<messages::Mapping> {
        let (profile, order) = (self.profile, self.module_order());
        // With these flags pprof does not look for the binaries.
        let mapping = |(id, last): (ModuleId, u64)| messages::Mapping {
            id: u64::from(id.0) + 1,
            start: 0,
            limit: last.saturating_add(1),
            offset: 0,
            path: self.text(&profile[id].path),
            build_id: profile[id].build_id.as_ref().map_or(0, |id| self.text(id)),
            has_functions: true,
            has_files: true,
            has_lines: true,
            has_inlines: true,
        };
        order.into_iter().map(mapping).collect()
    }

    fn module_notes(&self) -> Vec<ModuleNote> {
        let profile = self.profile;
        let mut functions: HashMap<ModuleId, BTreeMap<String, FunctionNote>> = HashMap::default();
        for &(id, file) in &self.functions.values {
            let function = &profile[id];
            let elsewhere = function.declaration.filter(|line| Some(line.file) != file || line.number == 0);
            let mut note = FunctionNote::of(function);
            note.declaration = elsewhere.map(|line| (profile[line.file].path.clone(), line.number));
            let known = functions.entry(function.module).or_default();
            if note != FunctionNote::default()
                && (elsewhere.is_some() || !known.contains_key(&*function.label))
            {
                known.insert(function.label.to_string(), note);
            }
        }
        let note = |(id, _): (ModuleId, u64)| ModuleNote {
            path: profile[id].path.clone(),
            build_id: profile[id].build_id.clone(),
            name: profile[id].name.clone(),
            level: LEVELS.iter().position(|level| *level == profile[id].level).unwrap_or(0),
            functions: functions.remove(&id).unwrap_or_default(),
        };
        self.module_order().into_iter().map(note).collect()
    }
}

fn event_notes(view: &View) -> Vec<EventNote> {
    let note = |tree| {
        let event = view.event(tree);
        let first = view.trees.iter().position(|other| view.event(other).group == event.group);
        let group = event.group.as_ref().map(|(name, _)| name.clone()).zip(first);
        EventNote { name: event.name.clone(), has_stacks: event.has_stacks, group }
    };
    view.trees.iter().map(note).collect()
}

/// The encoded samples of the event at `column`, in an order that does not depend on how they were loaded.
fn encode_samples(
    view: &View,
    column: usize,
    links: &[Link],
    ids: &[u64],
    labels: &[Vec<Label>],
) -> Vec<Vec<u8>> {
    let outward = |step: u32| std::iter::successors(Some(step), |&step| links[step as usize].caller);
    // A hash of the locations stands for the stack, which is quicker to sort by.
    let mut hashes = Vec::<u64>::with_capacity(links.len());
    for link in links {
        let above = link.caller.map_or(0, |caller| hashes[caller as usize]);
        hashes.push((above.rotate_left(29) ^ ids[link.run as usize]).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }
    let samples = view.trees[column].samples.iter();
    let mut samples: Vec<_> =
        samples.map(|(it, step)| ((it.thread, hashes[*step as usize], *step), it.weight)).collect();
    samples.par_sort_unstable_by_key(|(key, _)| *key);
    samples.dedup_by(|(key, weight), (kept_key, kept)| (key == kept_key).then(|| *kept += *weight).is_some());
    let encode = |piece: &[((perfread_profile::ThreadId, u64, u32), Weight)]| {
        let mut bytes = Vec::new();
        let mut message = messages::Sample { values: vec![0; 2 * view.trees.len()], ..Default::default() };
        for &((thread, _, step), weight) in piece {
            message.locations.clear();
            message.locations.extend(outward(step).map(|step| ids[links[step as usize].run as usize]));
            let values =
                [weight.samples, weight.period].map(|value| i64::try_from(value).unwrap_or(i64::MAX));
            message.values[2 * column..][..2].copy_from_slice(&values);
            message.labels.clone_from(&labels[thread.index()]);
            prost::encoding::message::encode(SAMPLE_FIELD, &message, &mut bytes);
        }
        bytes
    };
    samples.par_chunks(SAMPLES_PER_PIECE).map(encode).collect()
}

/// Writes the shown samples of a view whose query keeps samples and has the keys `addr` and `srcline`.
/// `is_sum` tells that it adds up several runs, and `by_symbol` that its functions are symbols.
pub fn write(out: &mut dyn Write, view: &View, is_sum: bool, by_symbol: bool) -> io::Result<()> {
    let profile = view.profile;
    let mut places = Places::default();
    let links: Vec<_> = view.trees.iter().map(|tree| places.links(view, tree)).collect();
    let mut is_used = vec![false; places.runs.nodes().len()];
    for (tree, links) in view.trees.iter().zip(&links) {
        let ends =
            links.iter().filter_map(|link| link.caller).chain(tree.samples.iter().map(|(_, step)| *step));
        ends.for_each(|step| is_used[links[step as usize].run as usize] = true);
    }
    let used = (0..is_used.len()).into_par_iter().filter(|&run| is_used[run]);
    let mut sorted: Vec<_> = used.map(|run| (places.place(run as u32), run)).collect();
    sorted.par_sort_unstable();

    let count_names: Vec<_> =
        view.trees.iter().map(|tree| view.event(tree).name.clone() + COUNT_SUFFIX).collect();
    let mut builder = Builder {
        profile,
        strings: Numbering::default(),
        functions: Numbering::default(),
        modules: BTreeMap::new(),
    };
    builder.text("");
    let (mut tables, mut ids) = (Tables::default(), vec![0; is_used.len().max(1)]);
    for ((place, run), id) in sorted.iter().zip(1..) {
        ids[*run] = id;
        tables.locations.push(builder.location(id, place));
    }
    for (tree, count_name) in view.trees.iter().zip(&count_names) {
        let event = view.event(tree);
        let unit = if event.counts_time { "nanoseconds" } else { event.unit.as_deref().unwrap_or("count") };
        for (name, unit) in [(count_name, "count"), (&event.name, unit)] {
            tables.sample_types.push(ValueType { name: builder.text(name), unit: builder.text(unit) });
        }
    }
    tables.period_type = tables.sample_types.get(1).copied();
    tables.default_sample_type = tables.period_type.map_or(0, |first| first.name);
    (tables.functions, tables.mappings) = (builder.functions(), builder.mappings());
    let labels: Vec<_> = profile.threads.iter().map(|thread| builder.labels(thread)).collect();
    let lost = [profile.lost.samples, profile.lost.chunks, profile.lost.records];
    let notes = Notes {
        is_sum,
        by_symbol,
        is_foreign: profile.is_foreign,
        lost,
        events: event_notes(view),
        modules: builder.module_notes(),
        version: 0,
    };
    tables.comments = vec![builder.strings.values.len() as u64];
    tables.strings = builder.strings.values.iter().map(|text| text.as_bytes().to_vec()).collect();
    tables.strings.push(notes.into_comment().into_bytes());

    out.write_all(&tables.encode_to_vec())?;
    for (column, links) in links.iter().enumerate() {
        encode_samples(view, column, links, &ids, &labels)
            .iter()
            .try_for_each(|piece| out.write_all(piece))?;
    }
    Ok(())
}
