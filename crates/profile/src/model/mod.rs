//! What a recording holds once its addresses have names.

mod function;
mod weight;

use std::ops::{Index, Range};
use std::sync::Arc;

use rayon::prelude::*;

pub use function::{Function, FunctionKind, Namesake, OtherNames, Sibling, Traits};
pub use weight::Weight;

use crate::filled::filled;
use crate::names::distinguishing_ends;

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident => $column:ident: $item:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl $id {
            /// The position in its column.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Profile {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$column[id.index()]
            }
        }
    )*};
}

ids! {
    /// A thread under one name.
    ThreadId => threads: Thread;
    /// A binary, or another home of code.
    ModuleId => modules: Module;
    /// A source function.
    FunctionId => functions: Function;
    /// A place in a module.
    SiteId => sites: Site;
    /// A source file.
    FileId => files: SourceFile;
    /// A call stack.
    StackId => stacks: StackNode;
}

/// Samples, their stacks, and the names of the code in them.
#[derive(Debug, Default)]
pub struct Profile {
    /// The recorded events.
    pub events: Vec<Event>,
    /// The sampled threads.
    pub threads: Vec<Thread>,
    /// The modules that stacks pass through. The first is [`ModuleId::UNKNOWN`].
    pub modules: Vec<Module>,
    /// The functions in stacks, after the markers of [`FunctionId`].
    pub functions: Vec<Function>,
    /// The places in stacks, after one marker for each [`Cut`].
    pub sites: Vec<Site>,
    /// The frames of all sites.
    pub frames: Vec<SiteFrame>,
    /// The files of declarations and lines.
    pub files: Vec<SourceFile>,
    /// A prefix tree: callers come before their callees. One stack may be in it more than once.
    pub stacks: Vec<StackNode>,
    /// Some positions in `stacks`, in order, such that no later stack has an earlier caller.
    pub stack_borders: Vec<usize>,
    /// Samples, with equal ones added up, in no particular order.
    pub samples: Vec<Sample>,
    /// Taken branches, each as a sample whose stack is the branch instruction.
    pub branches: Vec<Sample>,
    /// The code between two taken branches, each as a sample from its first instruction to its last. Sums have none.
    pub runs: Vec<Sample>,
    /// The paths of control groups.
    pub cgroups: Vec<String>,
    /// What the kernel could not deliver.
    pub lost: Lost,
    /// Whether any of it is from another tool, whose mappings need not tell code from junk.
    pub is_foreign: bool,
}

/// What the kernel dropped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lost {
    /// Samples.
    pub samples: u64,
    /// Times that the ring buffer was full.
    pub chunks: u64,
    /// Records in those chunks.
    pub records: u64,
}

impl Lost {
    /// How many samples are missing. perf reports those of lost chunks a second time, at the end.
    pub fn missing_samples(self) -> u64 {
        self.samples.max(self.records)
    }
}

/// A recorded event.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// As `perf record -e` spells it.
    pub name: String,
    /// Whether periods are nanoseconds.
    pub counts_time: bool,
    /// What periods count, if that is neither time nor occurrences: `bytes`, say.
    pub unit: Option<String>,
    /// Whether its samples have callers.
    pub has_stacks: bool,
    /// The name and the first event of its group.
    pub group: Option<(String, usize)>,
}

/// A thread for as long as it had one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub comm: Arc<str>,
    /// The name that the thread had in the end.
    pub last_comm: Arc<str>,
    /// The name that the process's main thread had in the end.
    pub process_comm: Arc<str>,
}

/// The privilege level of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Level {
    #[default]
    User,
    Kernel,
    Hypervisor,
    GuestKernel,
    GuestUser,
}

/// A binary, the kernel, a process's generated code, or unmapped memory.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The short name. Only the `[unknown]` modules of different levels share one.
    pub name: String,
    /// The recorded path.
    pub path: String,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// The privilege level.
    pub level: Level,
}

