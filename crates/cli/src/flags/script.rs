//! The flags of `script`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use perfread_output::script::{Field, ScriptLayout};
use perfread_recording::Event;

use super::shared::ONE_RECORDING;
use super::{HeaderFlags, Shared, usage};

const EXAMPLES: &str = "Examples:
  perfread script | stackcollapse-perf.pl
  perfread script -F +pid,-dso --tid 4711";

/// What `-F TYPE:FIELDS` calls the types of events, by the kernel's number.
const EVENT_TYPES: [&str; 6] = ["hw", "sw", "trace", "cache", "raw", "break"];

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("input", |flag| flag.help(ONE_RECORDING)))]
pub struct Script {
    /// A recording
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// comm, pid, tid, cpu, time, period, event, addr, ip, sym, symoff, dso, dsoff, srcline, brstack, brstacksym;
    /// +NAME adds one and -NAME removes one
    #[arg(short = 'F', long, value_name = "FIELDS", allow_hyphen_values = true)]
    fields: Vec<String>,
    /// Print only the sampled address
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Print times in nanoseconds
    #[arg(long)]
    ns: bool,
    /// Print whole paths of source files
    #[arg(long)]
    full_source_path: bool,
    #[command(flatten)]
    pub header: HeaderFlags,
    #[command(flatten)]
    pub shared: Shared,
}

/// The fields of one `-F`, unless it is for a type of event that the recording lacks.
fn applicable<'a>(list: &'a str, events: &[Event]) -> Result<Option<&'a str>> {
    let Some((name, fields)) = list.split_once(':') else { return Ok(Some(list)) };
    ensure!(
        EVENT_TYPES.contains(&name) || name == "synth",
        usage(format!("`{name}` in -F is no type of event; there are {}", EVENT_TYPES.join(", ")))
    );
    let sampled = || events.iter().filter(|event| !event.name.starts_with("dummy"));
    let count = sampled().filter(|event| EVENT_TYPES.get(event.kind as usize) == Some(&name)).count();
    ensure!(
        count == 0 || count == sampled().count(),
        usage(format!(
            "perfread prints the same fields for all events; leave out `{name}:`, and choose with --event"
        ))
    );
    Ok((count > 0).then_some(fields))
}

impl Script {
    /// `usual` has the fields that are printed without `-F`.
    pub fn layout(&self, usual: Vec<Field>, events: &[Event]) -> Result<ScriptLayout> {
        let mut fields = usual;
        for list in &self.fields {
            let Some(list) = applicable(list, events)? else { continue };
            let items: Vec<_> = list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
            let changes = items.iter().filter(|item| item.starts_with(['+', '-'])).count();
            ensure!(
                changes == 0 || changes == items.len(),
                usage("-F takes either a whole list, or only +NAME and -NAME")
            );
            fields.retain(|_| changes > 0);
            for item in items {
                let name = item.trim_start_matches(['+', '-']);
                let (field, _) =
                    Field::ALL.into_iter().find(|(_, known)| *known == name).ok_or_else(|| {
                        usage(format!(
                            "perfread does not support the field `{name}`; it has {}",
                            Field::ALL.map(|(_, name)| name).join(", ")
                        ))
                    })?;
                fields.retain(|&known| known != field);
                fields.extend((!item.starts_with('-')).then_some(field));
            }
        }
        Ok(ScriptLayout {
            fields,
            nanoseconds: self.ns,
            hides_stacks: self.hide_call_graph,
            full_paths: self.full_source_path,
            shows_innermost: None,
        })
    }
}
