//! Source lines and instructions with their cost. A view gives the costs; their text comes from outside.

use std::path::PathBuf;

use crate::model::{FileId, FunctionId, Weight};

/// What a function, a line or an instruction costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// The samples that have it anywhere in their stack.
    pub total: Weight,
    /// The samples of its own instructions, and of those that were inlined there.
    pub own: Weight,
}

/// What a listing is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Subject {
    Function(FunctionId),
    File(FileId),
}

/// How a source file relates to the build that was profiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceState {
    /// It has the checksum that the compiler noted.
    Verified,
    /// It is no newer than the binary.
    Older,
    /// It is no newer than the profile, and there is no binary to ask.
    Unverified,
    /// It was modified after the build.
    Newer,
    /// It has another checksum, or lacks lines that were sampled.
    Changed,
    /// It could not be read.
    Missing,
}

/// Where the text of some lines came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceOrigin {
    /// The path that the binary gives.
    pub path: String,
    /// The file that stands for it here.
    pub found: Option<PathBuf>,
    /// Whether that is the file that was compiled.
    pub state: SourceState,
    /// What a reader must know of it, if anything.
    pub caveat: Option<String>,
}

/// A line of source.
#[derive(Clone, Debug)]
pub struct ListedLine {
    /// Counting from 1.
    pub number: u32,
    /// Absent if the source is missing or has changed.
    pub text: Option<String>,
    /// Nothing for a line of context.
    pub cost: Cost,
    /// The function that it belongs to, if that was inlined into the listed one.
    pub inlined: Option<FunctionId>,
}

/// Lines of one file that lie close together.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Region {
    pub source: SourceOrigin,
    pub lines: Vec<ListedLine>,
}

/// The line that an instruction was compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct InstructionLine {
    pub path: String,
    pub number: u32,
    pub text: Option<String>,
    /// Whether the text is shown although it may not be what was compiled.
    pub is_doubtful: bool,
}

/// How often a branch went to one place.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Taken {
    pub target: String,
    pub count: u64,
    pub mispredicted: u64,
}

/// An instruction.
#[derive(Clone, Debug)]
pub struct ListedInstruction {
    /// Its address in the binary.
    pub address: u64,
    /// Its mnemonic and operands.
    pub text: String,
    /// The name of what it calls or jumps to.
    pub target: Option<String>,
    /// Whether it has the address of its target in itself.
    pub is_direct: bool,
    /// For inlined code, the innermost line.
    pub line: Option<InstructionLine>,
    /// For a call, the total includes the callee.
    pub cost: Cost,
    /// From branch stacks, most frequent first.
    pub taken: Vec<Taken>,
}

/// The instructions of a function within one symbol: its body, a cold part, a clone or a host.
#[derive(Clone, Debug)]
pub struct Piece {
    /// What the symbol is called.
    pub symbol: String,
    /// Whether the symbol is another function's, into which this one was inlined.
    pub is_inlined: bool,
    /// In the order of their addresses.
    pub instructions: Vec<ListedInstruction>,
}

/// A function or a file, for one event.
#[derive(Clone, Debug)]
pub struct Listing {
    /// What it is about.
    pub subject: Subject,
    /// The cost of all of it.
    pub cost: Cost,
    /// The part of that which has no line.
    pub without_line: Cost,
    /// Hottest first.
    pub regions: Vec<Region>,
    /// Hottest first.
    pub pieces: Vec<Piece>,
    /// Why it has no lines or no instructions.
    pub notes: Vec<String>,
}
