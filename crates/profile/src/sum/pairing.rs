//! Decides which functions of different builds are one, and which cannot be told apart.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use perfread_demangle::{Language, Name, Numbered};
use rayon::prelude::*;

use super::closures::{Closure, PairBy, pair_by};
use crate::model::{Function, FunctionId, Profile};

/// Functions that share a row. The last one is from the latest build.
#[derive(Default)]
pub(super) struct Class {
    pub members: Vec<FunctionId>,
    pub is_ambiguous: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Different,
    Unsure,
    /// The same function, unless another has a higher score.
    Same(usize),
}

const CERTAIN: Likeness = Likeness::Same(usize::MAX);

type MatchKey<'p> = (Cow<'p, str>, Option<&'p str>);

/// A function with its match key's other functions in the same build.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    id: FunctionId,
    function: &'a Function,
    /// The source file that has it, or failing that the compiled one.
    path: Option<&'a str>,
    rivals: &'a [FunctionId],
    /// The source files and the compiled files of all the functions of its build.
    known_paths: &'a HashSet<&'a str>,
}

fn path_of<'p>(profile: &'p Profile, function: &'p Function) -> Option<&'p str> {
    function.declaration.map(|line| &*profile[line.file].path).or(function.traits().unit.as_deref())
}

fn match_key<'p>(profile: &'p Profile, function: &'p Function) -> Option<MatchKey<'p>> {
    if function.is_unresolved() {
        // An offset means nothing in another build. Without build ids, nothing says that it is another.
        return profile[function.module]
            .build_id
            .is_none()
            .then_some((Cow::Borrowed(""), Some(&function.label)));
    }
    let folded = function.is_folded().then(|| function.plain_label());
    Some((Name::parse(&function.name).match_key(), folded.or(function.traits().source_name.as_deref())))
}

/// The functions that each build has with one match key.
type Group = Vec<(usize, Vec<FunctionId>)>;

fn join(group: &mut Group, build: usize, id: FunctionId) {
    match group.last_mut().filter(|(last, _)| *last == build) {
        Some((_, rivals)) => rivals.push(id),
        None => group.push((build, vec![id])),
    }
}

/// The match key without the numbers of closures, and those numbers, if it has any.
fn unnumbered(function: &Function, (name, detail): &MatchKey) -> Option<([String; 2], Vec<u32>)> {
    let parsed = match function.language {
        // This key is still mangled.
        Some(Language::Cpp) => Name::parse(name).numbered(),
        _ => Numbered::parse(name),
    };
    let parts = [(parsed, &**name), (detail.and_then(Numbered::parse), detail.unwrap_or_default())];
    let numbers: Vec<_> = parts.iter().flat_map(|(it, _)| it).flat_map(|it| &it.numbers).copied().collect();
    (!numbers.is_empty() && !function.is_unresolved())
        .then(|| (parts.map(|(parsed, whole)| parsed.map_or_else(|| whole.into(), |it| it.text)), numbers))
}

/// The groups within which functions can pair, and the classes of closures that cannot be told apart.
fn groups(profile: &Profile, builds: &[&[FunctionId]]) -> (Vec<Group>, Vec<Class>) {
    let mut groups: HashMap<MatchKey, Group> = HashMap::default();
    let mut families: HashMap<[String; 2], (Vec<Closure>, Vec<MatchKey>)> = HashMap::default();
    for (build, functions) in builds.iter().enumerate() {
        let keyed = |&id: &FunctionId| {
            let key = match_key(profile, &profile[id])?;
            Some((unnumbered(&profile[id], &key), key, id))
        };
        for (closure, key, id) in functions.par_iter().filter_map(keyed).collect::<Vec<_>>() {
            if let Some((family, numbers)) = closure {
                let (closures, keys) = families.entry(family).or_default();
                closures.push(Closure { build, id, numbers, sibling: profile[id].traits().sibling });
                keys.push(key);
            } else {
                join(groups.entry(key).or_default(), build, id);
            }
        }
    }
    let is_edited = groups.values().any(|group| {
        let only = group.iter().filter(|(_, rivals)| rivals.len() == 1);
        let mut lines = only.filter_map(|(_, rivals)| profile[rivals[0]].declaration);
        lines.next().is_some_and(|first| lines.any(|line| line.number != first.number))
    });
    let (mut renumbered, mut ambiguous) = (Vec::new(), Vec::new());
    for (mut closures, keys) in families.into_values() {
        if closures.iter().all(|it| it.build == closures[0].build) {
            continue;
        }
        match pair_by(&closures, is_edited) {
            PairBy::Number => {
                for (closure, key) in closures.iter().zip(keys) {
                    join(groups.entry(key).or_default(), closure.build, closure.id);
                }
            }
            PairBy::Position => {
                let mut by_position: HashMap<_, Group> = HashMap::default();
                for Closure { build, id, sibling, .. } in closures {
                    join(by_position.entry(sibling.map(|it| it.position)).or_default(), build, id);
                }
                renumbered.extend(by_position.into_values());
            }
            PairBy::Nothing => {
                closures
                    .sort_by_key(|it| (it.build, &profile[it.id].name, path_of(profile, &profile[it.id])));
                ambiguous
                    .push(Class { members: closures.iter().map(|it| it.id).collect(), is_ambiguous: true });
            }
        }
    }
    (groups.into_values().chain(renumbered).collect(), ambiguous)
}

