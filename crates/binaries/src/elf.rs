//! One ELF file: its sections, decompressed where needed, and its segments.

use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use gimli::{EndianSlice, RunTimeEndian};
use liblzma::bufread::XzDecoder;
use liblzma::stream::Stream;
use object::{CompressedData, CompressionFormat, Object, ObjectSection, ObjectSegment, SectionFlags, elf};

use crate::miss::Miss;
use crate::storage::Storage;

pub(crate) type Reader<'s> = EndianSlice<'s, RunTimeEndian>;

/// Twice the largest section that 32-bit DWARF can describe.
const LARGEST_SECTION: u64 = 8 << 30;
/// Debug sections shrink about fivefold; zlib cannot do better than this.
const HIGHEST_RATIO: u64 = 1032;
/// The pages of a compressed section this large are given back once it is read.
const WORTH_RELEASING: usize = 1 << 20;
/// Twice what the dictionary of `xz -9` needs.
const MOST_XZ_MEMORY: u64 = 128 << 20;

pub(crate) struct Elf<'s> {
    pub path: PathBuf,
    pub bytes: &'s [u8],
    pub file: object::File<'s>,
    pub storage: &'s Storage,
}

/// File offsets that are loaded at consecutive addresses.
pub(crate) struct Load {
    pub offsets: Range<u64>,
    pub address: u64,
}

/// `object` can do this too, but libdeflate and libzstd are two to five times as fast.
fn decompress(stored: CompressedData) -> Option<Vec<u8>> {
    let limit = size_limit(stored.data);
    let size = usize::try_from(stored.uncompressed_size).ok().filter(|&size| size as u64 <= limit)?;
    match stored.format {
        CompressionFormat::Zlib => {
            let mut bytes = vec![0; size];
            libdeflater::Decompressor::new().zlib_decompress(stored.data, &mut bytes).ok()?;
            Some(bytes)
        }
        CompressionFormat::Zstandard => zstd::bulk::decompress(stored.data, size).ok(),
        _ => None,
    }
}

impl<'s> Elf<'s> {
    pub fn parse(path: PathBuf, bytes: &'s [u8], storage: &'s Storage) -> Result<Self, Miss> {
        let file = object::File::parse(bytes).map_err(|_| Miss::NotElf)?;
        Ok(Self { path, bytes, file, storage })
    }

    /// The file at `path`, where the reason for a miss does not matter.
    pub fn open(path: PathBuf, storage: &'s Storage) -> Option<Self> {
        let (bytes, _) = storage.map(&path).ok()?;
        Self::parse(path, bytes, storage).ok()
    }

