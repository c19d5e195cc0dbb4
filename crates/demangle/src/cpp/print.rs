//! Prints a parsed C++ name in the style of `c++filt`.
//!
//! A declarator wraps around what it declares, as in `void (*f())(int)`, so a type is printed in two halves.

use std::fmt::Write;

use super::tree::{FunctionType, List, Node, NodeId, Qualifiers, Tree};
use crate::limits::Budget;
use crate::registry::Detail;

pub(super) fn print(tree: &Tree<'_>, root: NodeId, detail: Detail, out: &mut String) -> Option<()> {
    let budget = Budget::new(out);
    let mut printer = Printer { tree, out, detail, budget, scopes: Vec::new(), pack_len: None };
    printer.symbol(root)?;
    printer.budget.has_room(printer.out).then_some(())
}

/// What template parameters mean at one place in a name.
#[derive(Clone, Copy, Default)]
struct Context {
    /// An index into `Printer::scopes`.
    scope: Option<u32>,
    /// Which element of each pack the enclosing expansion has reached.
    pack_element: Option<u16>,
    /// A generic lambda's parameters are its own, and have no arguments.
    is_in_lambda: bool,
}

/// The arguments of a function template, and the context that they were written in.
#[derive(Clone, Copy)]
struct Scope {
    arguments: List,
    outer: Context,
}

struct Printer<'p, 'a> {
    tree: &'p Tree<'a>,
    out: &'p mut String,
    detail: Detail,
    budget: Budget,
    scopes: Vec<Scope>,
    /// The length of the pack that the innermost expansion has met.
    pack_len: Option<usize>,
}

impl Printer<'_, '_> {
    fn symbol(&mut self, id: NodeId) -> Option<()> {
        match self.tree[id] {
            Node::Special(role, subject) => {
                self.push(role)?;
                self.symbol(subject)
            }
            Node::Function(name, type_) => {
                self.function(name, type_, self.detail == Detail::Full, Context::default())?;
                let is_deleting = matches!(
                    self.tree[self.tree.last_component(name)],
                    Node::Destructor { is_deleting: true, .. }
                );
                self.push(if is_deleting && self.detail == Detail::Signature { " [deleting]" } else { "" })
            }
            _ => self.whole(id, Context::default()),
        }
    }

    fn whole(&mut self, id: NodeId, context: Context) -> Option<()> {
        match self.tree[id] {
            // Most nodes are leaves.
            Node::Identifier(text) | Node::Text(text) => self.push(text),
            Node::Scoped(..) | Node::Template(..) => self.left(id, context),
            _ => self.left(id, context).and_then(|()| self.right(id, context)),
        }
    }

    fn left(&mut self, id: NodeId, context: Context) -> Option<()> {
        self.budget.descend(self.out)?;
        let (id, context) = self.resolve(id, context)?;
        match self.tree[id] {
            Node::Qualified(inner, qualifiers) => {
                self.left(inner, context)?;
                let repeated = self.qualifiers_of(inner, context)?;
                self.qualifiers(qualifiers.without(repeated))
            }
            Node::Pointer(target) => self.open_declarator(target, context).and_then(|_| self.push("*")),
            Node::Reference { .. } => {
                let (target, context, is_rvalue) = self.collapse_references(id, context)?;
                self.open_declarator(target, context)?;
                self.push(if is_rvalue { "&&" } else { "&" })
            }
            Node::MemberPointer { class, member } => {
                if !self.open_declarator(member, context)? {
                    self.push(" ")?;
                }
                self.whole(class, context)?;
                self.push("::*")
            }
            Node::Array { element, .. } => self.left(element, context),
            Node::FunctionType(type_) => self.return_type(type_.returns?, context),
            node => self.name_or_expression(node, context),
        }?;
        self.budget.ascend();
        Some(())
    }

    fn right(&mut self, id: NodeId, context: Context) -> Option<()> {
        self.budget.descend(self.out)?;
        let (id, context) = self.resolve(id, context)?;
        match self.tree[id] {
            Node::Qualified(inner, _) => self.right(inner, context)?,
            Node::Pointer(target) | Node::MemberPointer { member: target, .. } => {
                self.close_declarator(target, context)?
            }
            Node::Reference { .. } => {
                let (target, context, _) = self.collapse_references(id, context)?;
                self.close_declarator(target, context)?;
            }
            Node::Array { length, element } => {
                self.push(if self.out.ends_with(']') { "[" } else { " [" })?;
                length.map_or(Some(()), |length| self.whole(length, context))?;
                self.push("]")?;
                self.right(element, context)?;
            }
            Node::FunctionType(type_) => {
                self.parameters(type_, context)?;
                self.right(type_.returns?, context)?;
            }
            _ => {}
        }
        self.budget.ascend();
        Some(())
    }

