//! Which event of an old profile is compared with which of a new one.

use anyhow::{Result, ensure};
use perfread_profile::{CallTree, View};

use crate::input;
use crate::session::Session;

/// Pairs like events, and then those that differ only in their privilege levels. Also gives the rest.
pub fn pair_events<'v>(
    view: &'v View,
    is_old: &[bool],
) -> (Vec<(&'v CallTree, &'v CallTree)>, Vec<&'v CallTree>) {
    let (mut old, mut new): (Vec<_>, Vec<_>) = view.trees.iter().partition(|tree| is_old[tree.event]);
    let mut pairs = Vec::new();
    for is_strict in [true, false] {
        let kind = |tree| {
            let (counted, levels) = view.event(tree).kind();
            (counted, is_strict.then_some(levels))
        };
        old.retain(|&old| {
            let partner = new.iter().position(|&new| kind(new) == kind(old));
            pairs.extend(partner.map(|partner| (old, new.remove(partner))));
            partner.is_none()
        });
    }
    pairs.sort_by_key(|(old, _)| old.event);
    (pairs, [old, new].concat())
}

/// At least one pair, with a warning for each event that has no partner. The session's first input is the old one.
pub fn comparable<'v>(
    view: &'v View,
    is_old: &[bool],
    session: &Session,
    warnings: &mut Vec<String>,
) -> Result<Vec<(&'v CallTree, &'v CallTree)>> {
    let (pairs, unpaired) = pair_events(view, is_old);
    let lone = unpaired.iter().map(|tree| {
        let name = match (is_old[tree.event], &session.inputs[1..]) {
            (true, _) => session.name(),
            (false, [new]) => input::name(new),
            (false, _) => "the new side".into(),
        };
        format!("only {name} has samples of {}", view.event(tree).name)
    });
    let lone: Vec<_> = lone.collect();
    ensure!(
        !pairs.is_empty(),
        "there is nothing to compare: {}; record both with the same -e, and check the filters",
        if lone.is_empty() { "neither profile has samples".into() } else { lone.join(", and ") }
    );
    warnings.extend(lone.into_iter().map(|lone| format!("{lone}, so that event is left out")));
    for [old, new] in pairs.iter().map(|&(old, new)| [old, new].map(|tree| view.event(tree))) {
        warnings.extend((old.kind() != new.kind()).then(|| {
            format!(
                "{} is compared with {}, which counts other code; record both with the same -e",
                old.name, new.name
            )
        }));
    }
    Ok(pairs)
}
