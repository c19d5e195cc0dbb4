//! Callgrind's format: for each function, the cost of its lines and of the calls that they make.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use perfread_profile::{CallTree, FileId, FunctionId, Line, Node, Numbering, Profile, View, Weight};
use rayon::prelude::*;

use crate::text::{node_label, printable};

/// A line, and the function that it calls. Without one, the line's own cost.
type Entry = (Option<Line>, Option<FunctionId>);
/// For each function, the weight of its entries in each event.
type Costs = BTreeMap<FunctionId, BTreeMap<Entry, Vec<Weight>>>;

/// A sample counts once in a call, however often a recursion repeats that.
fn costs_of(view: &View, tree: &CallTree) -> Vec<((FunctionId, Entry), Weight)> {
    let steps: Vec<_> = view.steps(tree).collect();
    let mut own = vec![Weight::default(); steps.len()];
    tree.samples.iter().for_each(|(sample, step)| own[*step as usize] += sample.weight);
    let mut entries = Numbering::default();
    // For each entry, its weight and how often it is in the current stack.
    let mut sums: Vec<(Weight, u32)> = Vec::new();
    // The calls of the current stack: the callee's step, the entry, and the weight before that step.
    let (mut open, mut passed) = (Vec::<(u32, usize, Weight)>::new(), Weight::default());
    for (step, number) in steps.iter().chain([&None]).zip(0..) {
        let caller = step.and_then(|step| step.caller);
        while let Some((_, entry, before)) = open.pop_if(|(callee, ..)| Some(*callee) != caller) {
            let (sum, repeats) = &mut sums[entry];
            *repeats -= 1;
            *sum += if *repeats == 0 { passed - before } else { Weight::default() };
        }
        let Some(step) = step else { continue };
        if let Some(caller) = caller.and_then(|caller| steps[caller as usize]) {
            let entry = entries.number((caller.function, (caller.line, Some(step.function)))) as usize;
            sums.resize(entries.values.len(), Default::default());
            sums[entry].1 += 1;
            open.push((number, entry, passed));
        }
        let weight = own[number as usize];
        if weight.samples > 0 {
            let entry = entries.number((step.function, (step.line, None))) as usize;
            sums.resize(entries.values.len(), Default::default());
            sums[entry].0 += weight;
            passed += weight;
        }
    }
    let weights = sums.into_iter().map(|(weight, _)| weight);
    entries.values.into_iter().zip(weights).filter(|(_, weight)| weight.samples > 0).collect()
}

/// The format allows only letters and digits in the short name of an event.
fn write_header(out: &mut dyn Write, view: &View) -> io::Result<()> {
    writeln!(out, "# callgrind format\nversion: 1\ncreator: perfread\npositions: line")?;
    let mut names = Vec::new();
    for tree in &view.trees {
        let event = &view.event(tree).name;
        let mut short: String = event.chars().filter(char::is_ascii_alphanumeric).collect();
        if !short.starts_with(char::is_alphabetic) {
            short.insert(0, 'e');
        }
        for (suffix, meaning) in [("", ""), ("Samples", " (samples)")] {
            let mut name = format!("{short}{suffix}");
            if names.contains(&name) {
                name = format!("{name}{}", names.len() / 2 + 1);
            }
            writeln!(out, "event: {name} : {}{meaning}", printable(event))?;
            names.push(name);
        }
    }
    writeln!(out, "events: {}", names.join(" "))?;
    write!(out, "summary:")?;
    write_weights(out, view.trees.iter().map(CallTree::shown))
}

fn write_weights(out: &mut dyn Write, mut weights: impl Iterator<Item = Weight>) -> io::Result<()> {
    weights.try_for_each(|weight| write!(out, " {} {}", weight.period, weight.samples))?;
    writeln!(out)
}

/// Spells each name once, and gives its number from then on.
struct Writer<'a> {
    out: &'a mut dyn Write,
    profile: &'a Profile,
    /// The file that each function is listed under.
    homes: HashMap<FunctionId, Option<FileId>>,
    /// The functions that readers would mix up, since they go by file and name alone.
    namesakes: HashSet<FunctionId>,
    modules: Numbering<u32>,
    files: Numbering<Option<FileId>>,
    functions: Numbering<FunctionId>,
}

