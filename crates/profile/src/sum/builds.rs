//! Makes one module of the builds of a binary, and one function of those that are paired.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use perfread_demangle::{Name, Numbered};
use rayon::prelude::*;

use super::generated;
use super::pairing::{self, Class};
use crate::model::{Function, FunctionId, FunctionKind, Level, Line, Module, ModuleId, Profile};

/// Which binaries count as builds of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// None. Such a sum can be saved and added to later.
    None,
    /// Those of one name, apart from a library's version or Cargo's hash.
    ByName,
    /// Those, and the programs of two sides if each has just one that the other lacks.
    Programs,
}

/// Of the names that inputs give one build, the one with most folders tells it from most others.
pub(super) fn preference(module: &Module) -> (usize, &str, &str) {
    (module.name.matches('/').count(), &module.name, &module.path)
}

/// The name without the build id that tells builds at one path apart.
fn plain_name(module: &Module) -> &str {
    let tagged = module.build_id.as_ref().and_then(|id| module.name.strip_suffix(&format!(" [{id:.8}]")));
    tagged.unwrap_or(&module.name)
}

fn family_name(name: &str) -> String {
    let (stem, is_library) = match name.split_once(".so") {
        Some((stem, version)) if version.chars().all(|it| it == '.' || it.is_ascii_digit()) => (stem, true),
        _ => (name, false),
    };
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem = stem.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(stem, |(stem, _)| stem);
    format!("{stem}{}", if is_library { ".so" } else { "" })
}

/// The builds of each binary, by its name.
fn named_families(profile: &Profile) -> Vec<Vec<ModuleId>> {
    let mut best_at_path: HashMap<&str, &Module> = HashMap::default();
    for module in &profile.modules {
        let best = best_at_path.entry(&module.path).or_insert(module);
        *best = std::cmp::max_by_key(*best, module, |module| preference(module));
    }
    let mut by_name: BTreeMap<(bool, String, Level), Vec<ModuleId>> = BTreeMap::new();
    for (module, id) in profile.modules.iter().zip((0..).map(ModuleId)) {
        let name = family_name(plain_name(best_at_path[&*module.path]));
        by_name.entry((id != ModuleId::UNKNOWN, name, module.level)).or_default().push(id);
    }
    by_name.into_values().collect()
}

/// The positions of two families, if each side has just one program that the other lacks.
fn lone_programs(profile: &Profile, sides: &[u8], families: &[Vec<ModuleId>]) -> Option<[usize; 2]> {
    let only_program_of = |side: u8| {
        let is_alone = |&id: &ModuleId| {
            sides[id.index()] == 1 << side
                && profile[id].path.starts_with('/')
                && !profile[id].name.contains(".so")
        };
        let mut programs = (0..families.len()).filter(|&index| families[index].iter().all(is_alone));
        programs.next().filter(|_| programs.next().is_none())
    };
    Some([only_program_of(0)?, only_program_of(1)?])
}

/// The names of the programs that only [`Pairing::Programs`] pairs.
pub(super) fn lone_program_names(profile: &Profile, sides: &[u8]) -> Option<[String; 2]> {
    let families = named_families(profile);
    Some(lone_programs(profile, sides, &families)?.map(|family| profile[families[family][0]].name.clone()))
}

/// The builds of each binary. The last one gives the names and the line numbers.
fn families(profile: &Profile, sides: &[u8], pairing: Pairing) -> Vec<Vec<ModuleId>> {
    let mut families = named_families(profile);
    if let Some([old, new]) =
        lone_programs(profile, sides, &families).filter(|_| pairing == Pairing::Programs)
    {
        let builds = std::mem::take(&mut families[old]);
        families[new].extend(builds);
        families.remove(old);
    }
    for builds in &mut families {
        builds.sort_by_key(|&id| (sides[id.index()], &profile[id].build_id, &profile[id].path));
    }
    families
}

