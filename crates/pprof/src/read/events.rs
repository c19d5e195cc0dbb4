//! Which values of a sample are the count and the period of which event.

use perfread_profile::{Event, Weight};

use super::Texts;
use crate::Error;
use crate::messages::{COUNT_SUFFIX, Tables};
use crate::notes::Notes;

const MOST_SAMPLE_TYPES: usize = 4096;

pub(super) struct Column {
    period: usize,
    /// Without one, each entry of the file counts as a sample.
    count: Option<usize>,
    /// What makes nanoseconds of a time.
    scale: u64,
}

impl Column {
    /// The weight that a sample has in this event, if any.
    pub fn weight(&self, values: &[i64]) -> Result<Option<Weight>, Error> {
        let value = |index: usize| u64::try_from(values[index]).map_err(|_| Error::Negative);
        let period = value(self.period)?.saturating_mul(self.scale);
        let samples = self.count.map_or(Ok(0), value)?.max(u64::from(period > 0));
        Ok((samples > 0).then_some(Weight { period, samples }))
    }
}

fn nanoseconds_in(unit: &str) -> Option<u64> {
    Some(match unit.to_ascii_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => 1,
        "microseconds" | "microsecond" | "us" => 1_000,
        "milliseconds" | "millisecond" | "ms" => 1_000_000,
        "seconds" | "second" | "s" => 1_000_000_000,
        _ => return None,
    })
}

/// Appends the events, the default one first, and gives their columns.
pub(super) fn read(
    tables: &Tables,
    texts: &Texts,
    notes: Option<&Notes>,
    events: &mut Vec<Event>,
) -> Result<Vec<Column>, Error> {
    if tables.sample_types.len() > MOST_SAMPLE_TYPES {
        return Err(Error::TooLarge("4,096 sample types"));
    }
    let types = tables.sample_types.iter().map(|it| Ok((texts.get(it.name)?, texts.get(it.unit)?)));
    let types: Vec<_> = types.collect::<Result<_, Error>>()?;
    let counts_next = |index: usize| {
        let next = types.get(index + 1).map(|(name, _)| *name);
        next.is_some() && types[index].0.strip_suffix(COUNT_SUFFIX) == next
    };
    let shared_count = (types.len() > 1 && types[0].0 == "samples").then_some(0);
    let mut periods: Vec<_> =
        (0..types.len()).filter(|&at| !counts_next(at) && Some(at) != shared_count).collect();
    // Without a stated default, pprof shows the last type.
    let stated = tables.sample_types.iter().position(|it| it.name == tables.default_sample_type);
    let default = stated.or(periods.last().copied());
    periods.sort_by_key(|&period| Some(period) != default);

    let column = |(position, period): (usize, usize)| {
        let (name, unit) = types[period];
        let (scale, own_count) =
            (nanoseconds_in(unit), period.checked_sub(1).filter(|&count| counts_next(count)));
        let note = notes.and_then(|notes| notes.events.get(position)).filter(|note| note.name == name);
        events.push(Event {
            name: name.into(),
            counts_time: scale.is_some(),
            unit: (scale.is_none() && !matches!(unit, "" | "count")).then(|| unit.into()),
            has_stacks: note.is_none_or(|note| note.has_stacks),
            group: note.and_then(|note| note.group.clone()),
        });
        let count = own_count.or(shared_count).or((name == "samples").then_some(period));
        Column { period, count, scale: scale.unwrap_or(1) }
    };
    Ok(periods.into_iter().enumerate().map(column).collect())
}
