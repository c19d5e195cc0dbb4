//! Reads what naming will need and threads cannot share, while other workers have samples to work on.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use perfread_binaries::Binary;
use rayon::prelude::*;

use crate::machine::{Kind, Machine, Module};
use crate::options::Needs;

/// The modules that stacks pass through, and that no worker has read yet.
#[derive(Default)]
pub(crate) struct Chores<'s>(Mutex<Vec<Arc<Module<'s>>>>);

impl<'s> Chores<'s> {
    /// Adds a module, unless it has been here before.
    pub fn add(&self, module: &Arc<Module<'s>>) {
        if !module.was_chore.swap(true, Ordering::Relaxed) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(module.clone());
        }
    }
}

impl Machine<'_> {
    /// Does all the chores that are waiting.
    pub fn do_chores(&self, needs: Needs) {
        let modules = std::mem::take(&mut *self.chores.0.lock().unwrap_or_else(PoisonError::into_inner));
        modules.into_par_iter().with_max_len(1).for_each(|module| match module.kind {
            Kind::Kernel => _ = self.kernel(),
            _ if needs.examined().inlines => _ = self.binary(&module).map(Binary::read_ahead),
            _ => {}
        });
    }
}
