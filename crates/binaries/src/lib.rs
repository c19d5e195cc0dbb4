//! Answers about one binary: where it is, and its symbols, inline frames, lines and unwind rules.
//!
//! Everything is parsed on first use and can be shared between threads. A miss is data, with a reason.

#![warn(missing_docs)]

mod binary;
mod buckets;
mod build_id;
mod debuginfod;
mod dwarf;
mod elf;
mod instructions;
mod jitdump;
mod kallsyms;
mod kernel;
mod list_lines;
mod miss;
pub mod mlton;
mod perf_map;
mod plt;
mod replacement;
mod search;
mod source_map;
mod source_text;
mod spans;
mod storage;
mod survey;
mod symbols;
mod unpacked;
pub mod unwind;

pub use binary::Binary;
pub use build_id::BuildId;
pub use debuginfod::{Debuginfod, DownloadLimits};
pub use dwarf::census::{Census, Share};
pub use dwarf::{Declaration, Dwarf, Position, Scope, Scopes};
pub use instructions::{Instruction, Pointee, Syntax, Undecodable};
pub use jitdump::{JitCode, JitDump};
pub use kallsyms::Kallsyms;
pub use kernel::{Kernel, WantedKernel};
pub use miss::{Attempt, Miss};
pub use perf_map::PerfMap;
pub use replacement::is_this_host;
pub use search::{Search, Wanted};
pub use source_map::{Chain, Provenance, SourceFrame, SourceRange};
pub use source_text::SourceText;
pub use storage::{Storage, was_read};
pub use survey::{Compiler, Survey};
pub use symbols::{Binding, Symbol, SymbolName};