    pub fn build_id(&self) -> Option<&'s [u8]> {
        self.file.build_id().ok().flatten()
    }

    /// Whether the section is there with its contents, which a separate debug file leaves out.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).and_then(|section| section.file_range()).is_some_and(|(_, size)| size > 0)
    }

    pub fn is_compressed(&self, name: &str) -> bool {
        let range = self.find(name).and_then(|section| section.compressed_file_range().ok());
        range.is_some_and(|range| range.format != CompressionFormat::None)
    }

    pub fn has_code(&self) -> bool {
        let mut code = self.file.sections().filter(|section| is_code(section)).peekable();
        code.peek().is_none() || code.any(|section| section.file_range().is_some())
    }

    fn find(&self, name: &str) -> Option<object::Section<'s, '_>> {
        let old_style = || self.file.section_by_name(&format!(".zdebug{}", name.strip_prefix(".debug")?));
        self.file.section_by_name(name).or_else(old_style)
    }

    pub fn addresses(&self, name: &str) -> Option<Range<u64>> {
        self.find(name).map(|section| addresses_of(&section))
    }

    /// The contents of a section; empty if it is absent or damaged.
    pub fn section(&self, name: &str) -> &'s [u8] {
        self.find(name).and_then(|section| self.contents(&section)).unwrap_or_default()
    }

    pub fn reader(&self, name: &str) -> Reader<'s> {
        Reader::new(self.section(name), self.endian())
    }

    pub fn endian(&self) -> RunTimeEndian {
        if self.file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
    }

    /// Decompresses a section, unless another thread has been asked to.
    pub fn read_ahead(&self, name: &str) {
        if self.is_compressed(name)
            && let Some(section) = self.find(name)
            && self.storage.unpacked(self.bytes, section.index().0).claim()
        {
            self.contents(&section);
        }
    }

    fn contents(&self, section: &object::Section<'s, '_>) -> Option<&'s [u8]> {
        let stored = section.compressed_data().ok()?;
        if stored.format == CompressionFormat::None {
            return Some(stored.data);
        }
        self.storage.unpacked(self.bytes, section.index().0).get(|| {
            let bytes = decompress(stored);
            if stored.data.len() >= WORTH_RELEASING {
                self.storage.release(self.bytes);
            }
            bytes
        })
    }

    /// The xz-compressed symbol table that Fedora and others leave in stripped files.
    pub fn mini_debug_info(&self) -> Option<Self> {
        let unpacked = unpack_xz(self.section(".gnu_debugdata"))?;
        Self::parse(self.path.clone(), self.storage.keep(unpacked), self.storage).ok()
    }

    pub fn loads(&self) -> Vec<Load> {
        let load = |(offset, size): (u64, u64), address| Load {
            offsets: offset..offset.saturating_add(size),
            address,
        };
        let segments: Vec<_> = self.file.segments().map(|it| load(it.file_range(), it.address())).collect();
        if !segments.is_empty() {
            return segments;
        }
        let code = self.file.sections().filter(|section| is_code(section));
        code.filter_map(|section| Some(load(section.file_range()?, section.address()))).collect()
    }
}

pub(crate) fn addresses_of(section: &object::Section) -> Range<u64> {
    section.address()..section.address().saturating_add(section.size())
}

pub(crate) fn is_code(section: &object::Section) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_EXECINSTR))
}

/// The most that `packed` may unpack to.
fn size_limit(packed: &[u8]) -> u64 {
    LARGEST_SECTION.min(packed.len() as u64 * HIGHEST_RATIO)
}

fn unpack_xz(packed: &[u8]) -> Option<Vec<u8>> {
    let decoder = XzDecoder::new_stream(packed, Stream::new_stream_decoder(MOST_XZ_MEMORY, 0).ok()?);
    let (limit, mut bytes) = (size_limit(packed), Vec::new());
    let size = decoder.take(limit + 1).read_to_end(&mut bytes).ok()?;
    (size as u64 <= limit).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::unpack_xz;

    fn pack(bytes: &[u8]) -> Vec<u8> {
        liblzma::encode_all(bytes, 1).unwrap()
    }

    #[test]
    fn xz_with_any_damaged_byte_or_cut_is_refused() {
        let text = b"a symbol table ".repeat(20);
        let packed = pack(&text);
        assert_eq!(unpack_xz(&packed), Some(text));
        for at in 0..packed.len() {
            let mut damaged = packed.clone();
            damaged[at] ^= 0xff;
            assert_eq!((unpack_xz(&damaged), unpack_xz(&packed[..at])), (None, None), "{at}");
        }
    }

    #[test]
    fn an_xz_footer_with_the_largest_index_size_is_refused() {
        let mut packed = pack(b"a symbol table");
        let footer = packed.len() - 12;
        packed[footer + 4..][..4].fill(0xff);
        let checksum = crc32fast::hash(&packed[footer + 4..][..6]);
        packed[footer..][..4].copy_from_slice(&checksum.to_le_bytes());
        assert_eq!(unpack_xz(&packed), None);
    }

    #[test]
    fn xz_that_unpacks_out_of_proportion_is_refused() {
        assert_eq!(unpack_xz(&pack(&vec![0; 4 << 20])), None);
    }
}
