//! Where the symbols of each kind of module come from.

use perfread_binaries::{Binary, Binding, Kallsyms, Symbol};

use crate::machine::{Kind, Machine, Module};
use crate::track::{GeneratedCode, GeneratedName};
use crate::walk::SiteKey;

pub(super) enum Symbols<'a, 's> {
    None,
    /// For the kernel, with what to add to a recorded address.
    Binary(&'a Binary<'s>, Option<u64>),
    /// With what to add to an offset, and the kernel module's name.
    Kallsyms(&'a Kallsyms<'s>, u64, Option<&'a str>),
    Jit(&'a Machine<'s>, &'a [GeneratedCode<'s>], &'a Module<'s>, i32),
    /// The whole module is one function.
    Single(&'s str),
}

impl<'a, 's> Symbols<'a, 's> {
    pub fn of(
        module: &'a Module<'s>,
        name: &'a str,
        machine: &'a Machine<'s>,
        generated: &'a [GeneratedCode<'s>],
    ) -> Self {
        match &module.kind {
            Kind::Nameless => Self::None,
            Kind::File | Kind::Vdso => {
                machine.binary(module).map_or(Self::None, |binary| Self::Binary(binary, None))
            }
            Kind::Jit(pid) => Self::Jit(machine, generated, module, *pid),
            Kind::KernelSymbol => Self::Single(machine.storage.keep_text(module.path.clone())),
            Kind::Kernel => match (&machine.kernel().vmlinux, &machine.kernel().kallsyms) {
                (Some((image, shift)), _) => Self::Binary(image, Some(*shift)),
                (None, Some((list, shift))) => Self::Kallsyms(list, *shift, None),
                (None, None) => Self::None,
            },
            Kind::KernelModule(addresses) => match &machine.kernel().kallsyms {
                Some((list, _)) if list.has_module_at(name, addresses) => {
                    Self::Kallsyms(list, addresses.start, Some(name))
                }
                _ => Self::None,
            },
        }
    }

    pub fn binary(&self) -> Option<&'a Binary<'s>> {
        if let Self::Binary(binary, _) = self { Some(binary) } else { None }
    }

    /// The address by which the symbols know a site.
    pub fn address(&self, site: SiteKey) -> Option<u64> {
        match self {
            Self::None => None,
            Self::Binary(binary, None) => binary.address_of(site.offset),
            Self::Binary(_, Some(shift)) | Self::Kallsyms(_, shift, _) => {
                Some(site.offset.wrapping_add(*shift))
            }
            Self::Jit(..) | Self::Single(_) => Some(site.offset),
        }
    }

    pub fn at(&self, address: u64, variant: u32) -> Option<Symbol<'s>> {
        match *self {
            Self::None => None,
            Self::Binary(binary, _) => binary.symbol_at(address),
            Self::Kallsyms(list, _, module) => list.symbol_at(address, module),
            Self::Single(name) => Some(Symbol::new(0..u64::MAX, name, Binding::Global)),
            Self::Jit(machine, _, module, pid) if variant == 0 => {
                machine.perf_map(module, pid).as_ref().ok()?.symbol_at(address)
            }
            Self::Jit(machine, generated, ..) => {
                let code = &generated[variant as usize - 1];
                let name = match &code.name {
                    GeneratedName::Known(name) => name,
                    GeneratedName::InFile { path, build_id, offset } => {
                        let file = machine.find(path, build_id.as_ref(), (0, 0));
                        file.symbol_at(file.address_of(*offset)?)?.names[0].text
                    }
                };
                Some(Symbol::new(code.addresses.clone(), name, Binding::Global))
            }
        }
    }
}
