//! Explains the filters that match nothing, so that an empty table is never a riddle.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::model::{Function, FunctionId, FunctionKind, Profile, Thread};
use crate::query::Query;

const LISTED: usize = 8;

/// The heaviest few of some names.
fn list(weighted: impl Iterator<Item = (String, u64)>) -> String {
    let mut totals: HashMap<String, u64> = HashMap::default();
    weighted.for_each(|(name, weight)| *totals.entry(name).or_default() += weight);
    let mut names: Vec<_> = totals.into_iter().collect();
    names.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
    let more = names.len().checked_sub(LISTED + 1).map(|more| format!("and {} more", more + 1));
    let listed: Vec<_> = names.into_iter().take(LISTED).map(|(name, _)| name).chain(more).collect();
    if listed.is_empty() { "none".into() } else { listed.join(", ") }
}

impl Query {
    /// For each function, whether it is more than a namesake that was only named for the labels' sake.
    fn present_functions(&self, profile: &Profile) -> Vec<bool> {
        // A stream keeps no samples, and names only what it shows.
        let are_all = !self.has_detailed_name() || profile.samples.is_empty();
        let mut is_present = vec![are_all; profile.functions.len()];
        let targets = profile.branches.iter().filter_map(|branch| Some(branch.details.target?.0));
        for site in profile.stacks.iter().map(|node| node.site).chain(targets).take_while(|_| !are_all) {
            profile.frames_of(site).iter().for_each(|frame| is_present[frame.function.index()] = true);
        }
        let has_junk =
            || profile.functions.iter().zip(&is_present).any(|(it, is)| *is && profile.is_junk(it));
        is_present[FunctionId::JUNK.index()] = self.merges_junk && has_junk();
        is_present
    }

    /// One message for each filter value that nothing in `profile` matches, with what is there.
    pub fn unmatched(&self, profile: &Profile) -> Vec<String> {
        let mut messages = Vec::new();
        let mut check =
            |flag: &str, value: &dyn std::fmt::Display, matches: bool, present: &dyn Fn() -> String| {
                messages.extend(
                    (!matches)
                        .then(|| format!("{flag} {value} matches nothing; the profile has {}", present())),
                );
            };
        let (selection, transforms, rows) = (&self.selection, &self.transforms, &self.rows);
        let threads = |describe: fn(&Thread) -> String| {
            let sampled =
                profile.samples.iter().map(|sample| (&profile[sample.thread], sample.weight.samples));
            list(
                sampled
                    .chain(profile.threads.iter().map(|thread| (thread, 0)))
                    .map(|(thread, weight)| (describe(thread), weight)),
            )
        };
        let has_thread = |test: &dyn Fn(&Thread) -> bool| profile.threads.iter().any(test);
        for tid in &selection.tids {
            check("--tid", tid, has_thread(&|it| it.tid == *tid), &|| {
                format!("the threads {}", threads(|it| format!("{} ({})", it.tid, it.last_comm)))
            });
        }
        for pid in &selection.pids {
            check("--pid", pid, has_thread(&|it| it.pid == *pid), &|| {
                format!("the processes {}", threads(|it| format!("{} ({})", it.pid, it.process_comm)))
            });
        }
        for comm in &selection.comms {
            check("--comms", comm, has_thread(&|it| *it.comm == **comm), &|| {
                format!("the commands {}", threads(|it| it.comm.to_string()))
            });
        }
        for name in &selection.events {
            let alone = crate::Selection { events: vec![name.clone()], ..Default::default() };
            let events =
                || format!("the events {}", list(profile.events.iter().map(|event| (event.name.clone(), 0))));
            check(
                "--event",
                name,
                profile.events.iter().any(|event| alone.wants_event(&event.name)),
                &events,
            );
        }

        let is_present = self.present_functions(profile);
        let present =
            || profile.functions.iter().zip(&is_present).filter_map(|(function, is)| is.then_some(function));
        let code = || present().filter(|function| function.kind != FunctionKind::Marker);
        let sampled = |describe: &dyn Fn(&Function) -> String| {
            let mut weights = vec![0; profile.functions.len()];
            for sample in &profile.samples {
                profile
                    .sites_of(sample.stack)
                    .take(1)
                    .for_each(|leaf| weights[profile.host_of(leaf).index()] += sample.weight.samples);
            }
            let all =
                profile.functions.iter().zip(weights).zip(&is_present).filter(
                    |((function, _), is_present)| **is_present && function.kind != FunctionKind::Marker,
                );
            list(all.map(|((function, weight), _)| (describe(function), weight)))
        };
        let functions = || format!("the functions {}", sampled(&|function| function.label.to_string()));
        let modules =
            || format!("the binaries {}", sampled(&|function| profile[function.module].name.clone()));
        for name in &rows.modules {
            let alone = crate::RowFilter { modules: vec![name.clone()], ..Default::default() };
            check(
                "--dsos",
                name,
                code().any(|function| alone.accepts_module(&profile[function.module])),
                &modules,
            );
        }
        let symbols = rows.symbols.iter().map(|name| ("--symbols", name, vec![name.clone()], None));
        for (flag, name, symbols, substring) in
            symbols.chain(rows.substring.iter().map(|it| ("--symbol-filter", it, vec![], Some(it.clone()))))
        {
            let alone = crate::RowFilter { symbols, substring, ..Default::default() };
            check(flag, name, present().any(|function| alone.accepts_function(function)), &functions);
        }
        let patterns = [
            ("--focus", &transforms.focus[..]),
            ("--ignore", &transforms.ignore[..]),
            ("--hide", &transforms.hide[..]),
            ("--root", transforms.root.as_slice()),
            ("--ignore-callees", transforms.ignore_callees.as_slice()),
            ("--callers", self.neighbours_of.as_slice()),
            ("--parent", self.parent.as_ref().map_or(&[], |parent| std::slice::from_ref(&parent.pattern))),
        ];
        for (flag, pattern) in
            patterns.into_iter().flat_map(|(flag, patterns)| patterns.iter().map(move |it| (flag, it)))
        {
            let matches = present().any(|function| function.matches(pattern));
            check(flag, pattern, matches, &functions);
        }
        messages
    }
}
