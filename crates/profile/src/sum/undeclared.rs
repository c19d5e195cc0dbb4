//! Functions of one build that lack a declaration, and turn out to be one only once all inputs are in.

use foldhash::{HashMap, HashSet};
use perfread_demangle::Name;

use super::builds::merge_functions;
use super::functions::{FOLDED_ARGUMENTS, distinction};
use super::pairing::Class;
use crate::model::{Function, FunctionId, Level, Profile};
use crate::names::is_piece;

/// Each boot moves a kernel and its modules, but by whole pages.
const PAGE_BYTES: u64 = 4096;
/// On x86-64 and AArch64 the kernel itself moves by multiples of this.
const KERNEL_ALIGNMENT: u64 = 2 << 20;

/// Merges those of one symbol, and with short names those of one generic.
pub(super) fn merge(profile: &mut Profile, has_short_names: bool) {
    merge_namesakes(profile, |function| function.declaration.is_none(), by_symbol);
    if has_short_names {
        // Instances that the linker folded have no declaration.
        merge_namesakes(profile, |function| function.name.contains(FOLDED_ARGUMENTS), unless_declared_apart);
    }
}

/// `split` divides the functions of one module and name into those that are one, each with its heir last.
fn merge_namesakes(
    profile: &mut Profile,
    takes_part: fn(&Function) -> bool,
    split: fn(&Profile, Vec<FunctionId>) -> Vec<Vec<FunctionId>>,
) {
    let mut namesakes: HashMap<_, Vec<_>> = HashMap::default();
    for (function, id) in profile.functions.iter().zip((0..).map(FunctionId)) {
        if !function.is_unresolved() && takes_part(function) {
            namesakes.entry((function.module, &function.name, function.is_folded())).or_default().push(id);
        }
    }
    let are_several = |members: &Vec<FunctionId>| members.len() > 1;
    let classes = namesakes.into_values().filter(are_several).flat_map(|members| split(profile, members));
    let classes: Vec<_> =
        classes.filter(are_several).map(|members| Class { members, is_ambiguous: false }).collect();
    if !classes.is_empty() {
        merge_functions(profile, &classes);
    }
}

fn unless_declared_apart(profile: &Profile, mut members: Vec<FunctionId>) -> Vec<Vec<FunctionId>> {
    members.sort_by_key(|&id| profile[id].declaration.is_some());
    Vec::from_iter(profile[members[members.len() - 2]].declaration.is_none().then_some(members))
}

/// Whether its address is known to be that of a main symbol, and not of a part or clone.
fn is_whole(function: &Function) -> bool {
    match &function.traits().fileless_symbol {
        Some(symbol) => !is_piece(&Name::parse(symbol)),
        None => function.traits().address.is_some() && function.aliases().is_empty(),
    }
}

/// Those at one address are one. As within a run, pieces join a function only if it has no rival.
fn by_symbol(profile: &Profile, mut members: Vec<FunctionId>) -> Vec<Vec<FunctionId>> {
    let functions = || members.iter().map(|&id| &profile[id]);
    let were_told_apart = functions().any(|function| !distinction(function).is_empty());
    // Namesakes that one run met together can have the same place in their pages.
    let shift = match profile[profile[members[0]].module].level {
        Level::Kernel | Level::GuestKernel if were_told_apart => KERNEL_ALIGNMENT,
        Level::Kernel | Level::GuestKernel => PAGE_BYTES,
        _ => u64::MAX,
    };
    let place = |function: &Function| Some(function.traits().address? % shift);
    let wholes: HashSet<_> = functions().filter(|it| is_whole(it)).map(place).collect();
    let symbols: HashSet<_> =
        functions().filter_map(|it| Some((it.traits().fileless_symbol.as_ref()?, place(it)))).collect();
    let has_repeats = symbols.iter().map(|(symbol, _)| symbol).collect::<HashSet<_>>().len() < symbols.len();
    let are_one = !(symbols.is_empty() || were_told_apart || has_repeats) && wholes.len() <= 1;

    if are_one {
        members.sort_by_key(|&id| (is_whole(&profile[id]), profile[id].traits().address));
        return vec![members];
    }
    let mut by_place: HashMap<_, Vec<_>> = HashMap::default();
    members.sort_by_key(|&id| (profile[id].traits().fileless_symbol.is_some(), profile[id].traits().address));
    for id in members {
        if let Some(place) = place(&profile[id]) {
            by_place.entry(place).or_default().push(id);
        }
    }
    by_place.into_values().collect()
}
