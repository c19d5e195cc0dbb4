//! What a command needs of a recording. Whatever it does not ask for is not computed.

use perfread_binaries::Search;
use perfread_profile::Selection;
use perfread_profile::names::Naming;

/// The parts of a profile that cost time or memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The most frames of a stack to keep, from its leaf. With 1, nothing is unwound.
    pub depth: usize,
    /// Inlined functions.
    pub inlines: bool,
    /// The very instruction of each frame. Otherwise any other with the same names may stand in for it.
    pub addresses: bool,
    /// Source lines.
    pub lines: bool,
    /// Without `inlines`, gives inlined code the line of its call in the host, and not its own.
    pub call_lines: bool,
    /// Names the whole stacks of all samples, even of those that are left out, so that every namesake is met.
    pub all_names: bool,
    /// Limits `addresses` and `lines` to the code of the functions that [answer to] this name, which is made of
    /// words and `::`.
    ///
    /// [answer to]: perfread_profile::Function::answers_to
    pub places_of: Option<&'static str>,
    /// Lets one address stand in for all user callers outside any code, which are mostly junk.
    pub ignores_junk: bool,
    /// The declaration and traits of every function, which find it again in another profile.
    pub declarations: bool,
    /// Sample times, rounded down to this many nanoseconds.
    pub time: Option<u64>,
    /// The very thread of each sample. Otherwise any other of the same name may stand in for it.
    pub threads: bool,
    /// The CPU of each sample.
    pub cpu: bool,
    /// The control group of each sample.
    pub cgroup: bool,
    /// Taken branches.
    pub branches: bool,
    /// The code between taken branches.
    pub runs: bool,
}

impl Needs {
    /// What must be looked at, which can be more than is kept.
    pub(crate) fn examined(self) -> Self {
        let depth = if self.all_names { usize::MAX } else { self.depth };
        Self { depth, inlines: self.inlines || self.call_lines || self.all_names, ..self }
    }
}

/// How to load a recording.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Where the binaries are.
    pub search: &'a Search,
    /// Samples that it rules out are not unwound, except for [`Needs::all_names`].
    pub selection: &'a Selection,
    /// What to compute.
    pub needs: Needs,
    /// What counts as one function.
    pub naming: Naming,
    /// Is told the bytes read and the total.
    pub progress: &'a (dyn Fn(u64, Option<u64>) + Sync),
}
