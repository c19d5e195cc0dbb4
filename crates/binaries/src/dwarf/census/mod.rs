//! Counts the source functions and variables of a binary, each once however many entries describe it.
//!
//! Units are read in parallel, to lists of hashed keys. Sorting those brings the copies of one thing together.

mod lines;
mod tally;

use std::hash::Hash;

use foldhash::HashSet;
use object::Object;
use rayon::prelude::*;

pub(crate) use lines::LinedCode;
use tally::{Kind, Tally};

use super::{Declaration, Dwarf};
use crate::spans::Spans;

/// How many of some things have what was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Share {
    pub part: u64,
    pub total: u64,
}

impl Share {
    pub(crate) fn counting(things: impl Iterator<Item = bool>) -> Self {
        things.fold(Self::default(), |sum, has| sum + Self { part: has.into(), total: 1 })
    }
}

impl std::ops::Add for Share {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { part: self.part + other.part, total: self.total + other.total }
    }
}

/// What the DWARF of a binary describes.
#[derive(Debug, Default)]
pub struct Census {
    /// The functions that have a file and a line.
    pub functions: Share,
    /// How many functions have code in the binary, of their own or inlined.
    pub functions_with_code: u64,
    /// The variables outside functions that have a location.
    pub globals: Share,
    /// The parameters that have a location in some instance.
    pub parameters: Share,
    /// The local variables that have a location in some instance.
    pub locals: Share,
    /// How many variables lack a location because their function has no code.
    pub variables_without_code: u64,
    /// How many units have their entries in a `.dwo` file that was not found.
    pub missing_split_units: u64,
    /// Whether the file that dwz moved entries to was not found.
    pub lacks_supplement: bool,
    /// Whether some entries or lines could not be read.
    pub is_damaged: bool,
}

impl<'s> Dwarf<'s> {
    /// `code` is where the binary has instructions; the linker discarded whatever is said to be elsewhere.
    pub(crate) fn census<K: Hash>(
        &self,
        code: &Spans,
        identity: &(impl Fn(&Declaration<'s>) -> K + Sync),
    ) -> (Census, LinedCode) {
        let identify = |declaration: &Declaration<'s>| tally::key(identity(declaration));
        let read = |units: &super::Units<'s>, indexes: Vec<usize>| -> Vec<Tally> {
            let one = |index| Tally::of(self, units.get(index, self), code, &identify);
            indexes.into_par_iter().with_max_len(1).map(one).collect()
        };
        let mut tallies = read(&self.units, (0..self.units.len()).collect());
        // A supplement also has the entries of other binaries, so only the units that are imported count.
        if let Some(supplement) = &self.supplement {
            let (mut imported, mut done) = (HashSet::default(), 0);
            while done < tallies.len() {
                let imports = tallies[done..].iter().flat_map(|tally| &tally.imports);
                let indexes = imports.filter_map(|&offset| supplement.index_of(offset));
                let new = indexes.filter(|&index| imported.insert(index)).collect();
                done = tallies.len();
                tallies.extend(read(supplement, new));
            }
        }
        let mut census = add_up(&tallies);
        census.lacks_supplement =
            self.supplement.is_none() && matches!(self.elf.file.gnu_debugaltlink(), Ok(Some(_)));
        census.is_damaged |= tallies.is_empty() || self.units.sections.units().any(|header| header.is_err());
        (census, LinedCode::union(tallies.iter().map(|tally| &tally.lines)))
    }
}

fn add_up(tallies: &[Tally]) -> Census {
    let mut functions: Vec<_> = tallies.iter().flat_map(|tally| tally.functions.iter().copied()).collect();
    functions.par_sort_unstable_by_key(|function| (function.key, !function.has_code, !function.has_position));
    functions.dedup_by_key(|function| function.key);
    let with_code: HashSet<_> = functions.iter().filter(|it| it.has_code).map(|it| it.key).collect();

    let located: HashSet<_> =
        tallies.iter().flat_map(|tally| tally.located_origins.iter().copied()).collect();
    let mut variables: Vec<_> = (tallies.par_iter().flat_map_iter(|tally| &tally.variables))
        .map(|variable| (variable.key, !variable.is_located && !located.contains(&variable.entry), variable))
        .collect();
    variables.par_sort_unstable_by_key(|&(key, is_unlocated, _)| (key, is_unlocated));
    variables.dedup_by_key(|&mut (key, ..)| key);
    let share = |kind| {
        let of_kind = variables.iter().filter(|(.., variable)| variable.kind == kind);
        Share::counting(of_kind.map(|&(_, is_unlocated, _)| !is_unlocated))
    };
    let without_code = variables.iter().filter(|(_, is_unlocated, variable)| {
        *is_unlocated && variable.function.is_some_and(|function| !with_code.contains(&function))
    });
    Census {
        functions: Share::counting(functions.iter().map(|function| function.has_position)),
        functions_with_code: with_code.len() as u64,
        globals: share(Kind::Global),
        parameters: share(Kind::Parameter),
        locals: share(Kind::Local),
        variables_without_code: without_code.count() as u64,
        missing_split_units: tallies.iter().filter(|tally| tally.lacks_split_half).count() as u64,
        lacks_supplement: false,
        is_damaged: tallies.iter().any(|tally| tally.is_damaged),
    }
}
