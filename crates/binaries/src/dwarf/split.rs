//! Finds the entries that `-gsplit-dwarf` left outside the binary.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{DwarfPackage, DwoId, SectionId, UnitRef};

use super::Dwarf;
use super::unit::Sections;
use crate::elf::{Elf, Reader};

impl<'s> Dwarf<'s> {
    /// The other half of a split unit, from a `.dwp` package or its own `.dwo` file.
    pub(super) fn find_split(
        &self,
        skeleton: UnitRef<Reader<'s>>,
        id: DwoId,
    ) -> Option<(Sections<'s>, gimli::Unit<Reader<'s>>)> {
        let section =
            |elf: &Elf<'s>, id: SectionId| Ok::<_, gimli::Error>(elf.reader(id.dwo_name().unwrap_or("none")));
        let matching = |sections: gimli::Dwarf<Reader<'s>>| {
            let units =
                sections.units().map_while(Result::ok).filter_map(|header| sections.unit(header).ok());
            let mut unit = units.into_iter().find(|unit| unit.dwo_id == Some(id))?;
            unit.copy_relocated_attributes(&skeleton);
            Some((Arc::new(sections), unit))
        };
        let package = self.package.get_or_init(|| {
            let elf = [&self.binary_path, &self.elf.path]
                .into_iter()
                .find_map(|it| Elf::open(it.with_added_extension("dwp"), self.elf.storage))?;
            DwarfPackage::load(|id| section(&elf, id), Reader::new(&[], elf.endian())).ok()
        });
        if let Some(packaged) =
            package.as_ref().and_then(|package| package.find_cu(id, skeleton.dwarf).ok()?)
        {
            return matching(packaged);
        }

        let text = |text: Reader<'s>| Path::new(self.elf.storage.text(text.slice()));
        let name = text(skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?);
        let built_at = skeleton.comp_dir.map_or(Path::new(""), text).join(name);
        let folders =
            self.binary_path.parent().into_iter().chain(self.search.debug_dirs.iter().map(PathBuf::as_path));
        let moved =
            folders.flat_map(|folder| [folder.join(name), folder.join(name.file_name().unwrap_or_default())]);
        [self.search.rooted(built_at)].into_iter().chain(moved).find_map(|path| {
            let elf = Elf::open(path, self.elf.storage)?;
            let mut sections = gimli::Dwarf::load(|id| section(&elf, id)).ok()?;
            sections.make_dwo(skeleton.dwarf);
            matching(sections)
        })
    }
}
