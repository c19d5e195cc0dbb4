//! Cuts MLton's x86-64 code into blocks, during each of which the current sequence cannot change.

use std::ops::Range;

use foldhash::HashMap;
use iced_x86::{Decoder, DecoderOptions, Instruction, MemorySize, Mnemonic, OpKind, Register};
use smallvec::SmallVec;

use super::image::{Image, POINTER_SIZE};

/// Instructions up to the next label, unconditional jump, or store of 32 bits into `gcState`.
#[derive(Default)]
pub(super) struct Block {
    pub addresses: Range<u64>,
    pub starts_function: bool,
    /// Where its jumps lead.
    pub targets: SmallVec<u64, 2>,
    /// Whether the code at its end runs next.
    pub falls_through: bool,
    /// What its last instruction stores.
    pub store: Option<Store>,
}

#[derive(Clone, Copy)]
pub(super) struct Store {
    pub address: u64,
    pub constant: Option<u32>,
}

#[derive(Default)]
pub(super) struct Code {
    /// By address.
    pub blocks: Vec<Block>,
    /// The labels whose address is taken: return points and exception handlers.
    pub continuations: Vec<u64>,
}

impl Code {
    pub fn decode(image: &Image) -> Self {
        let state = image.object("gcState").unwrap_or_default();
        let is_label = |address| image.labels.binary_search_by_key(&address, |it| it.addresses.start).is_ok();
        let mut jump_tables = jump_tables(image, is_label);
        // Damaged segments can load the same bytes many times.
        let mut unread = image.binary.files.code.as_ref().map_or(0, |file| file.bytes.len());
        let mut code = Self::default();
        for aliases in image.labels.chunk_by(|a, b| a.addresses.start == b.addresses.start) {
            let addresses = aliases[aliases.len() - 1].addresses.clone();
            let Some(bytes) = image.binary.bytes(addresses.clone()).filter(|it| it.len() <= unread) else {
                continue;
            };
            unread -= bytes.len();
            let block_at = |start| Block { addresses: start..start, falls_through: true, ..Block::default() };
            let starts_function = aliases.iter().any(|label| label.starts_function);
            let mut block = Block { starts_function, ..block_at(addresses.start) };
            let mut constants = Constants::default();
            for instruction in Decoder::with_ip(64, bytes, addresses.start, DecoderOptions::NONE) {
                let mnemonic = instruction.mnemonic();
                if mnemonic == Mnemonic::INVALID {
                    block.falls_through = false;
                    break;
                }
                block.addresses.end = instruction.next_ip();
                let named =
                    instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
                match (instruction.op0_kind(), named) {
                    (OpKind::NearBranch64, _) if mnemonic != Mnemonic::Call => {
                        block.targets.push(instruction.near_branch64());
                    }
                    (_, Some(address)) if mnemonic == Mnemonic::Lea => match jump_tables.remove(&address) {
                        Some(cases) => block.targets.extend(cases),
                        None => code.continuations.extend(is_label(address).then_some(address)),
                    },
                    (OpKind::Memory, Some(address))
                        if state.contains(&address) && moves_32_bits(&instruction) =>
                    {
                        block.store = Some(Store { address, constant: constants.source_of(&instruction) });
                        code.blocks.push(std::mem::replace(&mut block, block_at(instruction.next_ip())));
                    }
                    _ => {}
                }
                // What follows is padding, or the frame index of the next label.
                if matches!(mnemonic, Mnemonic::Jmp | Mnemonic::Ret) {
                    block.falls_through = false;
                    break;
                }
                constants.run(&instruction);
            }
            code.blocks.extend((!block.addresses.is_empty()).then_some(block));
        }
        code
    }

    pub fn block_at(&self, start: u64) -> Option<usize> {
        self.blocks.binary_search_by_key(&start, |block| block.addresses.start).ok()
    }
}

/// The cases of each table, by its address. Tables have no size, and each is used by one jump.
fn jump_tables(image: &Image, is_label: impl Fn(u64) -> bool) -> HashMap<u64, Vec<u64>> {
    let ends = image.jump_tables.iter().skip(1).copied().chain([u64::MAX]);
    let table = |(&start, end): (&u64, u64)| {
        let slots = (start..end).step_by(POINTER_SIZE as usize);
        (start, slots.map_while(|slot| image.pointer(slot).filter(|&case| is_label(case))).collect())
    };
    image.jump_tables.iter().zip(ends).map(table).collect()
}

fn moves_32_bits(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Mov && instruction.memory_size() == MemorySize::UInt32
}

/// The low halves of the general registers, where they are known. Some indexes are stored by way of one.
#[derive(Default)]
struct Constants([Option<u32>; 16]);

impl Constants {
    fn source_of(&self, instruction: &Instruction) -> Option<u32> {
        match instruction.op1_kind() {
            OpKind::Immediate32 => Some(instruction.immediate32()),
            OpKind::Register => self.0[number_of(instruction.op1_register())?],
            _ => None,
        }
    }

    fn run(&mut self, instruction: &Instruction) {
        use Mnemonic::*;
        let written = number_of(instruction.op0_register());
        match (instruction.mnemonic(), written) {
            (Cmp | Test, _) => {}
            (Call | Xchg, _) => *self = Self::default(),
            (Mul | Imul | Div | Idiv | Cbw | Cwd | Cdq | Cqo | Cwde | Cdqe, _) => {
                let implied = [Register::RAX, Register::RDX].into_iter().filter_map(number_of);
                implied.chain(written).for_each(|register| self.0[register] = None);
            }
            (Mov, Some(register)) if instruction.op0_register() >= Register::EAX => {
                self.0[register] = self.source_of(instruction);
            }
            (_, Some(register)) => self.0[register] = None,
            (_, None) => {}
        }
    }
}

/// The general register that `register` is, or is part of.
fn number_of(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}
