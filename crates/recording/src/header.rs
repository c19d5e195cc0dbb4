//! The events and features of a recording, from a file's header or a pipe's header records.

use std::ops::Range;

use foldhash::HashMap;
use linux_perf_data::{Feature, FeatureSet, UserRecordType};

use crate::bytes::{ByteOrder, Cursor, text};
use crate::error::{Damage, Error};
use crate::event::{Event, EventIndex};
use crate::features::Features;

pub(crate) const PIPE_HEADER_SIZE: usize = 16;
/// Far above what a PMU can multiplex, or the tracepoints of a kernel.
const MOST_EVENTS: usize = EventIndex::MAX as usize;
const EVENT_UPDATE_NAME: u64 = 2;

/// Everything about a recording but its records.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The byte order of every integer in the recording.
    pub order: ByteOrder,
    /// The recorded events.
    pub events: Vec<Event>,
    /// The recorded machine and command.
    pub features: Features,
    /// Where a file's records lie. A pipe does not say.
    pub data: Option<Range<u64>>,
    event_of_id: HashMap<u64, EventIndex>,
}

impl Header {
    /// The event that `id` stands for.
    #[inline]
    pub fn event_of(&self, id: u64) -> Option<EventIndex> {
        self.event_of_id.get(&id).copied()
    }

    /// The byte order that the magic number shows, and whether the layout is that of a pipe.
    pub(crate) fn identify(start: &[u8]) -> Result<(ByteOrder, bool), Error> {
        let order = match start {
            [] => return Err(Error::Empty),
            [b'P', b'E', b'R', b'F', b'I', b'L', b'E', b'2', ..] => ByteOrder::Little,
            [b'2', b'E', b'L', b'I', b'F', b'R', b'E', b'P', ..] => ByteOrder::Big,
            [b'P', b'E', b'R', b'F', b'F', b'I', b'L', b'E', ..] => {
                return Err(Error::Foreign("it has the format that perf left behind in 2012"));
            }
            [0x7f, b'E', b'L', b'F', ..] => return Err(Error::Foreign("it is an ELF binary")),
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', ..]
            | [0x1f, 0x8b, ..]
            | [b'B', b'Z', b'h', ..] => {
                return Err(Error::Foreign("it is a compressed archive, to be unpacked first"));
            }
            _ => return Err(Error::Foreign("it does not start with PERFILE2")),
        };
        let size = order.u64(start, 8).ok_or(Error::Header("it is cut short"))?;
        Ok((order, size == PIPE_HEADER_SIZE as u64))
    }

    pub(crate) fn of_pipe(order: ByteOrder) -> Self {
        Self { order, ..Self::default() }
    }

    /// Reads the header of a whole file, and gives the range of its records.
    pub(crate) fn of_file(
        file: &[u8],
        order: ByteOrder,
        damage: &mut Vec<Damage>,
    ) -> Result<(Self, Range<usize>), Error> {
        let word = |offset| order.u64(file, offset).ok_or(Error::Header("it is cut short"));
        let mut header = Self::of_pipe(order);
        let attributes = section(file, word(24)?, word(32)?);
        let attributes = attributes.ok_or(Error::Header("the list of events lies outside the file"))?;
        header.read_attributes(file, attributes, word(16)?).ok_or(Error::Header("an event is malformed"))?;
        if header.events.is_empty() {
            return Err(Error::Header("it lists no events"));
        }

        let (start, size) = (word(40)?, word(48)?);
        let length = file.len() as u64;
        if start > length {
            return Err(Error::Header("the records lie outside the file"));
        }
        let end = start.saturating_add(size);
        header.data = Some(start..end);
        if size == 0 || end > length {
            // perf writes the size and the features last, so a file that it did not finish has neither.
            let whole_but_empty = size == 0 && header.read_features(file, start).is_some_and(|read| read > 0);
            if !whole_but_empty {
                damage.push(if size == 0 { Damage::Unfinished } else { Damage::CutShort });
                header.features = Features::default();
                return Ok((header, start as usize..file.len()));
            }
        } else if header.read_features(file, end).is_none() {
            damage.push(header.feature_damage(file, end));
        }
        Ok((header, start as usize..end as usize))
    }

    fn read_attributes(&mut self, file: &[u8], table: &[u8], entry_size: u64) -> Option<()> {
        let attribute_size = usize::try_from(entry_size).ok()?.checked_sub(16)?;
        // Overlapping id lists would make a small file cost quadratic memory.
        let mut id_budget = file.len();
        for entry in table.chunks_exact(attribute_size + 16) {
            let (attribute, place) = entry.split_at(attribute_size);
            let ids = section(file, self.order.u64(place, 0)?, self.order.u64(place, 8)?)?;
            id_budget = id_budget.checked_sub(ids.len())?;
            self.add_event(attribute, ids)?;
        }
        Some(())
    }

