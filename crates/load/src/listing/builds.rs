//! Finds the binary of a profile's module again, and never another build of it.

use std::rc::Rc;

use perfread_binaries::{Binary, BuildId, Miss, Wanted, WantedKernel};
use perfread_profile::{Level, ModuleId};

use super::Lister;
use crate::machine::KERNEL_NAME;

/// A binary that has files, or why there is none.
pub(super) type Build<'s> = Result<Binary<'s>, String>;

impl<'s> Lister<'s> {
    pub(super) fn build(&mut self, module: ModuleId) -> Rc<Build<'s>> {
        if !self.builds.contains_key(&module) {
            self.builds.insert(module, Rc::new(self.find_build(module)));
        }
        self.builds[&module].clone()
    }

    fn find_build(&self, module: ModuleId) -> Build<'s> {
        let (module, search, storage) = (&self.view.profile[module], self.search, self.storage);
        let parse = |text: &str| BuildId::parse(text).ok_or("its build id is malformed");
        let build_id = module.build_id.as_deref().map(parse).transpose()?;
        let kernel = WantedKernel { release: self.inputs.kernel_release.clone(), ..WantedKernel::default() };
        let binary = match (&*module.path, module.level) {
            (KERNEL_NAME, _) => {
                let image = search.find_kernel(storage, &WantedKernel { build_id, ..kernel }).vmlinux;
                image.ok_or("the kernel's image was not found; give it with --vmlinux")?.0
            }
            ("[vdso]", _) if build_id.is_some() => search.find_vdso(storage, build_id.as_ref(), &kernel),
            (path, Level::User) if path.starts_with('/') && !module.is_jit() => {
                let recorded = *self.inputs.written.start();
                search.find(storage, Wanted { path, build_id: build_id.as_ref(), text: (0, 0), recorded })
            }
            _ => return Err("no binary holds its code".into()),
        };
        if binary.path().is_some() {
            return Ok(binary);
        }
        let attempts = binary.attempts();
        let telling = attempts.iter().find(|attempt| attempt.miss != Miss::Absent).or(attempts.first());
        let reason = telling.map_or("it was not found".into(), ToString::to_string);
        Err(format!("{reason}; give the recorded binary with --symfs"))
    }
}