/// Pairs the functions of a binary's builds, which are given from the oldest to the latest.
pub(super) fn classes<'p>(profile: &'p Profile, builds: &[&[FunctionId]]) -> Vec<Class> {
    let (groups, mut classes) = groups(profile, builds);
    let paths = |functions: &&[FunctionId]| {
        let both = |function: &'p Function| [path_of(profile, function), function.traits().unit.as_deref()];
        functions.iter().flat_map(|&id| both(&profile[id])).flatten().collect()
    };
    let known_paths: Vec<HashSet<_>> = builds.iter().map(paths).collect();
    for mut group in groups.into_iter().filter(|group| group.len() > 1) {
        for (_, rivals) in &mut group {
            rivals.sort_by_key(|&id| {
                (&profile[id].name, path_of(profile, &profile[id]), profile[id].traits().address)
            });
        }
        let mut open = Vec::new();
        for (build, rivals) in &group {
            let candidate = |&id: &FunctionId| {
                let function = &profile[id];
                Candidate {
                    id,
                    function,
                    path: path_of(profile, function),
                    rivals,
                    known_paths: &known_paths[*build],
                }
            };
            extend(profile, &mut open, rivals.iter().map(candidate).collect());
        }
        classes.extend(open.into_iter().map(|(_, class)| class).filter(|class| class.members.len() > 1));
    }
    classes
}

/// Puts one build's candidates into the classes so far, each of which is known by its latest member.
fn extend<'a>(profile: &Profile, open: &mut Vec<(Candidate<'a>, Class)>, new: Vec<Candidate<'a>>) {
    // For each class and each candidate: the best likeness, and who has it if only one does.
    let mut best = [open.len(), new.len()].map(|count| vec![(Likeness::Different, None); count]);
    for (old_index, (old, _)) in open.iter().enumerate() {
        for (new_index, new) in new.iter().enumerate() {
            let found = likeness(profile, old, new);
            for (side, index, other) in [(0, old_index, new_index), (1, new_index, old_index)] {
                let best = &mut best[side][index];
                if found >= best.0 {
                    *best = (found, (found > best.0).then_some(other));
                }
            }
        }
    }
    let is_paired = |side: usize, index: usize| match best[side][index] {
        (Likeness::Same(_), Some(other)) => best[1 - side][other].1 == Some(index),
        _ => false,
    };
    let mut is_free: Vec<_> = (0..open.len()).map(|index| !is_paired(0, index)).collect();
    let earlier: Vec<_> = open.iter().map(|(old, _)| *old).collect();
    // Where each earlier class went when it was merged into another.
    let mut homes: Vec<_> = (0..open.len()).collect();
    for (index, new) in new.into_iter().enumerate() {
        let partner = best[1][index].1.filter(|_| is_paired(1, index));
        let is_possible =
            |old: &usize| is_free[*old] && likeness(profile, &earlier[*old], &new) > Likeness::Different;
        let possible: Vec<_> =
            (0..earlier.len()).filter(|old| partner.is_none() && is_possible(old)).collect();
        let home = partner.or(possible.first().map(|&old| homes[old])).unwrap_or(open.len());
        if home == open.len() {
            open.push((new, Class::default()));
        }
        let merged: HashSet<_> =
            possible.iter().map(|&old| homes[old]).filter(|&other| other != home).collect();
        for &other in &merged {
            let members = std::mem::take(&mut open[other].1.members);
            open[home].1.members.extend(members);
        }
        homes.iter_mut().filter(|other| merged.contains(other)).for_each(|other| *other = home);
        let (latest, class) = &mut open[home];
        *latest = new;
        class.members.push(new.id);
        class.is_ambiguous |= !possible.is_empty();
        partner.into_iter().for_each(|old| is_free[old] = false);
    }
    open.retain(|(_, class)| !class.members.is_empty());
}

