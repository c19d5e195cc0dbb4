//! Sort keys: one table says what each is called, where its value comes from and how that reads.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::View;
use super::frames::Frame;
use crate::model::{FileId, FunctionId, Line, ModuleId, Profile, Sample, Thread};
use crate::numbering::Numbering;
use crate::query::Query;

/// Something that tells rows apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Key {
    Comm,
    Pid,
    Tid,
    Tgid,
    Dso,
    Symbol,
    Cpu,
    Srcline,
    Srcfile,
    Parent,
    Time,
    Address,
    Cgroup,
    DsoFrom,
    DsoTo,
    SymbolFrom,
    SymbolTo,
    SrclineFrom,
    SrclineTo,
    AddressFrom,
    AddressTo,
    Mispredict,
}

/// One value for each key of a query. Only [`View::cell`] gives them a meaning.
pub type KeyValues = SmallVec<u64, 3>;

/// What a key says about a piece of code.
#[derive(Clone, Copy, PartialEq)]
enum Aspect {
    Module,
    Function,
    Line,
    File,
    Offset,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// Each frame of a stack has its own value.
    Frame(Aspect),
    /// The target of a branch.
    Target(Aspect),
    Thread,
    Sample,
}

struct Definition {
    key: Key,
    name: &'static str,
    heading: &'static str,
    source: Source,
}

const fn define(key: Key, name: &'static str, heading: &'static str, source: Source) -> Definition {
    Definition { key, name, heading, source }
}

/// In the order of [`Key`], which is also the order in which an abbreviation is tried.
const DEFINITIONS: [Definition; 22] = [
    define(Key::Comm, "comm", "Command", Source::Thread),
    define(Key::Pid, "pid", "    Pid:Command", Source::Thread),
    define(Key::Tid, "tid", "    Tid:Command", Source::Thread),
    define(Key::Tgid, "tgid", "   Tgid:Command", Source::Thread),
    define(Key::Dso, "dso", "Shared Object", Source::Frame(Aspect::Module)),
    define(Key::Symbol, "symbol", "Symbol", Source::Frame(Aspect::Function)),
    define(Key::Cpu, "cpu", "CPU", Source::Sample),
    define(Key::Srcline, "srcline", "Source:Line", Source::Frame(Aspect::Line)),
    define(Key::Srcfile, "srcfile", "Source File", Source::Frame(Aspect::File)),
    define(Key::Parent, "parent", "Parent symbol", Source::Sample),
    define(Key::Time, "time", "Time", Source::Sample),
    define(Key::Address, "addr", "Address", Source::Frame(Aspect::Offset)),
    define(Key::Cgroup, "cgroup", "Cgroup", Source::Sample),
    define(Key::DsoFrom, "dso_from", "Source Shared Object", Source::Frame(Aspect::Module)),
    define(Key::DsoTo, "dso_to", "Target Shared Object", Source::Target(Aspect::Module)),
    define(Key::SymbolFrom, "symbol_from", "Source Symbol", Source::Frame(Aspect::Function)),
    define(Key::SymbolTo, "symbol_to", "Target Symbol", Source::Target(Aspect::Function)),
    define(Key::SrclineFrom, "srcline_from", "From Source:Line", Source::Frame(Aspect::Line)),
    define(Key::SrclineTo, "srcline_to", "To Source:Line", Source::Target(Aspect::Line)),
    define(Key::AddressFrom, "addr_from", "Source Address", Source::Frame(Aspect::Offset)),
    define(Key::AddressTo, "addr_to", "Target Address", Source::Target(Aspect::Offset)),
    define(Key::Mispredict, "mispredict", "Branch Mispredicted", Source::Sample),
];

/// Stands for a value that a sample or frame does not have.
const NONE: u64 = u64::MAX;
/// Marks the value of a line key as the function of code without a line.
const NO_LINE: u64 = 1 << 63;

impl Key {
    /// Every key.
    pub fn all() -> impl Iterator<Item = Self> {
        DEFINITIONS.iter().map(|definition| definition.key)
    }

    /// The key of this name, or the first whose name starts so.
    pub fn named(text: &str) -> Option<Self> {
        // perf has no `tid`, so there `ti` is the time.
        let abbreviated =
            || Self::all().find(|key| *key != Self::Tid && !text.is_empty() && key.name().starts_with(text));
        Self::all().find(|key| key.name() == text).or_else(abbreviated)
    }

