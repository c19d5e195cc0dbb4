//! The function at an address, the functions inlined into it there, and what a call instruction calls.

use std::sync::Arc;

use gimli::{UnitOffset, constants as dw};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::Dwarf;
use super::declaration::{Declaration, Position};
use super::entries::Walker;
use super::unit::Unit;

/// Far above what compilers inline; it bounds what a damaged file can make of one address.
const DEEPEST_INLINING: usize = 512;

/// A function that an address is in.
#[derive(Clone, Debug)]
pub struct Scope<'s> {
    /// The function.
    pub function: Arc<Declaration<'s>>,
    /// For an inlined function, the place of its call in the scope before it.
    pub called_from: Option<Position<'s>>,
    /// What tells that call from others on its line.
    pub call_discriminator: u32,
    /// Whether it is a part that gcc split off the scope before it and then inlined again, so that nothing calls it.
    pub is_own_part: bool,
}

/// The function that holds an address, then those inlined there, innermost last.
pub type Scopes<'s> = SmallVec<Scope<'s>, 2>;

impl<'s> Dwarf<'s> {
    /// The scopes of each of the sorted `addresses`; only the outermost unless `inlined` is set.
    pub fn scopes(&self, addresses: &[u64], inlined: bool) -> Vec<Scopes<'s>> {
        self.by_unit(addresses, |unit, mut addresses, mut scopes: &mut [Scopes<'s>]| {
            let functions: Vec<_> = addresses.iter().map(|&address| unit.function_at(address)).collect();
            let runs: Vec<_> = functions
                .chunk_by(|a, b| a == b)
                .filter_map(|run| {
                    Some((run[0], addresses.split_off(..run.len())?, scopes.split_off_mut(..run.len())?))
                })
                .collect();
            runs.into_par_iter().for_each(|(function, addresses, scopes)| {
                let Some(function) = function else { return };
                let outermost = Scope {
                    function: self.declaration(unit, function),
                    called_from: None,
                    call_discriminator: 0,
                    is_own_part: false,
                };
                scopes.iter_mut().for_each(|scopes| scopes.push(outermost.clone()));
                if inlined {
                    self.add_inlined(unit, function, addresses, scopes);
                }
            });
        })
    }

    /// Entries come outermost first, so appending each one that covers an address builds its chain.
    fn add_inlined(
        &self,
        unit: &Unit<'s>,
        function: UnitOffset,
        addresses: &[u64],
        scopes: &mut [Scopes<'s>],
    ) -> Option<()> {
        let mut walker = Walker::new(unit, Some(function))?;
        // The depth of the entry that each address was last found in, to tell a child from an overlapping sibling.
        let mut depths = vec![0; addresses.len()];
        let mut ignored_below = isize::MAX;
        loop {
            let entry = walker.next()?;
            if entry.depth > ignored_below {
                walker.pass(&entry)?;
                continue;
            }
            ignored_below = isize::MAX;
            match entry.tag() {
                dw::DW_TAG_inlined_subroutine => {
                    let call = walker.read(&entry)?;
                    let mut scope = None;
                    call.for_each_range(unit.entries(), |range| {
                        let first = addresses.partition_point(|&address| address < range.begin);
                        for index in
                            (first..addresses.len()).take_while(|&index| addresses[index] < range.end)
                        {
                            let scope = scope.get_or_insert_with(|| {
                                let origin = call.origin.and_then(|origin| self.follow(unit, origin));
                                let (origin_unit, origin) = origin.unwrap_or((unit, entry.offset));
                                let path = call.call_file.and_then(|file| unit.file(file));
                                let called_from = path.map(|path| Position { path, line: call.call_line });
                                let function = self.declaration(origin_unit, origin);
                                // gcc places such a call at the function's own name.
                                let is_own_part = called_from == function.position
                                    && scopes[index].last().is_some_and(|outer| outer.function == function)
                                    && call
                                        .call_column
                                        .and_then(|at| self.has_name_in_column(origin_unit, origin, at))
                                        == Some(true);
                                Scope {
                                    function,
                                    called_from,
                                    is_own_part,
                                    call_discriminator: call.discriminator,
                                }
                            });
                            if depths[index] < entry.depth && scopes[index].len() < DEEPEST_INLINING {
                                depths[index] = entry.depth;
                                scopes[index].push(scope.clone());
                            }
                        }
                    });
                    if scope.is_none() && call.has_code() {
                        walker.leap(&entry)?;
                        ignored_below = entry.depth;
                    }
                }
                dw::DW_TAG_lexical_block | dw::DW_TAG_try_block | dw::DW_TAG_catch_block => {
                    walker.enter(&entry)?
                }
                _ if entry.depth == 0 => walker.enter(&entry)?,
                _ => {
                    walker.pass(&entry)?;
                    ignored_below = entry.depth;
                }
            }
        }
    }

    /// The function that the call before `return_address` was written to call, if the compiler noted it.
    pub fn callee(&self, return_address: u64) -> Option<Arc<Declaration<'s>>> {
        let call = return_address.checked_sub(1)?;
        let unit = self.unit_at(call)?;
        let mut walker = Walker::new(unit, Some(unit.function_at(call)?))?;
        loop {
            let entry = walker.next()?;
            if !matches!(entry.tag(), dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site) {
                walker.enter(&entry)?;
            } else if let Some(site) =
                walker.read(&entry).filter(|it| it.low(unit.entries()) == Some(return_address))
            {
                let (unit, callee) = self.follow(unit, site.origin?)?;
                return Some(self.declaration(unit, callee));
            }
        }
    }
}