/// `sides` has a bit for each side that has a module.
pub(super) fn pair(profile: &mut Profile, sides: &[u8], pairing: Pairing) {
    let families = families(profile, sides, pairing);
    let mut members = vec![Vec::new(); profile.modules.len()];
    for (function, id) in profile.functions.iter().zip((0..).map(FunctionId)) {
        members[function.module.index()].extend((function.kind != FunctionKind::Marker).then_some(id));
    }
    let classes_of = |builds: &Vec<ModuleId>| {
        let classes = if profile[builds[0]].is_jit() { generated::classes } else { pairing::classes };
        classes(profile, &builds.iter().map(|build| &members[build.index()][..]).collect::<Vec<_>>())
    };
    let classes: Vec<_> =
        families.par_iter().filter(|builds| builds.len() > 1).flat_map_iter(classes_of).collect();
    merge_functions(profile, &classes);
    merge_modules(profile, &families);
}

pub(super) fn merge_functions(profile: &mut Profile, classes: &[Class]) {
    let ids = || (0..profile.functions.len() as u32).map(FunctionId);
    let mut heirs: Vec<_> = ids().collect();
    let mut moves: Vec<Option<(Line, Line)>> = vec![None; heirs.len()];
    let mut is_shared = vec![false; heirs.len()];
    for Class { members, is_ambiguous } in classes {
        let Some((&heir, others)) = members.split_last() else { continue };
        for &member in members {
            moves[member.index()] = profile[member].declaration.zip(profile[heir].declaration);
            is_shared[member.index()] = *is_ambiguous;
        }
        for &other in others {
            heirs[other.index()] = heir;
            let other = std::mem::take(&mut profile.functions[other.index()]);
            profile.functions[heir.index()].absorb(other);
        }
        if *is_ambiguous {
            mark_ambiguous(&mut profile.functions[heir.index()]);
        }
    }

    let mut numbers = vec![FunctionId::default(); heirs.len()];
    let kept = (0..heirs.len()).filter(|&index| heirs[index].index() == index);
    kept.zip(0..).for_each(|(index, number)| numbers[index] = FunctionId(number));
    let mut is_kept = heirs.iter().enumerate().map(|(index, heir)| heir.index() == index);
    profile.functions.retain(|_| is_kept.next() == Some(true));
    for frame in &mut profile.frames {
        // A line is known by its distance from the start of its function.
        if let Some((line, (from, to))) = frame.line.zip(moves[frame.function.index()])
            && line.file == from.file
        {
            let moved = line.number.saturating_add(to.number).saturating_sub(from.number);
            // Line 0 is code that belongs to no line. Functions that cannot be paired have no lines that can.
            let has_none = line.number == 0 || is_shared[frame.function.index()];
            frame.line = Some(Line { number: if has_none { 0 } else { moved }, ..to });
        }
        frame.function = numbers[heirs[frame.function.index()].index()];
    }
}

fn mark_ambiguous(function: &mut Function) {
    let plain = (Name::parse(&function.name).unstamped_label())
        .or_else(|| Some(Numbered::parse(function.plain_label())?.text))
        .unwrap_or_else(|| function.plain_label().into());
    function.replace_label(format!("{plain} [ambiguous]").into());
    function.other_names_mut().aliases.push(plain);
    function.declaration = None;
    function.traits = Some(crate::model::Traits { is_ambiguous: true, ..Default::default() }.into());
}

fn merge_modules(profile: &mut Profile, families: &[Vec<ModuleId>]) {
    let mut family_of = vec![ModuleId::UNKNOWN; profile.modules.len()];
    for (builds, family) in families.iter().zip(0..) {
        builds.iter().for_each(|build| family_of[build.index()] = ModuleId(family));
    }
    // Code without a name is never paired, and two builds can have some at one offset.
    let mut taken = HashSet::default();
    for function in &mut profile.functions {
        let (build, family) = (&profile.modules[function.module.index()], family_of[function.module.index()]);
        let shares_module = function.is_unresolved() && families[family.index()].len() > 1;
        if shares_module && !taken.insert((family, function.label.clone())) {
            let id = build.build_id.as_deref().unwrap_or("other");
            function.label = format!("{} [{id:.8}]", function.label).into();
        }
        function.module = family;
    }
    profile.sites.iter_mut().for_each(|site| site.module = family_of[site.module.index()]);
    let merged = |builds: &Vec<ModuleId>| {
        let last = &profile[builds[builds.len() - 1]];
        let build_id = last.build_id.clone().filter(|_| builds.len() == 1);
        Module { name: plain_name(last).into(), build_id, ..last.clone() }
    };
    profile.modules = families.iter().map(merged).collect();
}