    fn definition(self) -> &'static Definition {
        &DEFINITIONS[self as usize]
    }

    /// The full name.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    /// perf's column heading.
    pub fn heading(self) -> &'static str {
        self.definition().heading
    }

    /// Whether it describes taken branches.
    pub fn is_of_branches(self) -> bool {
        self as usize >= Self::DsoFrom as usize
    }

    /// Whether each frame of a stack has its own value.
    pub fn is_of_frames(self) -> bool {
        matches!(self.definition().source, Source::Frame(_))
    }

    pub(super) fn is_of_threads(self) -> bool {
        self.definition().source == Source::Thread
    }

    fn aspect(self) -> Option<Aspect> {
        match self.definition().source {
            Source::Frame(aspect) | Source::Target(aspect) => Some(aspect),
            Source::Thread | Source::Sample => None,
        }
    }

    /// Whether its value is a function.
    pub fn is_of_functions(self) -> bool {
        self.aspect() == Some(Aspect::Function)
    }

    /// Whether source lines must be read for it.
    pub(crate) fn needs_lines(self) -> bool {
        matches!(self.aspect(), Some(Aspect::Line | Aspect::File))
    }
}

/// A key's value as people read it. Values of one key compare in the order of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Cell<'p> {
    Text(&'p str),
    Thread {
        tid: i32,
        pid: i32,
        comm: &'p str,
    },
    Process {
        pid: i32,
        comm: &'p str,
    },
    Number(u64),
    Time(u64),
    Address(u64),
    /// Functions without a name come last. Tables sort by the first two fields before they compare whole cells.
    Function {
        is_unresolved: bool,
        label: &'p str,
        module: &'p str,
        id: FunctionId,
        line: Option<Line>,
    },
    Line {
        file: &'p str,
        number: u32,
        id: FileId,
    },
    File {
        name: &'p str,
        id: FileId,
    },
    /// Code of this function for which no line is known.
    NoLine(&'p str),
    /// The text for an absent value, such as `[other]`.
    Absent(&'p str),
}

/// Tables that turn threads and modules into key values and back.
pub(super) struct Lookup<'p> {
    comm_of_thread: Vec<u32>,
    comms: Vec<&'p str>,
    by_tid: HashMap<i32, &'p Thread>,
    by_pid: HashMap<i32, &'p Thread>,
    /// The first module with each module's name.
    namesake: Vec<u32>,
}

impl<'p> Lookup<'p> {
    pub fn new(profile: &'p Profile) -> Self {
        let mut comms = Numbering::default();
        let mut first_named: HashMap<&str, u32> = HashMap::default();
        let modules = profile.modules.iter().zip(0..);
        Self {
            comm_of_thread: profile.threads.iter().map(|thread| comms.number(&*thread.comm)).collect(),
            comms: comms.values,
            by_tid: profile.threads.iter().map(|thread| (thread.tid, thread)).collect(),
            by_pid: profile.threads.iter().map(|thread| (thread.pid, thread)).collect(),
            namesake: modules
                .map(|(module, index)| *first_named.entry(&module.name).or_insert(index))
                .collect(),
        }
    }

    fn of_code(
        &self,
        aspect: Aspect,
        profile: &Profile,
        function: FunctionId,
        line: Option<Line>,
        offset: u64,
    ) -> u64 {
        match (aspect, line) {
            (Aspect::Module, _) => self.namesake[profile[function].module.index()].into(),
            (Aspect::Function, _) => function.0.into(),
            (Aspect::Line, Some(line)) => u64::from(line.file.0) << 32 | u64::from(line.number),
            (Aspect::Line, None) => NO_LINE | u64::from(function.0),
            (Aspect::File, line) => line.map_or(NONE, |line| line.file.0.into()),
            (Aspect::Offset, _) => offset,
        }
    }

    /// A frame's value; 0 for keys of samples. With line granularity, a function's value is the frame's node.
    pub fn of_frame(&self, key: Key, profile: &Profile, query: &Query, frame: &Frame, node: u32) -> u64 {
        match key.definition().source {
            Source::Frame(Aspect::Function) if query.by_line && frame.row_function == frame.function => {
                (u64::from(node) + 1) << 32 | u64::from(frame.function.0)
            }
            Source::Frame(aspect) => {
                self.of_code(aspect, profile, frame.row_function, frame.line, frame.offset)
            }
            _ => 0,
        }
    }

    /// A sample's value; 0 for keys of frames.
    pub fn of_sample(
        &self,
        key: Key,
        profile: &Profile,
        query: &Query,
        sample: &Sample,
        parent: Option<FunctionId>,
    ) -> u64 {
        let (thread, details) = (&profile[sample.thread], sample.details);
        match (key, key.definition().source) {
            (_, Source::Frame(_)) => 0,
            (_, Source::Target(aspect)) => details.target.map_or(NONE, |(site, _)| {
                let line = profile.frames_of(site).last().and_then(|frame| frame.line);
                self.of_code(aspect, profile, profile.host_of(site), line, profile[site].address)
            }),
            (Key::Comm, _) => self.comm_of_thread[sample.thread.index()].into(),
            (Key::Pid | Key::Tid, _) => (thread.tid as u32).into(),
            (Key::Tgid, _) => (thread.pid as u32).into(),
            (Key::Cpu, _) => details.cpu.map_or(NONE, u64::from),
            (Key::Time, _) => {
                details.time.map_or(NONE, |time| time.get() - time.get() % query.time_quantum.max(1))
            }
            (Key::Cgroup, _) => details.cgroup.map_or(NONE, u64::from),
            (Key::Parent, _) => parent.map_or(NONE, |function| function.0.into()),
            _ => details.target.and_then(|(_, mispredicted)| mispredicted).map_or(NONE, u64::from),
        }
    }
}

impl<'p> View<'p> {
    /// What a value for each of the query's keys stands for.
    pub fn cells(&self, values: &KeyValues) -> impl Iterator<Item = Cell<'p>> {
        self.query.keys.iter().zip(values).map(|(&key, &value)| self.cell(key, value))
    }

    /// What a value of `key` stands for.
    pub fn cell(&self, key: Key, value: u64) -> Cell<'p> {
        let (profile, lookup, low) = (self.profile, &self.lookup, value as u32);
        match (key, key.aspect()) {
            (_, Some(Aspect::Offset)) => Cell::Address(value),
            (Key::Parent, _) if value == NONE => Cell::Absent("[other]"),
            (Key::Srcfile, _) if value == NONE => Cell::Absent("[unknown]"),
            _ if value == NONE => Cell::Absent("N/A"),
            (_, Some(Aspect::Module)) if low == lookup.namesake[0] => {
                Cell::Absent(&profile[ModuleId(low)].name)
            }
            (_, Some(Aspect::Module)) => Cell::Text(&profile[ModuleId(low)].name),
            (_, Some(Aspect::Function)) => {
                let (id, function) = (FunctionId(low), &profile[FunctionId(low)]);
                let line =
                    (value >> 32).checked_sub(1).and_then(|node| self.frames.nodes[node as usize].line);
                let module = &profile[function.module].name;
                Cell::Function {
                    is_unresolved: function.is_unresolved(),
                    label: &function.label,
                    module,
                    id,
                    line,
                }
            }
            (_, Some(Aspect::Line)) if value & NO_LINE != 0 => Cell::NoLine(&profile[FunctionId(low)].label),
            (_, Some(Aspect::Line)) => {
                let id = FileId((value >> 32) as u32);
                Cell::Line { file: &profile[id].name, number: low, id }
            }
            (_, Some(Aspect::File)) => Cell::File { name: &profile[FileId(low)].name, id: FileId(low) },
            (Key::Comm, _) => Cell::Text(lookup.comms[low as usize]),
            (Key::Pid | Key::Tid, _) => {
                let thread = lookup.by_tid[&(low as i32)];
                Cell::Thread { tid: thread.tid, pid: thread.pid, comm: &thread.last_comm }
            }
            (Key::Tgid, _) => {
                Cell::Process { pid: low as i32, comm: &lookup.by_pid[&(low as i32)].process_comm }
            }
            (Key::Time, _) => Cell::Time(value),
            (Key::Cgroup, _) => Cell::Text(&profile.cgroups[low as usize]),
            (Key::Parent, _) => Cell::Text(&profile[FunctionId(low)].label),
            (Key::Mispredict, _) => Cell::Text(if value == 0 { "N" } else { "Y" }),
            _ => Cell::Number(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_keys() {
        assert!(Key::all().enumerate().all(|(index, key)| key as usize == index));
    }
}
