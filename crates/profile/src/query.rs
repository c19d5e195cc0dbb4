//! What a user asks of a profile: which samples, which frames, and by what to group them.

use std::ops::RangeInclusive;

use regex::Regex;

use crate::model::{Details, Function, Module};
use crate::view::Key;

/// Which samples to look at. An empty list accepts everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Thread ids.
    pub tids: Vec<i32>,
    /// Process ids.
    pub pids: Vec<i32>,
    /// Thread names at the time of the sample.
    pub comms: Vec<String>,
    /// CPUs.
    pub cpus: Vec<RangeInclusive<u32>>,
    /// Nanoseconds.
    pub times: Vec<RangeInclusive<u64>>,
    /// Event names, with or without their modifiers.
    pub events: Vec<String>,
}

fn accepts<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Selection {
    /// Whether a thread's samples are shown. Those that are not still count towards the total.
    /// A thread that has no name yet may still get a wanted one.
    pub fn shows_thread(&self, pid: i32, tid: i32, comm: Option<&str>) -> bool {
        accepts(&self.tids, |&wanted| wanted == tid)
            && accepts(&self.pids, |&wanted| wanted == pid)
            && comm.is_none_or(|comm| accepts(&self.comms, |wanted| wanted == comm))
    }

    /// The same without the filters for threads.
    pub fn of_all_threads(&self) -> Self {
        Self { tids: Vec::new(), pids: Vec::new(), comms: Vec::new(), ..self.clone() }
    }

    /// Whether a sample counts at all. What is not known is accepted.
    #[inline]
    pub fn counts_moment(&self, cpu: Option<u32>, time: Option<u64>) -> bool {
        cpu.is_none_or(|cpu| accepts(&self.cpus, |range| range.contains(&cpu)))
            && time.is_none_or(|time| accepts(&self.times, |range| range.contains(&time)))
    }

    pub(crate) fn counts(&self, details: &Details) -> bool {
        self.counts_moment(details.cpu.map(u32::from), details.time.map(u64::from))
    }

    /// Whether an event is wanted.
    pub fn wants_event(&self, name: &str) -> bool {
        let is_modifier = |text: &str| text.chars().all(|letter| "ukhpPGHISDWebR".contains(letter));
        accepts(&self.events, |wanted| {
            let rest = name.strip_prefix(wanted.as_str());
            rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with('/') || rest.strip_prefix(':').is_some_and(is_modifier)
            })
        })
    }
}

/// A set of functions: those for which [`Function::matches`] holds.
pub type Pattern = Regex;

/// Changes to stacks. `focus` and `ignore` see the stack as it was recorded.
#[derive(Clone, Debug, Default)]
pub struct Transforms {
    /// Shows only samples whose stack has a match for each of these.
    pub focus: Vec<Pattern>,
    /// Shows no sample whose stack has a match.
    pub ignore: Vec<Pattern>,
    /// Removes matching frames, giving their Self to the caller.
    pub hide: Vec<Pattern>,
    /// Cuts away the callers of the outermost match, and shows no sample without one.
    pub root: Option<Pattern>,
    /// Cuts away the callees of the outermost match.
    pub ignore_callees: Option<Pattern>,
    /// Makes one frame of a function that calls itself directly.
    pub collapse_recursion: bool,
    /// Removes frames without a name, and samples whose own address has none.
    pub hide_unresolved: bool,
}

impl Transforms {
    /// Whether any frame is removed, and not only whole samples.
    pub fn changes_frames(&self) -> bool {
        !self.hide.is_empty()
            || self.root.is_some()
            || self.ignore_callees.is_some()
            || self.collapse_recursion
    }

    /// Whether even a flat table depends on callers.
    pub(crate) fn need_stacks(&self) -> bool {
        [&self.focus, &self.ignore, &self.hide].iter().any(|patterns| !patterns.is_empty())
            || self.root.is_some()
            || self.ignore_callees.is_some()
    }
}

/// Which frames get rows. An empty list accepts everything.
#[derive(Clone, Debug, Default)]
pub struct RowFilter {
    /// Names or paths of modules.
    pub modules: Vec<String>,
    /// Labels, plain names or raw names.
    pub symbols: Vec<String>,
    /// A part of a label, or a raw name.
    pub substring: Option<String>,
}

impl RowFilter {
    /// Whether frames in this module may get rows.
    pub fn accepts_module(&self, module: &Module) -> bool {
        let file_name = module.path.rsplit('/').next().unwrap_or_default();
        accepts(&self.modules, |wanted| [&module.name, &module.path, file_name].contains(&wanted.as_str()))
    }

