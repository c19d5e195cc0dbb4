//! The unwind rule of one address: a few bytes for nearly all code, and the whole row for the rest.

use gimli::{CfaRule, Encoding, Evaluation, Expression, Register, RegisterRule, UnwindExpression};

use super::architecture::Architecture;
use crate::elf::Reader;

/// How to leave the frame of the code at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The usual case.
    Step(Step),
    /// This code has no caller.
    Outermost,
    /// This code moves to another stack, and its entry does not say so.
    StackSwitch,
    /// The rule needs the whole [`Row`].
    Complex,
    /// Nothing describes this code.
    Missing,
}

/// A rule that needs only the stack pointer and the frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Whether the canonical frame address (CFA) counts from the frame pointer and not the stack pointer.
    pub from_frame_pointer: bool,
    /// What to add to get the CFA, which is the caller's stack pointer.
    pub cfa_offset: i32,
    /// Where the caller's frame pointer is saved, from the CFA; 0 if it is unchanged.
    pub frame_pointer_at: i16,
    /// Where the return address is saved, from the CFA; 0 if it is still in the link register.
    pub return_address_at: i16,
}

impl Step {
    /// A function that has not touched the stack.
    pub(crate) const LEAF_WITH_LINK_REGISTER: Self =
        Self { from_frame_pointer: false, cfa_offset: 0, frame_pointer_at: 0, return_address_at: 0 };
}

/// Everything that call frame information says about an address.
#[derive(Clone, Debug)]
pub struct Row<'s> {
    /// How to compute the canonical frame address.
    pub cfa: CfaRule<usize>,
    /// The column that holds the return address.
    pub return_address: Register,
    /// Whether the "caller" was interrupted, so that its address is exact.
    pub is_signal_frame: bool,
    pub(super) registers: Vec<(Register, RegisterRule<usize>)>,
    /// The section that expressions point into.
    pub(super) expressions: Option<(Reader<'s>, Encoding)>,
}

impl<'s> Row<'s> {
    /// How to restore a register, or `None` if it is unchanged.
    pub fn register(&self, register: Register) -> Option<&RegisterRule<usize>> {
        let rule = self.registers.iter().find(|(known, _)| *known == register).map(|(_, rule)| rule);
        rule.filter(|rule| **rule != RegisterRule::SameValue)
    }

    /// Prepares one of this row's expressions for evaluation.
    pub fn evaluation(&self, expression: UnwindExpression<usize>) -> Option<Evaluation<Reader<'s>>> {
        let (section, encoding) = self.expressions?;
        let bytes = section.slice().get(expression.offset..)?.get(..expression.length)?;
        Some(Expression(Reader::new(bytes, gimli::Reader::endian(&section))).evaluation(encoding))
    }
}

impl Rule {
    pub(super) fn of(
        row: &gimli::UnwindTableRow<usize>,
        return_address: Register,
        architecture: Architecture,
    ) -> Self {
        let saved_at = |register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(0),
            Some(RegisterRule::Offset(offset)) => i16::try_from(offset).ok().filter(|&offset| offset != 0),
            Some(_) => None,
        };
        let step = || {
            let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
            let from_frame_pointer = register == architecture.frame_pointer();
            let step = Step {
                from_frame_pointer,
                cfa_offset: offset.try_into().ok()?,
                frame_pointer_at: saved_at(architecture.frame_pointer())?,
                return_address_at: saved_at(return_address)?,
            };
            let has_return_address =
                step.return_address_at != 0 || architecture.link_register() == Some(return_address);
            let has_usual_base = from_frame_pointer || register == architecture.stack_pointer();
            (has_return_address && has_usual_base && row.register(architecture.stack_pointer()).is_none())
                .then_some(step)
        };
        match row.register(return_address) {
            Some(RegisterRule::Undefined) => Self::Outermost,
            _ => step().map_or(Self::Complex, Self::Step),
        }
    }
}
