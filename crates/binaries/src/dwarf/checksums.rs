//! The checksums that DWARF 5 can give for source files.

use super::Dwarf;

impl Dwarf<'_> {
    /// The MD5 that the source file at `path` had when the code at `address` was compiled.
    pub fn source_checksum(&self, address: u64, path: &str) -> Option<[u8; 16]> {
        let unit = self.unit_at(address)?;
        let header = unit.line_header().filter(|header| header.file_has_md5())?;
        let of_path = (0..).zip(header.file_names()).filter(|&(index, _)| unit.file(index) == Some(path));
        // Assemblers write zeros for the files that they have no checksum of.
        of_path.map(|(_, file)| *file.md5()).find(|checksum| *checksum != [0; 16])
    }
}