fn refer<T: Clone + Eq + std::hash::Hash, Name: AsRef<str>>(
    out: &mut dyn Write,
    field: &str,
    (known, value): (&mut Numbering<T>, T),
    name: impl FnOnce() -> Name,
) -> io::Result<()> {
    let count = known.values.len();
    match known.number(value) as usize + 1 {
        number if number <= count => writeln!(out, "{field}=({number})"),
        number => {
            let name = name();
            let name = Some(name.as_ref()).filter(|name| !name.trim().is_empty()).unwrap_or("???");
            writeln!(out, "{field}=({number}) {}", printable(name))
        }
    }
}

impl<'a> Writer<'a> {
    fn new(out: &'a mut dyn Write, profile: &'a Profile, costs: &Costs) -> Self {
        let (mut homes, mut namesakes, mut first_named) =
            (HashMap::default(), HashSet::default(), HashMap::default());
        for (&id, entries) in costs {
            let files = || entries.keys().filter_map(|(line, _)| line.map(|line| line.file));
            let declared = profile[id].declaration.map(|line| line.file);
            let home = files().find(|&file| Some(file) == declared).or(files().next()).or(declared);
            homes.insert(id, home);
            let first = *first_named.entry((home, &profile[id].label)).or_insert(id);
            namesakes.extend([first, id].into_iter().filter(|_| first != id));
        }
        let (modules, files, functions) = Default::default();
        Self { out, profile, homes, namesakes, modules, files, functions }
    }

    fn module(&mut self, field: &str, function: FunctionId) -> io::Result<()> {
        let module = self.profile[function].module;
        refer(self.out, field, (&mut self.modules, module.0), || &self.profile[module].path)
    }

    fn file(&mut self, field: &str, file: Option<FileId>) -> io::Result<()> {
        refer(self.out, field, (&mut self.files, file), || file.map_or("", |file| &self.profile[file].path))
    }

    fn name(&mut self, field: &str, function: FunctionId) -> io::Result<()> {
        let label =
            || node_label(self.profile, Node { function, line: None }, self.namesakes.contains(&function));
        refer(self.out, field, (&mut self.functions, function), label)
    }

    fn function(&mut self, id: FunctionId, entries: &BTreeMap<Entry, Vec<Weight>>) -> io::Result<()> {
        let home = self.homes[&id];
        writeln!(self.out)?;
        self.module("ob", id)?;
        self.file("fl", home)?;
        self.name("fn", id)?;
        let mut current = home;
        for (&(line, callee), weights) in entries {
            let file = line.map_or(home, |line| Some(line.file));
            if std::mem::replace(&mut current, file) != file {
                self.file(if file == home { "fe" } else { "fi" }, file)?;
            }
            if let Some(callee) = callee {
                self.module("cob", callee)?;
                let callee_home = self.homes.get(&callee).copied().flatten();
                if callee_home != file {
                    self.file("cfi", callee_home)?;
                }
                self.name("cfn", callee)?;
                // Sampling cannot count calls, and readers ignore a call that was never made.
                let samples = weights.iter().map(|weight| weight.samples).find(|&count| count > 0);
                let start = self.profile[callee].declaration.map_or(0, |line| line.number);
                writeln!(self.out, "calls={} {start}", samples.unwrap_or(1))?;
            }
            write!(self.out, "{}", line.map_or(0, |line| line.number))?;
            write_weights(self.out, weights.iter().copied())?;
        }
        Ok(())
    }
}

/// Writes every event of a view whose query keeps samples and needs lines.
pub fn write(out: &mut dyn Write, view: &View) -> io::Result<()> {
    let mut costs = Costs::new();
    let of_events: Vec<_> = view.trees.par_iter().map(|tree| costs_of(view, tree)).collect();
    for (column, entries) in of_events.into_iter().enumerate() {
        for ((function, entry), weight) in entries {
            let weights = costs.entry(function).or_default().entry(entry).or_default();
            // Readers take missing columns at the end for zeros.
            weights.resize(column, Weight::default());
            weights.push(weight);
        }
    }
    write_header(out, view)?;
    let mut writer = Writer::new(out, view.profile, &costs);
    costs.iter().try_for_each(|(&function, entries)| writer.function(function, entries))
}
