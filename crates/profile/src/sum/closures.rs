//! Decides whether closures whose names differ only by their numbers kept those numbers in a rebuild.

use std::collections::BTreeSet;

use crate::model::{FunctionId, Sibling};

/// A function whose name has numbered closures.
pub(super) struct Closure {
    pub build: usize,
    pub id: FunctionId,
    pub numbers: Vec<u32>,
    pub sibling: Option<Sibling>,
}

/// What pairs the closures of one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PairBy {
    Number,
    /// Their order in the symbol table, since all that changed is their numbers.
    Position,
    Nothing,
}

/// `closures` are ordered by build. `is_edited` says that some function of the binary moved to another line.
pub(super) fn pair_by(closures: &[Closure], is_edited: bool) -> PairBy {
    let listed: BTreeSet<_> = closures.iter().filter_map(|it| Some((it.build, it.sibling?))).collect();
    let are_all_listed = closures.iter().all(|it| it.sibling.is_some());
    let all_share = |field: fn(&Sibling) -> u32| {
        listed.first().is_none_or(|(_, first)| listed.iter().all(|(_, it)| field(it) == field(first)))
    };
    let sizes: BTreeSet<_> = listed.iter().map(|(_, it)| (it.position, it.size)).collect();
    let is_resized = |position: u32| sizes.range((position, 0)..=(position, u32::MAX)).nth(1).is_some();
    let mut resized = listed.iter().filter(|(_, it)| is_resized(it.position));
    if !all_share(|it| it.numbering) {
        let is_shifted = are_all_listed && all_share(|it| it.count) && resized.next().is_none();
        return if is_shifted { PairBy::Position } else { PairBy::Nothing };
    }
    // It has the size that another has in another build, and that one is not seen to have kept it.
    let may_be_another = |&(build, it): &(usize, Sibling)| {
        listed.iter().any(|&(other_build, other)| {
            other_build != build && other.size == it.size && !listed.contains(&(build, other))
        })
    };
    if resized.any(may_be_another) || (!are_all_listed && look_renumbered(closures, is_edited)) {
        PairBy::Nothing
    } else {
        PairBy::Number
    }
}

/// Judges by the closures that were sampled. One that is added or removed changes the highest number, but so
/// does one that a run happened to miss.
fn look_renumbered(closures: &[Closure], is_edited: bool) -> bool {
    let mut met: Vec<BTreeSet<&[u32]>> = (closures.chunk_by(|a, b| a.build == b.build))
        .map(|build| build.iter().map(|it| &*it.numbers).collect())
        .collect();
    met.sort_by_key(BTreeSet::len);
    met.array_windows().any(|[fewer, more]| fewer.last() != more.last())
        && (is_edited || met.array_windows().any(|[fewer, more]| !fewer.is_subset(more)))
}
