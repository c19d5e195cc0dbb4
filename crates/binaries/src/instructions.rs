//! Machine code as text, for x86-64 and AArch64.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, IntelFormatter, OpKind};
use object::{Architecture, Object};
use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use crate::binary::Binary;

/// The most bytes that are decoded at once. A damaged symbol can claim the whole file.
const MOST_CODE: u64 = 4 << 20;
const INVALID: &str = "(bad)";

/// How x86-64 instructions are spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

/// One decoded instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Its bytes.
    pub addresses: Range<u64>,
    /// Its mnemonic and operands.
    pub text: String,
    /// The address that it jumps to or calls, if the instruction itself says so.
    pub target: Option<u64>,
    /// For a call or a jump through a pointer at a fixed address, that address.
    pub pointer: Option<u64>,
}

/// Why there are no instructions. The messages complete "BINARY ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Undecodable {
    #[error("was found without this code, as in a debug file; give the binary with --symfs")]
    NoCode,
    #[error("is neither x86-64 nor AArch64 code")]
    OtherArchitecture,
    #[error("has a symbol of more than 4 MiB")]
    TooLong,
}

impl Binary<'_> {
    /// The instructions at `addresses`, which start with one.
    pub fn instructions(
        &self,
        addresses: Range<u64>,
        syntax: Syntax,
    ) -> Result<Vec<Instruction>, Undecodable> {
        let file = &self.files.code.as_ref().ok_or(Undecodable::NoCode)?.file;
        let bytes = self.bytes(addresses.clone()).ok_or(Undecodable::NoCode)?;
        match file.architecture() {
            _ if bytes.len() as u64 > MOST_CODE => Err(Undecodable::TooLong),
            Architecture::X86_64 => Ok(x86_64(bytes, addresses.start, syntax)),
            Architecture::Aarch64 => Ok(aarch64(bytes, addresses.start)),
            _ => Err(Undecodable::OtherArchitecture),
        }
    }

    /// What the dynamic linker puts in the wanted entries of the global offset table, by their address.
    /// Rust, and C with `-fno-plt`, make most calls through such pointers.
    pub fn pointees(&self, is_wanted: impl Fn(u64) -> bool) -> Vec<(u64, Pointee<'_>)> {
        use object::{ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf};
        let Some(code) = &self.files.code else { return Vec::new() };
        let relocations = code.file.dynamic_relocations().into_iter().flatten();
        let pointee = |relocation: object::Relocation| match (relocation.target(), relocation.flags()) {
            (RelocationTarget::Symbol(index), _) => {
                let symbol = code.file.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
                Some(Pointee::Name(code.storage.text(symbol.name_bytes().ok()?)))
            }
            (_, RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE }) => {
                Some(Pointee::Address(relocation.addend() as u64))
            }
            _ => None,
        };
        // The program itself can change a pointer anywhere else.
        let table = code.addresses(".got").unwrap_or_default();
        let wanted = relocations.filter(|(pointer, _)| table.contains(pointer) && is_wanted(*pointer));
        wanted.filter_map(|(pointer, relocation)| Some((pointer, pointee(relocation)?))).collect()
    }
}

/// What an entry of the global offset table stands for.
#[derive(Clone, Copy, Debug)]
pub enum Pointee<'a> {
    /// A symbol, perhaps of another binary.
    Name(&'a str),
    /// An address in this binary.
    Address(u64),
}

fn x86_64(bytes: &[u8], start: u64, syntax: Syntax) -> Vec<Instruction> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_rip_relative_addresses(true);
    options.set_first_operand_char_index(7);
    let describe = |decoded: iced_x86::Instruction| {
        let mut text = String::new();
        match decoded.is_invalid() {
            true => text.push_str(INVALID),
            false => formatter.format(&decoded, &mut text),
        }
        let memory = decoded.is_ip_rel_memory_operand().then(|| decoded.ip_rel_memory_address());
        let is_indirect = decoded.is_call_near_indirect() || decoded.is_jmp_near_indirect();
        Instruction {
            addresses: decoded.ip()..decoded.next_ip(),
            text,
            target: (decoded.op0_kind() == OpKind::NearBranch64).then(|| decoded.near_branch_target()),
            pointer: memory.filter(|_| is_indirect),
        }
    };
    Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter().map(describe).collect()
}

fn aarch64(bytes: &[u8], start: u64) -> Vec<Instruction> {
    let decoder = InstDecoder::default();
    let describe = |(word, address): (&[u8; 4], u64)| {
        let (mut text, mut target) = (format!(".inst  {:#010x}", u32::from_le_bytes(*word)), None);
        if let Ok(decoded) = decoder.decode(&mut U8Reader::new(word)) {
            text = decoded.to_string();
            for operand in decoded.operands {
                let Operand::PCOffset(offset) = operand else { continue };
                let is_page = decoded.opcode == Opcode::ADRP;
                let absolute = (if is_page { address & !0xfff } else { address }).wrapping_add_signed(offset);
                text = text.replace(&operand.to_string(), &format!("{absolute:#x}"));
                target = (!is_page).then_some(absolute);
            }
            if let Some((mnemonic, operands)) = text.split_once(' ') {
                text = format!("{mnemonic:6} {operands}");
            }
        }
        Instruction { addresses: address..address + 4, text, target, pointer: None }
    };
    bytes.as_chunks().0.iter().zip((start..=u64::MAX).step_by(4)).map(describe).collect()
}