impl Module {
    /// Whether it stands for the addresses that no mapping holds, which have no offset.
    pub fn is_unmapped(&self) -> bool {
        matches!(&*self.path, "[unknown]" | "[guest]")
    }

    /// Whether a module is user memory that has neither a file nor code: unmapped, or a heap or a stack.
    /// Anonymous memory that is executable has the path of its perf map.
    pub fn has_no_code(path: &str, level: Level) -> bool {
        level == Level::User && matches!(path, "[unknown]" | "//anon" | "[heap]" | "[stack]")
    }

    /// Whether it holds the code that a JIT compiler generated.
    pub fn is_jit(&self) -> bool {
        self.name.starts_with("[JIT]")
    }

    /// The module of [`ModuleId::UNKNOWN`].
    pub fn unknown() -> Self {
        Self { name: "[unknown]".into(), path: "[unknown]".into(), ..Self::default() }
    }
}

impl ModuleId {
    /// Unmapped user memory, and the home of markers.
    pub const UNKNOWN: Self = Self(0);
}

/// A source file.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The normalised path.
    pub path: String,
    /// The shortest end of the path that no other file of the profile has.
    pub name: String,
}

/// A line of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Line {
    pub file: FileId,
    pub number: u32,
}

/// Why a stack does not reach its outermost caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cut {
    /// The callers are beyond the copied part of the stack.
    CopyTooSmall,
    /// The kernel could copy none of the user stack, as while a process starts or exits.
    NoCopy,
    /// The kernel stopped at its depth limit.
    DepthLimit,
    /// The code has neither unwind rules nor a frame pointer.
    NoRules,
    /// Stack copies of this architecture cannot be unwound.
    Unsupported,
    /// The callers are on another stack, as in OCaml 5, Go and some signal handlers.
    StackSwitch,
}

impl Cut {
    /// Every cause, in the order of their marker sites.
    pub const ALL: [Self; 6] = [
        Self::CopyTooSmall,
        Self::NoCopy,
        Self::DepthLimit,
        Self::NoRules,
        Self::Unsupported,
        Self::StackSwitch,
    ];

    /// The site that such stacks hang under.
    pub fn site(self) -> SiteId {
        SiteId(self as u32)
    }

    /// The function of that site.
    pub fn function(self) -> FunctionId {
        if self == Self::StackSwitch { FunctionId::STACK_SWITCH } else { FunctionId::TRUNCATED }
    }
}

/// An instruction. For a caller it is the last byte of the call.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Where it is.
    pub module: ModuleId,
    /// Its address in the binary; without the binary its offset in the file; without a file its run-time address.
    pub address: u64,
    /// Its offset in the file; without a file its run-time address.
    pub offset: u64,
    /// How far it is from the start of its symbol.
    pub symbol_offset: u32,
    /// Its part of [`Profile::frames`]: the function that holds it, then those inlined there.
    pub frames: Range<u32>,
    /// Whether this is a sampled address that was put below a chain starting elsewhere.
    pub is_detached: bool,
}

/// One function of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteFrame {
    /// The function.
    pub function: FunctionId,
    /// The line in it, if lines were read.
    pub line: Option<Line>,
}

/// A site and the stack of its callers.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct StackNode {
    pub caller: StackId,
    pub site: SiteId,
}

impl StackId {
    /// No frames: the caller of a root, and the stack of a sample that a filter hid.
    pub const EMPTY: Self = Self(u32::MAX);
}

/// What tells samples apart beside their stack. Fields that were not asked for, or not recorded, are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Details {
    /// Nanoseconds.
    pub time: Option<std::num::NonZeroU64>,
    /// The CPU.
    pub cpu: Option<u16>,
    /// An index into [`Profile::cgroups`].
    pub cgroup: Option<u16>,
    /// For a branch: where it went, and whether the CPU had guessed wrong.
    pub target: Option<(SiteId, Option<bool>)>,
}

/// Equal samples.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Sample {
    pub event: u16,
    pub thread: ThreadId,
    /// The leaf is the sampled instruction.
    pub stack: StackId,
    pub details: Details,
    pub weight: Weight,
}