impl Candidate<'_> {
    /// Whether its build has no other function with its match key. An inlined C function is in no table.
    fn is_alone(&self) -> bool {
        let traits = self.function.traits();
        let is_inlined_c =
            self.function.traits.is_some() && traits.address.is_none() && self.function.language.is_none();
        self.rivals.len() == 1 && traits.namesake.is_none() && !is_inlined_c
    }

    fn is_in_header(&self) -> bool {
        self.function.traits().unit.as_deref().is_some_and(|unit| Some(unit) != self.path)
    }

    fn has_rival_of_size(&self, profile: &Profile, size: u32) -> bool {
        self.rivals.iter().any(|&id| profile[id].traits().namesake.is_some_and(|it| it.size == size))
    }
}

/// Whether two paths, whose last `shared` parts are equal, are one file of a tree that moved.
/// The nearest other file that both builds have tells where the tree went, if there is one.
fn is_moved<'a>(old: &Candidate<'a>, new: &Candidate<'a>, shared: usize) -> Option<bool> {
    let roots = |it: &Candidate<'a>| {
        let path = it.path.unwrap_or_default();
        path.rmatch_indices('/')
            .skip(shared - 1)
            .map(move |(end, _)| &path[..=end])
            .filter(|root| *root != "/")
    };
    let has_witness = |(from, to): (&str, &str)| {
        let others = old.known_paths.iter().filter(|&&path| Some(path) != old.path);
        others
            .filter_map(|path| path.strip_prefix(from))
            .any(|rest| new.known_paths.contains(&*[to, rest].concat()))
    };
    // Files that stayed in place may belong to a library, beside two copies of the tree.
    roots(old)
        .zip(roots(new))
        .take_while(|(from, to)| from != to)
        .position(has_witness)
        .map(|level| level == 0)
}

fn likeness<'a>(profile: &Profile, old: &Candidate<'a>, new: &Candidate<'a>) -> Likeness {
    let (language, has_same_name) = (old.function.language, old.function.name == new.function.name);
    if (old.is_alone() && new.is_alone()) || (has_same_name && language == Some(Language::Rust)) {
        return CERTAIN;
    }
    // Rust's functions are laid out in an order that hashes decide.
    let ranks = old.function.traits().namesake.zip(new.function.traits().namesake);
    let ranks = ranks.filter(|(old, new)| old.count == new.count && language != Some(Language::Rust));
    let has_other_rank = ranks.is_some_and(|(old, new)| old.position != new.position);
    // Each unit has a copy of a header's function, and any of them can be the one that was met.
    let may_be_copies =
        old.is_in_header() && new.is_in_header() && ranks.is_some_and(|(old, new)| old.size == new.size);
    // Without DWARF a path is a bare name, which two files can have. Ranks follow those names.
    let paths =
        old.path.zip(new.path).filter(|(old, new)| !(has_other_rank && old == new && !old.contains('/')));
    let mut shared_folders = 0;
    if let Some((old_path, new_path)) = paths {
        shared_folders = old_path.rsplit('/').zip(new_path.rsplit('/')).take_while(|(a, b)| a == b).count();
        let are_both_there = old.known_paths.contains(new_path) || new.known_paths.contains(old_path);
        let is_other_file = || {
            let by_tree = (shared_folders > 0).then(|| is_moved(old, new, shared_folders)).flatten();
            // The order of the link can change too, so it counts only where paths leave a doubt.
            by_tree.map_or(has_other_rank && !may_be_copies, |is_moved| !is_moved)
        };
        if old_path != new_path && (are_both_there || is_other_file()) {
            return Likeness::Different;
        } else if shared_folders == 0 {
            let is_renamed = |it: &Candidate| it.rivals.len() == 1 && it.function.traits().namesake.is_none();
            return if is_renamed(old) && is_renamed(new) { Likeness::Unsure } else { Likeness::Different };
        }
    }
    let lines = old.function.declaration.zip(new.function.declaration);
    let is_unmoved = has_same_name && lines.is_some_and(|(old, new)| old.number == new.number);
    match (language, ranks) {
        // A file has one C function of a name. Without DWARF, two files can have one name.
        (None | Some(Language::Cpp), _) if shared_folders > 0 => {
            Likeness::Same(4 * shared_folders + 2 * usize::from(!has_other_rank) + usize::from(is_unmoved))
        }
        (_, Some((old_rank, new_rank))) => {
            let is_resized = old_rank.size != new_rank.size;
            let may_be_swapped = || {
                old.has_rival_of_size(profile, new_rank.size) || new.has_rival_of_size(profile, old_rank.size)
            };
            match has_other_rank {
                false if !(is_resized && may_be_swapped()) => Likeness::Same(0),
                true if is_resized => Likeness::Different,
                true if old.rivals.len() == 1 && new.rivals.len() == 1 => Likeness::Different,
                _ => Likeness::Unsure,
            }
        }
        _ if is_unmoved => Likeness::Same(0),
        _ => Likeness::Unsure,
    }
}
