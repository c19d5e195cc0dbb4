//! Pairs the functions that JIT compilers made in two runs. Only their names are known, and only those that were sampled.

use std::borrow::Cow;

use foldhash::HashMap;
use perfread_demangle::{jit_without_line, jit_without_place};

use super::pairing::Class;
use crate::model::{FunctionId, Profile};

/// Equal names pair first. Of the rest, two pair if they alone differ just in their place, or else just in their line.
pub(super) fn classes(profile: &Profile, runs: &[&[FunctionId]]) -> Vec<Class> {
    let keys: [fn(&str) -> Cow<str>; 3] = [|name| name.into(), jit_without_place, jit_without_line];
    let mut left: Vec<_> =
        runs.iter().enumerate().flat_map(|(run, ids)| ids.iter().map(move |&id| (run, id))).collect();
    let mut classes = Vec::new();
    for key in keys {
        let mut alike: HashMap<_, Vec<_>> = HashMap::default();
        for (run, id) in left.drain(..) {
            alike.entry(key(profile[id].plain_label())).or_default().push((run, id));
        }
        for mut members in alike.into_values() {
            members.sort_unstable();
            if members.len() > 1 && members.is_sorted_by(|a, b| a.0 < b.0) {
                classes.push(Class {
                    members: members.iter().map(|&(_, id)| id).collect(),
                    is_ambiguous: false,
                });
            } else {
                left.extend(members);
            }
        }
    }
    classes
}