impl Profile {
    /// A profile with nothing but the functions and sites of the markers.
    pub fn with_markers() -> Self {
        let site = |index| Site { frames: index..index + 1, ..Site::default() };
        Self {
            functions: Function::markers().into(),
            frames: Cut::ALL.map(|cut| SiteFrame { function: cut.function(), line: None }).into(),
            sites: (0..Cut::ALL.len() as u32).map(site).collect(),
            ..Self::default()
        }
    }

    /// Appends a site with these frames.
    pub fn push_site(&mut self, site: Site, frames: &[SiteFrame]) -> SiteId {
        let start = self.frames.len() as u32;
        self.frames.extend_from_slice(frames);
        self.sites.push(Site { frames: start..self.frames.len() as u32, ..site });
        SiteId(self.sites.len() as u32 - 1)
    }

    /// Gives every file the shortest name that tells it from the others.
    pub fn name_files(&mut self) {
        let mut has_lines = vec![false; self.files.len()];
        self.frames
            .iter()
            .filter_map(|frame| frame.line)
            .for_each(|line| has_lines[line.file.index()] = true);
        // Which declarations were read depends on the command, and that must not change the names of lines.
        for is_named in [vec![true; self.files.len()], has_lines] {
            let files = || (0..is_named.len()).filter(|&index| is_named[index]);
            let paths: Vec<_> = files().map(|index| &*self.files[index].path).collect();
            let names: Vec<String> = distinguishing_ends(&paths).into_iter().map(String::from).collect();
            files().zip(names).for_each(|(index, name)| self.files[index].name = name);
        }
    }

    /// The function that holds a site, then those inlined there.
    #[inline]
    pub fn frames_of(&self, site: SiteId) -> &[SiteFrame] {
        let Range { start, end } = self[site].frames;
        &self.frames[start as usize..end as usize]
    }

    /// The function that holds a site.
    #[inline]
    pub fn host_of(&self, site: SiteId) -> FunctionId {
        self.frames[self[site].frames.start as usize].function
    }

    /// Whether a function is an address where no code is known to be, as a broken chain of frame pointers gives.
    pub(crate) fn is_junk(&self, function: &Function) -> bool {
        let module = &self[function.module];
        !self.is_foreign
            && function.kind == FunctionKind::Address
            && Module::has_no_code(&module.path, module.level)
    }

    /// Takes the cache misses for the labels of many functions at once, in place of one by one as they are printed.
    pub fn load_labels(&self, functions: impl Iterator<Item = FunctionId>) {
        let start = |function: &Function| function.label.bytes().next().unwrap_or(0) ^ function.kind as u8;
        std::hint::black_box(functions.map(|function| start(&self[function])).max());
    }

    /// The sites of a stack, leaf first.
    pub fn sites_of(&self, stack: StackId) -> impl Iterator<Item = SiteId> {
        let node = |stack: StackId| self.stacks.get(stack.index());
        std::iter::successors(node(stack), move |callee| node(callee.caller)).map(|node| node.site)
    }

    /// A value for every stack, each from its caller's value and its own site.
    pub fn fold_stacks<T: Copy + Send + Sync>(
        &self,
        empty: T,
        extend: impl Fn(T, SiteId) -> T + Sync,
    ) -> Vec<T> {
        let mut values = filled(empty, self.stacks.len());
        let (mut rest, starts) = (&mut values[..], self.stack_borders.iter().rev().chain(&[0]));
        let parts: Vec<_> = starts.filter_map(|&start| Some((start, rest.split_off_mut(start..)?))).collect();
        parts.into_par_iter().with_max_len(1).for_each(|(start, values)| {
            for (index, node) in self.stacks[start..][..values.len()].iter().enumerate() {
                debug_assert!(node.caller.index() >= start, "a stack has its caller beyond a border");
                let above = values.get(node.caller.index().wrapping_sub(start)).copied().unwrap_or(empty);
                values[index] = extend(above, node.site);
            }
        });
        values
    }
}