    fn add_event(&mut self, attribute: &[u8], ids: &[u8]) -> Option<()> {
        let mut event = Event::parse(attribute, self.order).filter(|_| self.events.len() < MOST_EVENTS)?;
        event.ids = Cursor::new(ids, self.order).words(ids.len() as u64 / 8)?.iter().collect();
        self.event_of_id.extend(event.ids.iter().map(|&id| (id, self.events.len() as EventIndex)));
        self.events.push(event);
        Some(())
    }

    /// The features that the file announces, each with the offset and size of its section.
    fn feature_table(&self, file: &[u8], table: u64) -> Vec<(Feature, Option<(u64, u64)>)> {
        let order = self.order;
        let has_bitmap = order.u64(file, 8) >= Some(104);
        let word = |index: usize| order.u64(file, 72 + 8 * index).filter(|_| has_bitmap).unwrap_or(0);
        let mut set = FeatureSet(std::array::from_fn(word));
        // The bitmap is an array of `long`, so a 32-bit big-endian machine swaps the halves of each word.
        let swapped = FeatureSet(set.0.map(|word| word.rotate_left(32)));
        if order == ByteOrder::Big
            && !set.has_feature(Feature::HOSTNAME)
            && swapped.has_feature(Feature::HOSTNAME)
        {
            set = swapped;
        }
        let mut places = Cursor::new(&file[table as usize..], order);
        set.iter().map(|feature| (feature, places.u64().zip(places.u64()))).collect()
    }

    /// Reads every sound section, and gives their number if all were sound.
    fn read_features(&mut self, file: &[u8], table: u64) -> Option<usize> {
        let features = self.feature_table(file, table);
        let sound = features.iter().filter_map(|&(feature, place)| {
            let (offset, size) = place.filter(|&(offset, _)| offset >= table)?;
            self.read_feature(feature, section(file, offset, size)?)
        });
        Some(sound.count()).filter(|&count| count == features.len())
    }

    fn feature_damage(&self, file: &[u8], table: u64) -> Damage {
        let inside =
            |place: Option<(u64, u64)>| place.and_then(|(at, size)| section(file, at, size)).is_some();
        let all_inside = self.feature_table(file, table).into_iter().all(|(_, place)| inside(place));
        if all_inside { Damage::HeaderSection } else { Damage::CutShort }
    }

    fn read_feature(&mut self, feature: Feature, bytes: &[u8]) -> Option<()> {
        let mut section = Cursor::new(bytes, self.order);
        match feature {
            _ if bytes.is_empty() => Some(()),
            Feature::EVENT_DESC => {
                let (count, attribute_size) = (section.u32()?, section.u32()?);
                for position in 0..count as usize {
                    section.take(attribute_size as usize)?;
                    let (id_count, name) = (section.u32()?, section.string()?);
                    let by_id = section.words(id_count.into())?.get(0).and_then(|id| self.event_of(id));
                    self.rename(by_id.map_or(position, usize::from), &name);
                }
                Some(())
            }
            _ => self.features.read(feature, section),
        }
    }

    fn rename(&mut self, index: usize, name: &str) {
        if let Some(event) = self.events.get_mut(index).filter(|_| !name.is_empty()) {
            name.clone_into(&mut event.name);
        }
    }

    /// Whether records of this type carry a part of the header.
    pub(crate) fn is_described_by(kind: UserRecordType) -> bool {
        matches!(
            kind,
            UserRecordType::PERF_HEADER_ATTR
                | UserRecordType::PERF_HEADER_EVENT_TYPE
                | UserRecordType::PERF_HEADER_BUILD_ID
                | UserRecordType::PERF_HEADER_FEATURE
                | UserRecordType::PERF_EVENT_UPDATE
        )
    }

    /// Takes in a record for which [`Self::is_described_by`] holds. Gives `None` if it is damaged.
    pub(crate) fn read_record(&mut self, kind: UserRecordType, misc: u16, bytes: &[u8]) -> Option<()> {
        let mut body = Cursor::new(bytes, self.order);
        match kind {
            UserRecordType::PERF_HEADER_ATTR => {
                let attribute = body.take(self.order.u32(bytes, 4)? as usize)?;
                self.add_event(attribute, body.rest)?;
            }
            UserRecordType::PERF_HEADER_EVENT_TYPE => {
                let config = body.u64()?;
                let named = |event: &Event| event.is_tracepoint() && event.config == config;
                if let Some(index) = self.events.iter().position(named) {
                    self.rename(index, &text(body.rest));
                }
            }
            UserRecordType::PERF_HEADER_BUILD_ID => self.features.read_build_id(misc, body)?,
            UserRecordType::PERF_HEADER_FEATURE => {
                self.read_feature(Feature(u32::try_from(body.u64()?).ok()?), body.rest)?;
            }
            _ => {
                if let (EVENT_UPDATE_NAME, Some(index)) = (body.u64()?, self.event_of(body.u64()?)) {
                    self.rename(index.into(), &text(body.rest));
                }
            }
        }
        Some(())
    }
}

fn section(file: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    file.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}