    /// Whether frames of this function may get rows.
    pub(crate) fn accepts_function(&self, function: &Function) -> bool {
        let is_spelled = |wanted: &String| function.spellings().any(|spelling| spelling == wanted);
        accepts(&self.symbols, is_spelled)
            && self.substring.as_ref().is_none_or(|part| function.label.contains(part) || is_spelled(part))
    }
}

/// The end of a stack at which a graph starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Root first.
    #[default]
    Caller,
    /// Leaf first.
    Callee,
}

/// How to find the `parent` key of a sample.
#[derive(Clone, Debug)]
pub struct Parent {
    /// The functions that can be parents.
    pub pattern: Pattern,
    /// Whether the outermost or the innermost match counts.
    pub order: Order,
    /// Whether samples without one are hidden.
    pub required: bool,
}

/// Everything that decides the numbers of a view.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Which samples.
    pub selection: Selection,
    /// What to do to their stacks.
    pub transforms: Transforms,
    /// What tells rows apart.
    pub keys: Vec<Key>,
    /// Which frames get rows.
    pub rows: RowFilter,
    /// For the `parent` key.
    pub parent: Option<Parent>,
    /// Nanoseconds in one value of the `time` key.
    pub time_quantum: u64,
    /// Whether the lines of a function are frames of their own.
    pub by_line: bool,
    /// Whether they are so in graphs, whatever the rows are.
    pub graphs_by_line: bool,
    /// Whether graphs have one node for all user addresses outside any code, which would scatter equal stacks.
    pub merges_junk: bool,
    /// Tells lines and addresses apart only in the code of the functions that [answer to](Function::answers_to) this.
    pub places_of: Option<String>,
    /// The name of the functions to list.
    pub listed: Option<String>,
    /// The functions whose callers and callees are asked for.
    pub neighbours_of: Option<Pattern>,
    /// Whether Self goes to the innermost inlined function, not to the one that holds the instruction.
    /// Unless this says, it does so only in Standard ML, where MLton inlines most of a program into a few hosts.
    pub self_to_inlined: Option<bool>,
    /// Whether percentages divide by what is shown, not by everything that counts.
    pub relative: bool,
    /// Whether to look at taken branches instead of samples.
    pub branches: bool,
    /// Whether trees tell where each sample's stack ends.
    pub keeps_samples: bool,
}

impl Query {
    /// Whether frames make rows. Trees and flame graphs have no such keys.
    pub(crate) fn has_table(&self) -> bool {
        self.keys.iter().any(|key| key.is_of_frames())
    }

    /// Whether `function` has the Self of its code where that is inlined.
    pub(crate) fn keeps_self(&self, function: &Function) -> bool {
        self.self_to_inlined.unwrap_or(function.is_sml)
    }

    /// Where the values of `key` are among those of a row.
    pub fn position_of(&self, key: Key) -> Option<usize> {
        self.keys.iter().position(|known| *known == key)
    }

    /// Whether threads of one name must be told apart.
    pub fn needs_threads(&self) -> bool {
        let has_key = [Key::Pid, Key::Tid, Key::Tgid].iter().any(|key| self.keys.contains(key));
        has_key || !self.selection.tids.is_empty() || !self.selection.pids.is_empty()
    }

    /// Whether a name or pattern may hold what is added to labels to tell namesakes apart.
    /// That depends on which namesakes are met, and so on samples and frames that the query leaves out.
    pub fn has_detailed_name(&self) -> bool {
        let has_detail = |text: &str| {
            let has_line =
                text.split(':').skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
            has_line || text.contains([' ', '/', '<', '>', '#'])
        };
        let Transforms { focus, ignore, hide, root, ignore_callees, .. } = &self.transforms;
        let patterns = focus.iter().chain(ignore).chain(hide).chain(root).chain(ignore_callees);
        let patterns = patterns.chain(&self.neighbours_of).chain(self.parent.iter().map(|it| &it.pattern));
        let brackets = [r"\[", r"\]", r"\(", r"\)", r"\{", "[[]", "[(]"];
        let mut names = self.rows.symbols.iter().chain(&self.rows.substring).chain(&self.listed);
        names.any(|name| has_detail(name) || name.contains(['[', ']', '(', ')', '{']))
            || patterns
                .map(Regex::as_str)
                .any(|it| has_detail(it) || brackets.iter().any(|bracket| it.contains(bracket)))
    }

    /// Whether source lines must be read.
    pub fn needs_lines(&self) -> bool {
        self.by_line || self.graphs_by_line || self.keys.iter().any(|key| key.needs_lines())
    }

    /// Whether even a flat table depends on callers.
    pub fn needs_stacks(&self) -> bool {
        self.transforms.need_stacks() || self.parent.is_some() || self.neighbours_of.is_some()
    }
}
