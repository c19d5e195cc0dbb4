//! Processes and threads, with their shares and their activity over time.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use perfread_profile::{CallTree, Query, View, Weight};

/// Activity is kept in this many slices, and drawn in as many as fit.
const SLICES: usize = 120;
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Task {
    /// Whether it is a process with several threads, which follow it.
    pub is_process: bool,
    /// Whether it is one of those threads.
    pub is_member: bool,
    pub id: i32,
    pub name: Arc<str>,
    pub tids: Vec<i32>,
    pub weight: Weight,
    activity: Vec<(u8, u64)>,
}

impl Task {
    /// Bars for its weight over time, scaled to its own peak.
    pub fn bars(&self, width: usize) -> String {
        let mut cells = vec![0_u64; width.min(SLICES)];
        // Slices do not divide evenly among cells, so a cell shows the largest of its own.
        for &(slice, period) in self.activity.iter().filter(|_| width > 0) {
            let cell = usize::from(slice) * cells.len() / SLICES;
            cells[cell] = cells[cell].max(period);
        }
        let peak = cells.iter().copied().max().unwrap_or(0).max(1) as f64;
        cells.into_iter().map(|period| BARS[(period as f64 / peak * 8.0).ceil() as usize]).collect()
    }
}

#[derive(Default)]
pub struct Tasks {
    pub list: Vec<Task>,
    /// The times of the first and the last sample.
    pub span: (u64, u64),
}

fn add_up(mut activity: Vec<(u8, u64)>) -> Vec<(u8, u64)> {
    activity.sort_unstable();
    activity
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().fold(0, |sum, it| it.1.saturating_add(sum))))
        .collect()
}

impl Tasks {
    /// Every thread that the filters other than those for threads leave.
    pub fn new(view: &View, tree: &CallTree) -> Self {
        let selection = view.query.selection.of_all_threads();
        let samples = view.samples_shown_by(tree, &Query { selection, ..view.query.clone() });
        let times = samples.iter().filter_map(|sample| sample.details.time.map(u64::from));
        let span = (times.clone().min().unwrap_or(0), times.max().unwrap_or(0));
        let scale = SLICES as f64 / ((span.1 - span.0) as f64 + 1.0);

        let mut totals = vec![(Weight::default(), Vec::new()); view.profile.threads.len()];
        for sample in samples {
            let (weight, slices) = &mut totals[sample.thread.index()];
            *weight += sample.weight;
            let Some(time) = sample.details.time else { continue };
            let slice = (((time.get() - span.0) as f64 * scale) as usize).min(SLICES - 1) as u8;
            match slices.last_mut() {
                Some((last, period)) if *last == slice => {
                    *period = sample.weight.period.saturating_add(*period)
                }
                _ => slices.push((slice, sample.weight.period)),
            }
        }

        let mut processes: HashMap<i32, (Arc<str>, Vec<Task>)> = HashMap::default();
        let mut positions: HashMap<(i32, i32), usize> = HashMap::default();
        for (thread, (weight, activity)) in
            view.profile.threads.iter().zip(totals).filter(|(_, total)| total.0.samples > 0)
        {
            let (_, threads) =
                processes.entry(thread.pid).or_insert_with(|| (thread.process_comm.clone(), Vec::new()));
            let position = *positions.entry((thread.pid, thread.tid)).or_insert_with(|| {
                let (id, name, weight) = (thread.tid, thread.last_comm.clone(), Weight::default());
                threads.push(Task {
                    is_process: false,
                    is_member: false,
                    id,
                    name,
                    tids: vec![id],
                    weight,
                    activity: Vec::new(),
                });
                threads.len() - 1
            });
            threads[position].weight += weight;
            threads[position].activity.extend(activity);
        }
        let family = |(pid, (name, mut threads)): (i32, (Arc<str>, Vec<Task>))| {
            let is_member = threads.len() > 1;
            threads.sort_unstable_by_key(|thread| (Reverse(thread.weight.period), thread.id));
            for thread in &mut threads {
                (thread.is_member, thread.activity) =
                    (is_member, add_up(std::mem::take(&mut thread.activity)));
            }
            let process = is_member.then(|| Task {
                is_process: true,
                is_member: false,
                id: pid,
                name,
                tids: threads.iter().map(|thread| thread.id).collect(),
                weight: threads.iter().map(|thread| thread.weight).sum(),
                activity: add_up(threads.iter().flat_map(|thread| thread.activity.iter().copied()).collect()),
            });
            process.into_iter().chain(threads).collect::<Vec<_>>()
        };
        let mut families: Vec<_> = processes.into_iter().map(family).collect();
        families.sort_unstable_by_key(|family| (Reverse(family[0].weight.period), family[0].id));
        Self { list: families.into_iter().flatten().collect(), span }
    }
}
