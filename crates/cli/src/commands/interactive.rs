//! `perfread report` on a terminal.

use anyhow::{Context, Result};
use perfread_load::Needs;
use perfread_output::data::Shape;
use perfread_profile::{Order, Query, Selection};
use perfread_tui::{Screen, Setup};

use super::interactive_listings::Listings;
use crate::Outcome;
use crate::flags::{self, Report, ReportSettings};
use crate::gather::Plan;
use crate::input::Input;
use crate::session::Session;

/// Sample times are kept to the millisecond, or to the power of ten that gives a recording about this many steps.
const TIME_STEPS: u64 = 1000;
const FINEST_TIME_STEP: u64 = 1_000_000;

/// The flags that the report spells from its own state, and those that only the table has.
const FROM_THE_STATE: &str = "tui stdio tree callers children no_children tid pid comms cpu time dsos symbols \
    symbol_filter focus ignore hide root ignore_callees event percentage percent_limit words";
const OF_THE_TABLE: &str = "sort fields call_graph no_call_graph inverted column_widths field_separator show_nr_samples show_total_period show_cpu_utilization";

pub fn run(
    session: &Session,
    first: Input,
    header: String,
    flags: &Report,
    settings: ReportSettings,
) -> Result<Outcome> {
    let ReportSettings { query, needs, shape, .. } = settings;
    let recording = first.recording().filter(|_| session.inputs.len() == 1);
    let span = recording.and_then(|recording| recording.header().features.span());
    let length = span.map_or(0, |(first, last)| last.saturating_sub(first));
    let step = 10_u64.pow((length / TIME_STEPS).max(FINEST_TIME_STEP).ilog10());
    let time = needs.time.map_or(step, |quantum| if quantum % step == 0 { step } else { 1 });
    let needs = Needs {
        depth: usize::MAX,
        inlines: true,
        threads: true,
        time: recording.map(|_| time).or(needs.time),
        ..needs
    };
    // Keys can bring back any thread.
    let loaded = Query { selection: query.selection.of_all_threads(), ..query.clone() };
    let listings = Listings::new(session, &first, flags.sources.search()?, loaded.clone(), needs);
    let plan = Plan { first: Some(first), ..Plan::new(listings.first_needs()) };
    let mut gathered = session.gather(loaded, plan)?;
    gathered.query.selection = Selection { times: gathered.query.selection.times, ..query.selection };
    let (profile, query, warnings) =
        (gathered.profile, gathered.query.clone(), gathered.warnings(session, false));
    let has_stacks = profile.events.iter().any(|event| event.has_stacks);
    let layout = flags.settings(query.clone(), has_stacks, true)?.layout;

    let times = profile.samples.iter().filter_map(|sample| sample.details.time.map(u64::from));
    let parse_times = |text: &str| {
        let span = span.or_else(|| times.clone().min().zip(times.clone().max()));
        let ranges = flags::time_ranges(text, span).map_err(|error| error.to_string())?;
        // Whole steps, so that the same range on a command line selects the same samples.
        let start = |time_of: u64| time_of - time_of % time;
        Ok(ranges
            .into_iter()
            .map(|range| start(*range.start())..=start(*range.end()).saturating_add(time - 1))
            .collect())
    };
    let is_in = |list: &str, id: &str| list.split(' ').any(|known| known == id);
    let paths =
        flags.paths().into_iter().map(|path| format!(" {}", perfread_tui::quoted(&path.to_string_lossy())));
    let setup = Setup {
        screen: match shape {
            Shape::Table => Screen::Table,
            Shape::Tree(tree) if tree.order == Order::Caller => Screen::TopDown,
            Shape::Tree(_) => Screen::BottomUp,
            Shape::Callers => Screen::Callers,
        },
        order: flags.graph_order(),
        command: "perfread report".to_owned()
            + &paths.collect::<String>()
            + &flags::as_given(|id| !is_in(FROM_THE_STATE, id) && !is_in(OF_THE_TABLE, id)),
        table_flags: flags::as_given(|id| is_in(OF_THE_TABLE, id)),
        header,
        warnings: warnings.clone(),
        parse_times: &parse_times,
        list: &|request| listings.text(profile, request),
        colour: layout.colour,
        query,
        layout,
    };
    perfread_tui::run(profile, setup).context("cannot use the terminal; --stdio prints text")?;
    Ok(session.finish(&warnings, gathered.outcome))
}
