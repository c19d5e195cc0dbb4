//! The lists of `--sort` and `--fields`.

use anyhow::{Result, ensure};
use perfread_output::report::Column;
use perfread_profile::Key;

use super::usage;

/// The columns of a list, and whether it starts with `+` to add to the usual ones.
pub(super) fn columns(flag: &str, list: &str) -> Result<(Vec<Column>, bool)> {
    let names = list.split([',', ' ', '+']).filter(|name| !name.is_empty());
    let column = |name: &str| {
        Column::named(&name.to_ascii_lowercase()).ok_or_else(|| {
            let known: Vec<_> =
                Key::all().map(Key::name).chain(Column::MEASURES.map(|(_, name)| name)).collect();
            usage(format!("perfread does not support the {flag} key `{name}`; it has {}", known.join(", ")))
        })
    };
    let columns: Vec<_> = names.map(column).collect::<Result<_, _>>()?;
    ensure!(!columns.is_empty(), usage(format!("{flag} needs at least one key")));
    Ok((columns, list.starts_with('+')))
}

pub(super) fn without_repeats<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        kept.extend((!kept.contains(&item)).then_some(item));
        kept
    })
}
