//! Functions of one build that lack a declaration, and turn out to be one only once all inputs are in.

use std::hash::Hash;

use foldhash::HashMap;

use super::builds::merge_functions;
use super::functions::FOLDED_ARGUMENTS;
use super::pairing::Class;
use crate::model::{Function, FunctionId, Profile};

/// Merges those of one symbol, and with short names those of one generic.
pub(super) fn merge(profile: &mut Profile, has_short_names: bool) {
    // Where a symbol list has no units, only labels tell namesakes apart, and those depend on what a run met.
    merge_alike(profile, |function| function.traits().address.filter(|_| function.declaration.is_none()));
    if has_short_names {
        // Instances that the linker folded have no declaration.
        merge_alike(profile, |function| function.name.contains(FOLDED_ARGUMENTS).then_some(()));
    }
}

/// Merges the functions that agree in module, name and `detail`, unless several of them have a declaration.
fn merge_alike<T: Eq + Hash>(profile: &mut Profile, detail: impl Fn(&Function) -> Option<T>) {
    let mut alike: HashMap<_, Vec<_>> = HashMap::default();
    for (function, id) in profile.functions.iter().zip((0..).map(FunctionId)) {
        if let Some(detail) = detail(function).filter(|_| !function.is_unresolved()) {
            alike
                .entry((function.module, &function.name, function.is_folded(), detail))
                .or_default()
                .push(id);
        }
    }
    let class = |mut members: Vec<FunctionId>| {
        // The last member is the heir, and only that one may have a declaration.
        members.sort_by_key(|&id| profile[id].declaration.is_some());
        let are_one = members.len() > 1 && profile[members[members.len() - 2]].declaration.is_none();
        are_one.then_some(Class { members, is_ambiguous: false })
    };
    let classes: Vec<_> = alike.into_values().filter_map(class).collect();
    if !classes.is_empty() {
        merge_functions(profile, &classes);
    }
}
