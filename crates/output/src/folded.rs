//! Folded stacks, as `stackcollapse-perf.pl` shapes them: `comm;root;...;leaf period`.

use std::fmt::NumBuffer;
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use perfread_profile::{CallTree, Node, Numbering, Profile, Step, View};
use rayon::prelude::*;

use crate::pieces::PieceWriter;
use crate::text::{node_label, printable};

const LINES_PER_PIECE: usize = 64;

/// A name that readers take for one frame.
fn escaped(name: &str) -> String {
    let name = printable(name).replace(';', ":");
    match name.rsplit_once(' ') {
        // Two numbers at the end of a line are read as a difference of profiles.
        Some((start, end)) if end.parse::<f64>().is_ok() => format!("{start}_{end}"),
        _ => name,
    }
}

/// The number of each step's name. Siblings that would read alike get the name of their binary.
fn name_steps(profile: &Profile, steps: &[Option<Step>], names: &mut Numbering<String>) -> Vec<u32> {
    let mut label_counts: HashMap<&str, u32> = HashMap::default();
    profile.functions.iter().for_each(|function| *label_counts.entry(&function.label).or_default() += 1);
    let is_common: Vec<_> = profile.functions.iter().map(|it| label_counts[&*it.label] > 1).collect();
    let (mut first_sibling, mut clashes, mut group) = (HashMap::default(), HashSet::default(), 0);
    for (step, index) in steps.iter().zip(0..) {
        match step {
            None => group = index,
            Some(step) if is_common[step.function.index()] => {
                let place = (step.caller.unwrap_or(group), &profile[step.function].label);
                if *first_sibling.entry(place).or_insert(step.function) != step.function {
                    clashes.insert(place);
                }
            }
            Some(_) => {}
        }
    }

    let mut known: Vec<[Option<u32>; 2]> = Vec::new();
    let name = |(step, index): (&Option<Step>, u32)| {
        let Some(Step { caller, frame, function, line, .. }) = *step else {
            group = index;
            return 0;
        };
        let needs_module = is_common[function.index()]
            && clashes.contains(&(caller.unwrap_or(group), &profile[function].label));
        known.resize(known.len().max(frame as usize + 1), [None; 2]);
        *known[frame as usize][usize::from(needs_module)].get_or_insert_with(|| {
            names.number(escaped(&node_label(profile, Node { function, line }, needs_module)))
        })
    };
    steps.iter().zip(0..).map(name).collect()
}

/// Each name as it ends a stack and as it goes on, sorted, and for each name the places of the two.
/// Stacks spelled in such words sort as their text does.
fn sorted_words(names: &[String]) -> (Vec<String>, Vec<[u32; 2]>) {
    let forms = |(index, name): (usize, &String)| [(name.clone(), index, 0), (format!("{name};"), index, 1)];
    let mut words: Vec<_> = names.iter().enumerate().flat_map(forms).collect();
    words.par_sort_unstable();
    let mut places = vec![[0; 2]; names.len()];
    words.iter().zip(0..).for_each(|(&(_, name, form), place)| places[name][form] = place);
    (words.into_iter().map(|(word, ..)| word).collect(), places)
}

/// Writes the stacks of a tree, whose query keeps samples and has the key `comm`.
pub fn write(out: &mut dyn Write, view: &View, tree: &CallTree) -> io::Result<()> {
    let (profile, steps) = (view.profile, view.steps(tree).collect::<Vec<_>>());
    let mut names = Numbering::default();
    let step_names = name_steps(profile, &steps, &mut names);
    let comms: Vec<_> =
        profile.threads.iter().map(|thread| names.number(escaped(&thread.comm.replace(' ', "_")))).collect();
    let (words, places) = sorted_words(&names.values);
    let link = |(step, &name): (Option<Step>, &u32)| (step.and_then(|it| it.caller), places[name as usize]);
    let links: Vec<_> = steps.into_iter().zip(&step_names).map(link).collect();

    let ends = tree.samples.iter().map(|(it, step)| ((*step, comms[it.thread.index()]), it.weight.period));
    let spell = |((last, comm), period): ((u32, u32), u64)| {
        let outward = std::iter::successors(Some(last), |&step| links[step as usize].0);
        let mut stack: Vec<_> =
            outward.map(|step| links[step as usize].1[usize::from(step != last)]).collect();
        stack.push(places[comm as usize][1]);
        stack.reverse();
        (stack, period)
    };
    let lines = added_up(added_up(ends.collect()).into_par_iter().map(spell).collect());

    PieceWriter::default().write(out, &lines.chunks(LINES_PER_PIECE).collect::<Vec<_>>(), |text, lines| {
        for (stack, period) in *lines {
            text.extend(stack.iter().map(|&word| &*words[word as usize]));
            text.extend([" ", period.format_into(&mut NumBuffer::new()), "\n"]);
        }
    })
}

/// Sorted, with one entry for each key.
fn added_up<Key: Ord + Send>(mut entries: Vec<(Key, u64)>) -> Vec<(Key, u64)> {
    entries.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 = kept.1.wrapping_add(next.1)).is_some());
    entries
}
