//! The records of a program that ran for longer. Repeated samples bring no new stacks, unlike real ones.

use anyhow::{Context, Result, ensure};
use perfread_synth::field;

use super::perf_data::{PerfData, RECORD_HEADER_SIZE, RecordSink, kind, kind_of, set_word, word};

const ATTR_SAMPLE_TYPE: usize = 24;

/// Gives the records of `source`, then its samples again and again at later times, up to `total_bytes`.
pub fn repeat_samples(source: &PerfData, total_bytes: u64, sink: RecordSink) -> Result<()> {
    let time_offset = sample_time_offset(source)?;
    let (mut earliest, mut latest) = (u64::MAX, 0);
    let mut shift = 0;
    let mut written = 0;
    while written < total_bytes {
        source.for_each_record(|record| {
            let keep = match kind_of(record) {
                kind::SAMPLE => {
                    let time = word(record, time_offset);
                    (earliest, latest) = (earliest.min(time), latest.max(time));
                    set_word(record, time_offset, time + shift);
                    true
                }
                kind::FINISHED_ROUND => true,
                kind::EXIT => false,
                _ => shift == 0,
            };
            if keep && written < total_bytes {
                written += record.len() as u64;
                sink(record)?;
            }
            Ok(())
        })?;
        shift += 1 + latest.checked_sub(earliest).context("the recording has no uncompressed samples")?;
    }
    Ok(())
}

fn sample_time_offset(source: &PerfData) -> Result<usize> {
    let fields = word(source.events()?.first().context("the recording has no event")?, ATTR_SAMPLE_TYPE);
    ensure!(fields & field::TIME != 0, "the samples have no time");
    let words_before = (fields & (field::IDENTIFIER | field::IP | field::TID)).count_ones();
    Ok(RECORD_HEADER_SIZE + 8 * words_before as usize)
}
