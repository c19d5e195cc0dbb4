//! What the transforms of a query do to a stack, one frame at a time from its root.

use rayon::prelude::*;

use crate::model::{FunctionId, Profile};
use crate::query::{Pattern, Transforms};

/// The transforms that a function, or any function of a stack, is a match for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Role(u32);

impl Role {
    const HIDDEN: u32 = 1;
    const LAST: u32 = 2;
    const IGNORED: u32 = 4;
    const ROOT: u32 = 8;
    /// The bits from here up stand for the `focus` patterns.
    const FIRST_FOCUS: u32 = 4;
}

impl std::ops::BitOr for Role {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The part of a stack that a frame is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stage {
    AboveRoot,
    #[default]
    Kept,
    BelowLast,
}

/// What becomes of a frame.
pub(crate) enum Edit {
    Drop,
    Keep,
    /// It takes its caller's place: the innermost activation has the line that runs.
    Replace,
}

impl Transforms {
    /// The most `focus` patterns that a query can have.
    pub const MOST_FOCUS_PATTERNS: usize = (u32::BITS - Role::FIRST_FOCUS) as usize;

    /// Whether they leave every stack as it is.
    pub fn are_empty(&self) -> bool {
        !(self.need_stacks() || self.collapse_recursion || self.hide_unresolved)
    }

    /// Appends the roles of the functions that `roles` lacks.
    pub fn extend_roles(&self, profile: &Profile, roles: &mut Vec<Role>) {
        roles.par_extend(profile.functions[roles.len()..].par_iter().map(|function| {
            let bit = |patterns: &[Pattern], bit| {
                if patterns.iter().any(|pattern| function.matches(pattern)) { bit } else { 0 }
            };
            let focus = self
                .focus
                .chunks(1)
                .zip(Role::FIRST_FOCUS..u32::BITS)
                .map(|(pattern, at)| bit(pattern, 1 << at));
            Role(
                bit(&self.hide, Role::HIDDEN)
                    | if self.hide_unresolved && function.is_unresolved() { Role::HIDDEN } else { 0 }
                    | bit(self.ignore_callees.as_slice(), Role::LAST)
                    | bit(&self.ignore, Role::IGNORED)
                    | bit(self.root.as_slice(), Role::ROOT)
                    | focus.sum::<u32>(),
            )
        }));
    }

    /// Whether a stack is shown, given the roles of all its functions together.
    pub(crate) fn show(&self, stack: Role) -> bool {
        let focus = (1 << self.focus.len().min(Self::MOST_FOCUS_PATTERNS)) - 1;
        let required = focus << Role::FIRST_FOCUS | if self.root.is_some() { Role::ROOT } else { 0 };
        stack.0 & (required | Role::IGNORED) == required
    }

    pub(crate) fn first_stage(&self) -> Stage {
        if self.root.is_some() { Stage::AboveRoot } else { Stage::Kept }
    }

    /// `recurses` tells whether the last frame that was kept is of the same function.
    #[inline]
    pub(crate) fn edit(&self, stage: &mut Stage, role: Role, recurses: bool, is_inlined: bool) -> Edit {
        match *stage {
            Stage::AboveRoot if role.0 & Role::ROOT == 0 => return Edit::Drop,
            Stage::BelowLast => return Edit::Drop,
            _ => *stage = if role.0 & Role::LAST == 0 { Stage::Kept } else { Stage::BelowLast },
        }
        match (role.0 & Role::HIDDEN != 0, self.collapse_recursion && recurses) {
            (false, false) => Edit::Keep,
            (false, true) if !is_inlined => Edit::Replace,
            _ => Edit::Drop,
        }
    }

    /// Transforms one stack, root first. `describe` gives a frame's function and whether it is inlined.
    /// Tells whether the stack is shown.
    pub fn apply<T>(
        &self,
        roles: &[Role],
        frames: &mut Vec<T>,
        describe: impl Fn(&T) -> (FunctionId, bool),
    ) -> bool {
        let all = frames.iter().fold(Role::default(), |all, frame| all | roles[describe(frame).0.index()]);
        let mut stage = self.first_stage();
        for frame in std::mem::take(frames) {
            let (function, is_inlined) = describe(&frame);
            let recurses = frames.last().is_some_and(|caller| describe(caller).0 == function);
            match self.edit(&mut stage, roles[function.index()], recurses, is_inlined) {
                Edit::Drop => {}
                Edit::Keep => frames.push(frame),
                Edit::Replace => *frames.last_mut().expect("it recurses") = frame,
            }
        }
        self.show(all)
    }
}
