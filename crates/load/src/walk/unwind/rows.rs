//! Evaluates whole rows of call frame information, for signal frames, expressions and other rare rules.
//!
//! A rule that needs a register which is not carried gets it by looking back through the frames already left.

use std::sync::Arc;

use gimli::{CfaRule, EvaluationResult, Register, RegisterRule, UnwindExpression, Value};
use perfread_binaries::unwind::Row;
use perfread_profile::Cut;

use super::{Caller, Run, Visited};
use crate::walk::cache::Address;

/// How deep one register's rule may depend on others.
const DEEPEST_DEPENDENCY: u32 = 64;

impl<'s> Run<'_, '_, 's> {
    #[inline(never)]
    pub(super) fn evaluate_row(&mut self) -> Result<Caller, Cut> {
        let (architecture, index) = (self.input.architecture, self.visited.len() - 1);
        let row = self.row(index).ok_or(Cut::NoRules)?;
        let cfa = match row.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                self.register(index, register, 0).map(|base| base.wrapping_add_signed(offset))
            }
            CfaRule::Expression(expression) => self.evaluate(&row, expression, index, None, 0),
        };
        let cfa = cfa.filter(|_| self.spend().is_some());
        let cfa = cfa.ok_or_else(|| {
            if self.unreachable_frame(index) == Cut::StackSwitch {
                Cut::StackSwitch
            } else {
                Cut::CopyTooSmall
            }
        })?;
        self.visited[index].cfa = cfa;
        let mut restored = |register| self.restore(&row, register, index, 0);
        let address = restored(row.return_address);
        let frame_pointer = restored(architecture.frame_pointer()).unwrap_or(0);
        let has_own_rule = row.register(architecture.stack_pointer()).is_some();
        let stack_pointer = if has_own_rule { restored(architecture.stack_pointer()) } else { Some(cfa) };
        // OCaml marks its stack switches as signal frames too. Only a real one restores a scratch register.
        let is_exact = row.is_signal_frame && row.register(Register(0)).is_some();
        match address.zip(stack_pointer) {
            Some((address, stack_pointer)) => {
                Ok(Caller { address, stack_pointer, frame_pointer, is_exact, knows_stack_pointer: true })
            }
            // Only a real signal frame has that rule.
            None if has_own_rule => Err(Cut::CopyTooSmall),
            None if self.unreachable_frame(index) == Cut::StackSwitch => Err(Cut::StackSwitch),
            None => Err(self.miss(cfa)),
        }
    }

    fn row(&mut self, index: usize) -> Option<Arc<Row<'s>>> {
        let address = Address::user(self.input.space, self.visited[index].address, false);
        self.input.rules.row(self.input.sites, address)
    }

    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    /// The value that `register` has in frame `index`.
    pub(super) fn register(&mut self, index: usize, register: Register, nesting: u32) -> Option<u64> {
        let architecture = self.input.architecture;
        let frame = self.visited[index];
        if register == architecture.stack_pointer() {
            return Some(frame.stack_pointer);
        } else if register == architecture.frame_pointer() {
            return Some(frame.frame_pointer);
        }
        for callee in (0..index).rev() {
            self.spend()?;
            let row = self.row(callee)?;
            if row.register(register).is_some() {
                return self.restore(&row, register, callee, nesting + 1);
            }
        }
        self.input.sampled(register)
    }

    /// The value that `register` has in the caller of frame `index`, whose row is `row`.
    fn restore(&mut self, row: &Row<'s>, register: Register, index: usize, nesting: u32) -> Option<u64> {
        self.spend().filter(|()| nesting < DEEPEST_DEPENDENCY)?;
        let Visited { cfa, stack_pointer, .. } = self.visited[index];
        let slot = match row.register(register) {
            None => return self.register(index, register, nesting),
            Some(&RegisterRule::Offset(offset)) => cfa.wrapping_add_signed(offset),
            Some(&RegisterRule::Expression(expression)) => {
                self.evaluate(row, expression, index, Some(cfa), nesting)?
            }
            Some(&RegisterRule::ValOffset(offset)) => return Some(cfa.wrapping_add_signed(offset)),
            Some(&RegisterRule::ValExpression(expression)) => {
                return self.evaluate(row, expression, index, Some(cfa), nesting);
            }
            Some(&RegisterRule::Register(other)) => return self.register(index, other, nesting + 1),
            Some(_) => return None,
        };
        let is_popped =
            register != row.return_address && stack_pointer.wrapping_sub(slot).wrapping_sub(1) < 128;
        if is_popped { self.register(index, register, nesting + 1) } else { self.read(slot) }
    }

    fn evaluate(
        &mut self,
        row: &Row<'s>,
        expression: UnwindExpression<usize>,
        index: usize,
        cfa: Option<u64>,
        nesting: u32,
    ) -> Option<u64> {
        let mut evaluation = row.evaluation(expression)?;
        evaluation.set_max_iterations(256);
        cfa.into_iter().for_each(|cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            self.spend()?;
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic(self.register(index, register, nesting + 1)?)),
                EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                    let unwanted_bits = 64 - 8 * u32::from(size);
                    evaluation.resume_with_memory(Value::Generic(
                        self.read(address)? << unwanted_bits >> unwanted_bits,
                    ))
                }
                _ => return None,
            };
        }
    }
}
