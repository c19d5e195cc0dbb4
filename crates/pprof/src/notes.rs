//! What pprof has no field for, as JSON in a comment. Users keep these files: add fields, and change none.
//!
//! Notes refer to things by name, so they survive tools that merge profiles and renumber their tables.

use std::collections::BTreeMap;

use perfread_profile::{Function, FunctionKind, Level, Namesake, OtherNames, Sibling, Traits};
use serde::{Deserialize, Serialize};

use crate::Error;

/// pprof does not show a comment that starts with `#`.
const PREFIX: &str = "#perfread ";
const VERSION: u32 = 1;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub version: u32,
    /// Whether it adds up several runs, whose builds are yet to be paired.
    pub is_sum: bool,
    pub by_symbol: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub is_foreign: bool,
    /// Samples, chunks and records.
    pub lost: [u64; 3],
    pub events: Vec<EventNote>,
    pub modules: Vec<ModuleNote>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventNote {
    pub name: String,
    pub has_stacks: bool,
    /// Its name and its first event.
    pub group: Option<(String, usize)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ModuleNote {
    pub path: String,
    pub build_id: Option<String>,
    pub name: String,
    /// A position in [`LEVELS`].
    pub level: usize,
    /// By label, for the functions that have anything to note.
    pub functions: BTreeMap<String, FunctionNote>,
}

pub const LEVELS: [Level; 5] =
    [Level::User, Level::Kernel, Level::Hypervisor, Level::GuestKernel, Level::GuestUser];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionNote {
    #[serde(skip_serializing_if = "is_default")]
    plain_label: String,
    #[serde(skip_serializing_if = "is_default")]
    aliases: Vec<String>,
    /// Only where some of its lines are in another file.
    #[serde(skip_serializing_if = "is_default")]
    pub declaration: Option<(String, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    source_name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    address: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    fileless_symbol: Option<String>,
    /// Position, count and size.
    #[serde(skip_serializing_if = "is_default")]
    namesake: Option<[u32; 3]>,
    /// Position, count, size and numbering.
    #[serde(skip_serializing_if = "is_default")]
    sibling: Option<[u32; 4]>,
    #[serde(skip_serializing_if = "is_default")]
    is_sml: bool,
}

impl FunctionNote {
    pub fn of(function: &Function) -> Self {
        let Traits { source_name, unit, address, fileless_symbol, namesake, sibling, .. } =
            function.traits().clone();
        Self {
            plain_label: function.label_before_additions().unwrap_or_default().into(),
            aliases: function.aliases().into(),
            declaration: None,
            source_name,
            unit: unit.filter(|_| {
                namesake.is_some()
                    || function.declaration.is_none()
                    || function.label_before_additions().is_some()
            }),
            address,
            fileless_symbol,
            namesake: namesake.map(|it| [it.position, it.count, it.size]),
            sibling: sibling.map(|it| [it.position, it.count, it.size, it.numbering]),
            is_sml: function.is_sml,
        }
    }

    /// The function with this label and linkage name. Only code without a name lacks the latter.
    pub fn into_function(self, label: &str, name: &str) -> Function {
        let Self {
            plain_label,
            aliases,
            source_name,
            unit,
            address,
            fileless_symbol,
            namesake,
            sibling,
            is_sml,
            ..
        } = self;
        let sibling =
            sibling.map(|[position, count, size, numbering]| Sibling { position, count, size, numbering });
        let namesake = namesake.map(|[position, count, size]| Namesake { position, count, size });
        Function {
            kind: match name {
                "" if label.contains("+0x") => FunctionKind::Range,
                "" => FunctionKind::Address,
                _ => FunctionKind::Named,
            },
            label: label.into(),
            name: name.into(),
            is_sml,
            other_names: OtherNames { plain_label: plain_label.into(), aliases, ..OtherNames::default() }
                .unless_empty(),
            traits: Some(Box::new(Traits {
                source_name,
                unit,
                address,
                fileless_symbol,
                namesake,
                sibling,
                is_ambiguous: false,
            })),
            ..Function::default()
        }
    }
}

impl Notes {
    pub fn into_comment(self) -> String {
        let json = serde_json::to_string(&Self { version: VERSION, ..self });
        format!("{PREFIX}{}", json.expect("all keys are text"))
    }

    /// The notes among `comments`. A file that another tool merged has those of each part.
    pub fn find<'a>(comments: impl Iterator<Item = &'a str>) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |_| Error::Damaged("perfread's comment is malformed");
        let mut all: Option<Self> = None;
        for json in comments.filter_map(|comment| comment.strip_prefix(PREFIX)) {
            let notes: Self = match (serde_json::from_str::<Versioned>(json).map_err(damaged)?.version, json)
            {
                (..=VERSION, json) => serde_json::from_str(json).map_err(damaged)?,
                (newer, _) => return Err(Error::Newer(newer)),
            };
            let Some(all) = &mut all else {
                all = Some(notes);
                continue;
            };
            all.is_sum = true;
            all.modules.extend(notes.modules);
            all.lost.iter_mut().zip(notes.lost).for_each(|(sum, lost)| *sum = sum.saturating_add(lost));
        }
        Ok(all)
    }
}