    fn name_or_expression(&mut self, node: Node<'_>, context: Context) -> Option<()> {
        let tree = self.tree;
        match node {
            Node::Identifier(text) | Node::Text(text) => self.push(text),
            Node::Number(number) => write!(self.out, "{number}").ok(),
            Node::Sequence(parts) => tree[parts].iter().try_for_each(|&part| self.whole(part, context)),
            Node::Commas(items) | Node::Pack(items) => self.commas(items, context),
            Node::Standard(class) => {
                self.push(if self.detail == Detail::Full { class.spelled_out } else { class.usual })
            }
            Node::Scoped(outer, inner) | Node::Local(outer, inner) => {
                match tree[outer] {
                    Node::Function(name, type_) => self.function(name, type_, false, context)?,
                    _ => self.whole(outer, context)?,
                }
                self.push("::")?;
                self.whole(inner, context)
            }
            Node::Template(name, arguments) => self.template(name, arguments, context),
            Node::AbiTagged(name, tag) => {
                self.whole(name, context).and_then(|()| self.enclosed("[abi:", tag, "]", context))
            }
            Node::Operator(symbol) => self.push("operator").and_then(|()| self.push(symbol)),
            Node::Conversion(target) => self.enclosed("operator ", target, "", context),
            Node::Constructor { class } => self.constructor_name(class, context),
            Node::Destructor { class, .. } => {
                self.push("~").and_then(|()| self.constructor_name(class, context))
            }
            Node::Lambda { parameters, number } => {
                self.push("{lambda(")?;
                self.commas(parameters, Context { is_in_lambda: true, ..context })?;
                write!(self.out, ")#{number}}}").ok()
            }
            Node::Function(name, type_) => self.function(name, type_, true, context),
            Node::Special(role, subject) => self.enclosed(role, subject, "", context),
            Node::TemplateParameter(index) => write!(self.out, "auto:{}", u64::from(index) + 1).ok(),
            Node::PackExpansion(pattern) => self.expand(pattern, context),
            Node::FunctionParameter(number) => write!(self.out, "{{parm#{number}}}").ok(),
            Node::Operand(inner) => match tree[inner] {
                Node::Identifier(_) | Node::Scoped(..) | Node::FunctionParameter(_) => {
                    self.whole(inner, context)
                }
                _ => self.enclosed("(", inner, ")", context),
            },
            Node::Qualified(..)
            | Node::Pointer(_)
            | Node::Reference { .. }
            | Node::MemberPointer { .. }
            | Node::Array { .. }
            | Node::FunctionType(_) => None,
        }
    }

    fn function(
        &mut self,
        name: NodeId,
        type_: FunctionType,
        shows_return_type: bool,
        outer: Context,
    ) -> Option<()> {
        let inner =
            self.tree.template_arguments(name).map_or(outer, |arguments| self.enter(arguments, outer));
        let returns = type_.returns.filter(|_| shows_return_type);
        returns.map_or(Some(()), |returns| self.return_type(returns, inner))?;
        self.whole(name, outer)?;
        self.parameters(type_, inner)?;
        returns.map_or(Some(()), |returns| self.right(returns, inner))
    }

    fn enter(&mut self, arguments: List, outer: Context) -> Context {
        self.scopes.push(Scope { arguments, outer });
        Context { scope: Some(self.scopes.len() as u32 - 1), ..Context::default() }
    }

    fn return_type(&mut self, returns: NodeId, context: Context) -> Option<()> {
        self.left(returns, context)?;
        let left_end = self.out.len();
        self.right(returns, context)?;
        let has_right_half = self.out.len() > left_end;
        self.discard_from(left_end)?;
        self.push(if has_right_half { "" } else { " " })
    }

    fn parameters(&mut self, type_: FunctionType, context: Context) -> Option<()> {
        self.push("(")?;
        self.commas(type_.parameters, context)?;
        self.push(")")?;
        self.qualifiers(type_.qualifiers)
    }

    fn qualifiers(&mut self, qualifiers: Qualifiers) -> Option<()> {
        qualifiers.spellings().try_for_each(|spelling| self.push(spelling))
    }

    fn template(&mut self, name: NodeId, arguments: List, context: Context) -> Option<()> {
        // The name of `operator T<int>` mentions its own arguments.
        let last = if let Node::Scoped(_, last) = self.tree[name] { last } else { name };
        let name_context = if matches!(self.tree[last], Node::Conversion(_)) {
            self.enter(arguments, context)
        } else {
            context
        };
        self.whole(name, name_context)?;
        self.push(if self.out.ends_with('<') { " <" } else { "<" })?;
        self.commas(arguments, context)?;
        self.push(if self.out.ends_with('>') { " >" } else { ">" })
    }

