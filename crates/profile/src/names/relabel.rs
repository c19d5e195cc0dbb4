//! Labels for functions that come from several profiles, by the rules that hold within one.

use perfread_demangle::Name;
use rayon::prelude::*;

use super::identity::{FunctionSet, Known};
use super::sighting::{Naming, Origin, Place, Rank, Source};
use crate::model::{Function, FunctionKind, OtherNames, Profile};

/// Makes labels unique within each module. The result does not depend on the order of the functions.
pub(crate) fn relabel(profile: &mut Profile, naming: Naming) {
    let mut members = vec![Vec::new(); profile.modules.len()];
    for (index, function) in profile.functions.iter().enumerate() {
        members[function.module.index()].extend((function.kind == FunctionKind::Named).then_some(index));
    }
    let labels: Vec<_> =
        members.into_par_iter().flat_map_iter(|members| label(profile, members, naming)).collect();
    for (index, Function { label, other_names, .. }) in labels {
        let function = &mut profile.functions[index];
        let aliases = function.other_names.take().map_or_default(|old| old.aliases);
        function.label = label;
        function.other_names =
            OtherNames { aliases, ..other_names.map_or_default(|new| *new) }.unless_empty();
    }
}

fn label(profile: &Profile, mut members: Vec<usize>, naming: Naming) -> Vec<(usize, Function)> {
    let place = |function: &Function| {
        function.declaration.map(|line| Place { path: &profile[line.file].path, line: line.number })
    };
    members.sort_by_key(|&index| {
        let function = &profile.functions[index];
        (&function.name, place(function), function.traits().address, &function.label)
    });
    let mut set = FunctionSet::new(naming);
    for (site, &index) in (0..).zip(&members) {
        let function = &profile.functions[index];
        let (traits, name) = (function.traits(), Name::parse(&function.name));
        // With symbol granularity a label can name a host, which is known no more.
        let label = if naming.by_symbol { &function.label } else { function.plain_label() };
        let keeps_label = naming.raw || naming.by_symbol || traits.is_ambiguous;
        let is_anonymous = name.is_anonymous() && !keeps_label;
        if function.is_sml {
            set.join_sml_family(label);
        } else {
            let unstamped = name.unstamped_label().filter(|_| !keeps_label);
            set.join_family(unstamped.as_deref().unwrap_or(label).into(), is_anonymous);
        }
        set.known.push(Known {
            function: Function {
                label: label.into(),
                name: function.name.clone(),
                language: function.language,
                is_sml: function.is_sml,
                ..Function::default()
            },
            source: Source {
                linkage_name: None,
                name: traits.source_name.as_deref(),
                declaration: place(function),
                unit_path: traits.unit.as_deref(),
                entry: None,
            },
            origin: traits.address.map_or(Origin::Inlined { host: usize::MAX }, Origin::Generated),
            rank: Rank { site, inner_frames: 0 },
            is_anonymous,
            symbols: Default::default(),
        });
    }
    set.settle_labels();
    members.into_iter().zip(set.into_known().into_iter().map(|known| known.function)).collect()
}
