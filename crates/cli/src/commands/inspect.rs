//! What a recording says about itself: `--header`, `--stats`, `--tasks` and `--mmaps`.

use std::collections::HashMap;

use anyhow::Result;
use perfread_binaries::BuildId;
use perfread_load::{Inventory, TaskSummary, damage_warnings};
use perfread_output::text::{printable, push, seconds};
use perfread_recording::{Event, Recording, record_type_name};

use crate::Outcome;
use crate::flags::HeaderFlags;
use crate::session::Session;

const MAP_SHARED: u32 = 1;

fn describe_event(event: &Event) -> String {
    let ids: Vec<_> = event.ids.iter().map(u64::to_string).collect();
    let fields: Vec<_> = event.fields.iter_names().map(|(name, _)| name).collect();
    let mut text = format!(
        "name = {}, , id = {{ {} }}, type = {}, config = {:#x}, {{ sample_period, sample_freq }} = {}, sample_type = {}",
        event.name,
        ids.join(", "),
        event.kind,
        event.config,
        event.period_or_frequency,
        fields.join("|"),
    );
    if event.uses_frequency() {
        text += ", freq = 1";
    }
    if event.user_stack_size > 0 {
        push(&mut text, format_args!(", sample_stack_user = {}", event.user_stack_size));
    }
    text
}

pub fn header(recording: &Recording, flags: &HeaderFlags) -> String {
    let header = recording.header();
    let features = &header.features;
    let mut text = String::from("# ========\n");
    let mut line = |name: &str, value: Option<String>| {
        value.inspect(|value| push(&mut text, format_args!("# {name} {}\n", printable(value))));
    };
    let written = jiff::ZonedDateTime::try_from(recording.written()).ok();
    line("captured on    :", written.map(|time| time.strftime("%a %b %e %H:%M:%S %Y").to_string()));
    line("header version :", Some("1".into()));
    line("data offset    :", header.data.as_ref().map(|data| data.start.to_string()));
    line("data size      :", header.data.as_ref().map(|data| (data.end - data.start).to_string()));
    line("feat offset    :", header.data.as_ref().map(|data| data.end.to_string()));
    line("hostname :", features.hostname.clone());
    line("os release :", features.os_release.clone());
    line("perf version :", features.perf_version.clone());
    line("arch :", features.architecture.clone());
    line("nrcpus online :", features.cpus.map(|(_, online)| online.to_string()));
    line("nrcpus avail :", features.cpus.map(|(available, _)| available.to_string()));
    line("cpudesc :", features.cpu_description.clone());
    line("cpuid :", features.cpu_id.clone());
    line("total memory :", features.memory_kb.map(|size| format!("{size} kB")));
    line("cmdline :", Some(features.command_line.join(" ")).filter(|command| !command.is_empty()));
    header.events.iter().for_each(|event| line("event :", Some(describe_event(event))));
    let pmus: Vec<_> = features.pmus.iter().map(|(name, kind)| format!("{name} = {kind}")).collect();
    line("pmu mappings:", (!pmus.is_empty()).then(|| pmus.join(", ")));
    for group in &features.groups {
        let members: Vec<_> =
            header.events.iter().skip(group.leader).take(group.members).map(|event| &*event.name).collect();
        line("group:", Some(format!("{}{{{}}}", group.name.replace("{anon_group}", ""), members.join(","))));
    }
    let times = features.sample_times;
    line("time of first sample :", times.map(|(first, _)| seconds(first, false)));
    line("time of last sample :", times.map(|(_, last)| seconds(last, false)));
    line(
        "sample duration :",
        times.map(|(first, last)| format!("{:10.3} ms", last.saturating_sub(first) as f64 / 1e6)),
    );
    for entry in features.build_ids.iter().filter(|_| flags.show_info) {
        line("build id :", Some(format!("{} {}", BuildId(entry.id.clone()), entry.path)));
    }
    text + "# ========\n#\n"
}

pub fn only_header(session: &Session, recording: &Recording, flags: &HeaderFlags) -> Result<Outcome> {
    session.destination.write(|out| Ok(out.write_all(header(recording, flags).as_bytes())?))?;
    let statistics = recording.statistics();
    Ok(session.finish(&damage_warnings(&statistics, &session.name()), Outcome::of(&statistics)))
}

pub fn statistics(inventory: &Inventory) -> String {
    let records = &inventory.statistics.records;
    let total: u64 = records.values().sum();
    let mut text = format!("\nAggregated stats:\n{:>20} events: {total:10}\n", "TOTAL");
    for (&kind, &count) in records {
        let name = record_type_name(kind).map_or_else(|| format!("UNKNOWN {kind}"), String::from);
        push(
            &mut text,
            format_args!("{name:>20} events: {count:10}  ({:4.1}%)\n", 100.0 * count as f64 / total as f64),
        );
    }
    for (event, count) in
        inventory.header.events.iter().zip(&inventory.samples).filter(|(_, count)| **count > 0)
    {
        push(
            &mut text,
            format_args!("{} stats:\n{:>20} events: {count:10}\n", printable(&event.name), "SAMPLE"),
        );
    }
    text
}

/// The threads as a tree of who started whom.
pub fn tasks(inventory: &Inventory, with_mappings: bool) -> String {
    let tasks = &inventory.tasks;
    let is_known = |tid: i32| tasks.binary_search_by_key(&tid, |task| task.tid).is_ok();
    let mut children: HashMap<Option<i32>, Vec<&TaskSummary>> = HashMap::new();
    for task in tasks.iter().rev() {
        children
            .entry(task.parent_tid.filter(|&parent| parent != task.tid && is_known(parent)))
            .or_default()
            .push(task);
    }
    let mut text = String::from("#      pid      tid     ppid  comm\n");
    let mut pending: Vec<(&TaskSummary, usize)> = Vec::new();
    // Reused ids can make a cycle, which no root leads to.
    for start in [None].into_iter().chain(tasks.iter().map(|task| Some(task.tid))) {
        pending.extend(
            children.remove(&start).into_iter().flatten().map(|task| (task, usize::from(task.tid != 0))),
        );
        while let Some((task, depth)) = pending.pop() {
            let (pid, tid, parent, indent) =
                (task.pid, task.tid, task.parent_tid.unwrap_or(-1), depth.min(256));
            push(
                &mut text,
                format_args!("  {pid:8} {tid:8} {parent:8} |{:indent$}{}\n", "", printable(&task.comm)),
            );
            for mapping in task.mappings.iter().filter(|_| with_mappings) {
                let allowed = |bit: u32, letter| if mapping.protection & bit != 0 { letter } else { '-' };
                let sharing = if mapping.flags & MAP_SHARED != 0 { 's' } else { 'p' };
                let access = String::from_iter([allowed(1, 'r'), allowed(2, 'w'), allowed(4, 'x'), sharing]);
                let file = mapping.build_id.clone().unwrap_or_else(|| mapping.inode.to_string());
                let (range, offset, path) = (&mapping.addresses, mapping.offset, printable(&mapping.path));
                push(&mut text, format_args!("{:1$}", "", 32 + indent));
                push(
                    &mut text,
                    format_args!("{:x}-{:x} {access} {offset:08x} {file} {path}\n", range.start, range.end),
                );
            }
            pending.extend(children.remove(&Some(tid)).into_iter().flatten().map(|child| (child, depth + 1)));
        }
    }
    text
}