    fn constructor_name(&mut self, class: NodeId, context: Context) -> Option<()> {
        match self.tree[class] {
            Node::Standard(class) => self.push(class.constructor),
            _ => self.whole(class, context),
        }
    }

    /// An empty pack takes no comma.
    fn commas(&mut self, items: List, context: Context) -> Option<()> {
        let (tree, start) = (self.tree, self.out.len());
        for &item in &tree[items] {
            let before_comma = self.out.len();
            if before_comma > start {
                self.push(", ")?;
            }
            let after_comma = self.out.len();
            self.whole(item, context)?;
            if self.out.len() == after_comma {
                self.out.truncate(before_comma);
            }
        }
        Some(())
    }

    /// Printing the first element finds the pack, and so how many more there are.
    fn expand(&mut self, pattern: NodeId, context: Context) -> Option<()> {
        let (outer_pack_len, start) = (self.pack_len.take(), self.out.len());
        self.whole(pattern, Context { pack_element: Some(0), ..context })?;
        match self.pack_len {
            None => self.push("...")?,
            Some(0) => self.discard_from(start)?,
            Some(len) => {
                for element in 1..u16::try_from(len).ok()? {
                    self.enclosed(", ", pattern, "", Context { pack_element: Some(element), ..context })?;
                }
            }
        }
        self.pack_len = outer_pack_len;
        Some(())
    }

    /// Prints the left half of what is pointed to, and says whether it took a parenthesis.
    fn open_declarator(&mut self, target: NodeId, context: Context) -> Option<bool> {
        self.left(target, context)?;
        let opening = self.parenthesis_for(target, context)?;
        self.push(opening).map(|()| !opening.is_empty())
    }

    fn close_declarator(&mut self, target: NodeId, context: Context) -> Option<()> {
        if !self.parenthesis_for(target, context)?.is_empty() {
            self.push(")")?;
        }
        self.right(target, context)
    }

    fn parenthesis_for(&mut self, mut target: NodeId, mut context: Context) -> Option<&'static str> {
        loop {
            self.budget.step()?;
            (target, context) = self.resolve(target, context)?;
            match self.tree[target] {
                Node::Qualified(inner, _) => target = inner,
                Node::FunctionType(_) => return Some("("),
                Node::Array { .. } => return Some(" ("),
                _ => return Some(""),
            }
        }
    }

    /// `T const` adds nothing when `T` is already const.
    fn qualifiers_of(&mut self, id: NodeId, context: Context) -> Option<Qualifiers> {
        let (id, _) = self.resolve(id, context)?;
        Some(if let Node::Qualified(_, qualifiers) = self.tree[id] {
            qualifiers
        } else {
            Qualifiers::default()
        })
    }

    /// A reference to a reference is one reference, and an rvalue one only if both are.
    fn collapse_references(
        &mut self,
        mut id: NodeId,
        mut context: Context,
    ) -> Option<(NodeId, Context, bool)> {
        let mut are_all_rvalue = true;
        while let Node::Reference { target, is_rvalue } = self.tree[id] {
            self.budget.step()?;
            are_all_rvalue &= is_rvalue;
            (id, context) = self.resolve(target, context)?;
        }
        Some((id, context, are_all_rvalue))
    }

    /// Replaces a template parameter by its argument.
    fn resolve(&mut self, mut id: NodeId, mut context: Context) -> Option<(NodeId, Context)> {
        while let Node::TemplateParameter(index) = self.tree[id]
            && !context.is_in_lambda
        {
            self.budget.step()?;
            let scope = self.scopes[context.scope? as usize];
            id = *self.tree[scope.arguments].get(index as usize)?;
            if let (Node::Pack(elements), Some(element)) = (self.tree[id], context.pack_element) {
                let elements = &self.tree[elements];
                self.pack_len.get_or_insert(elements.len());
                id = elements.get(usize::from(element)).copied().unwrap_or(id);
            }
            context = scope.outer;
        }
        Some((id, context))
    }

    fn enclosed(&mut self, before: &str, inner: NodeId, after: &str, context: Context) -> Option<()> {
        self.push(before)?;
        self.whole(inner, context)?;
        self.push(after)
    }

    /// Discarded text escapes the limit on size, so it counts against the one on time.
    fn discard_from(&mut self, start: usize) -> Option<()> {
        self.budget.spend(self.out.len() - start)?;
        self.out.truncate(start);
        Some(())
    }

    #[inline]
    fn push(&mut self, text: &str) -> Option<()> {
        self.out.push_str(text);
        self.budget.has_room(self.out).then_some(())
    }
}
