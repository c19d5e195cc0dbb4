//! Parses the Itanium grammar without backtracking, so in time linear in the name.

mod expressions;
mod names;
mod types;

use super::tree::{FunctionType, List, Node, NodeId, Tree};
use crate::cursor::Cursor;
use crate::limits::MAX_DEPTH;
use crate::registry::Detail;

pub(super) struct Parsed<'a> {
    pub(super) tree: Tree<'a>,
    pub(super) root: NodeId,
}

pub(super) enum Failure {
    UnknownGrammar,
    TooDeep,
}

/// For a label, the function's parameters are not read.
pub(super) fn parse(stem: &str, detail: Detail) -> Result<Parsed<'_>, Failure> {
    let (parser, root) = parse_in_either_dialect(stem, detail, false)?;
    Ok(Parsed { tree: parser.tree, root })
}

/// The offset of each digit that picks a constructor's or destructor's variant.
pub(super) fn variant_offsets(stem: &str) -> Option<Vec<usize>> {
    parse_in_either_dialect(stem, Detail::Label, true).ok()?.0.variant_offsets
}

/// The compilers disagree on how `A<T>::value` is spelled, and nothing local tells which one wrote a name.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Clang,
    Gcc,
}

fn parse_in_either_dialect(
    stem: &str,
    detail: Detail,
    finds_variants: bool,
) -> Result<(Parser<'_>, NodeId), Failure> {
    let mut failure = Failure::UnknownGrammar;
    for dialect in [Dialect::Clang, Dialect::Gcc] {
        let mut parser = Parser {
            input: Cursor::new(stem),
            tree: Tree::new(),
            substitutions: Vec::with_capacity(32),
            open_lists: Vec::new(),
            variant_offsets: finds_variants.then(Vec::new),
            dialect,
            depth: 0,
            was_too_deep: false,
            is_in_conversion: false,
        };
        match parser.input.eat_pair(b"_Z").then(|| parser.encoding(detail)).flatten() {
            Some(root) if detail == Detail::Label || parser.input.is_at_end() => return Ok((parser, root)),
            _ if parser.was_too_deep => failure = Failure::TooDeep,
            _ => {}
        }
    }
    Err(failure)
}

struct Parser<'a> {
    input: Cursor<'a>,
    tree: Tree<'a>,
    substitutions: Vec<NodeId>,
    /// The items so far of every list being read, outermost first.
    open_lists: Vec<NodeId>,
    variant_offsets: Option<Vec<usize>>,
    dialect: Dialect,
    depth: u32,
    was_too_deep: bool,
    /// In `operator T<int>`, the arguments belong to the operator and not to `T`.
    is_in_conversion: bool,
}

impl<'a> Parser<'a> {
    fn encoding(&mut self, detail: Detail) -> Option<NodeId> {
        self.nested(|parser| {
            if matches!(parser.input.peek(), b'T' | b'G') {
                return parser.special_name(detail);
            }
            let (name, qualifiers) = parser.name()?;
            if detail == Detail::Label || parser.input.is_at_end() || parser.input.peek() == b'E' {
                return Some(name);
            }
            let returns = if parser.has_return_type(name) { Some(parser.type_()?) } else { None };
            let parameters = parser.parameters()?;
            parser.skip_requires_clause()?;
            parser.add(Node::Function(name, FunctionType { returns, parameters, qualifiers }))
        })
    }

    fn has_return_type(&self, name: NodeId) -> bool {
        self.tree.template_arguments(name).is_some()
            && !matches!(
                self.tree[self.tree.last_component(name)],
                Node::Constructor { .. } | Node::Destructor { .. } | Node::Conversion(_)
            )
    }

    fn special_name(&mut self, detail: Detail) -> Option<NodeId> {
        let (role, subject) = match &[self.input.next()?, self.input.next()?] {
            b"TV" => ("vtable for ", self.type_()?),
            b"TT" => ("VTT for ", self.type_()?),
            b"TI" => ("typeinfo for ", self.type_()?),
            b"TS" => ("typeinfo name for ", self.type_()?),
            b"TA" => ("template parameter object for ", self.template_argument()?),
            b"TH" => ("TLS init function for ", self.name()?.0),
            b"TW" => ("TLS wrapper function for ", self.name()?.0),
            b"GV" => ("guard variable for ", self.name()?.0),
            b"GA" => ("hidden alias for ", self.encoding(detail)?),
            b"GT" if self.input.eat(b't') => ("transaction clone for ", self.encoding(detail)?),
            b"GT" if self.input.eat(b'n') => ("non-transaction clone for ", self.encoding(detail)?),
            b"GR" => {
                let name = self.name()?.0;
                // Old compilers do not number temporaries.
                if !self.input.is_at_end() {
                    self.sequence_number()?;
                }
                ("reference temporary for ", name)
            }
            b"TC" => {
                let derived = self.type_()?;
                self.skip_offsets(1)?;
                let parts = [self.type_()?, self.text("-in-"), derived];
                ("construction vtable for ", self.sequence(&parts)?)
            }
            b"Th" => ("non-virtual thunk to ", self.skip_offsets(1).and_then(|()| self.encoding(detail))?),
            b"Tv" => ("virtual thunk to ", self.skip_offsets(2).and_then(|()| self.encoding(detail))?),
            b"Tc" => {
                for _this_and_result in 0..2 {
                    let count = if self.input.next()? == b'v' { 2 } else { 1 };
                    self.skip_offsets(count)?;
                }
                ("covariant return thunk to ", self.encoding(detail)?)
            }
            _ => return None,
        };
        self.add(Node::Special(role, subject))
    }

    fn skip_offsets(&mut self, count: usize) -> Option<()> {
        (0..count).try_for_each(|_| {
            self.input.eat(b'n');
            self.input.decimal()?;
            self.input.expect(b'_')
        })
    }

    /// `_` is 0, `0_` is 1, and so on in base 36.
    fn sequence_number(&mut self) -> Option<u32> {
        if self.input.eat(b'_') {
            return Some(0);
        }
        let mut value = 0_u32;
        while !self.input.eat(b'_') {
            let digit = self.input.next().filter(|digit| !digit.is_ascii_lowercase())?;
            value = value.checked_mul(36)?.checked_add(char::from(digit).to_digit(36)?)?;
        }
        value.checked_add(1)
    }

    /// `_` is 0, `0_` is 1, and so on in base 10.
    fn index(&mut self) -> Option<u32> {
        let index = if self.input.peek() == b'_' { 0 } else { self.input.decimal()?.checked_add(1)? };
        self.input.expect(b'_').map(|()| index)
    }

    /// An index as people count, from 1.
    fn ordinal(&mut self) -> Option<u32> {
        self.index()?.checked_add(1)
    }

    /// Every cycle of the grammar passes through here.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            self.was_too_deep = true;
            return None;
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn list_until(
        &mut self,
        is_done: impl Fn(&mut Self) -> bool,
        item: impl Fn(&mut Self) -> Option<NodeId>,
    ) -> Option<List> {
        let start = self.open_lists.len();
        while !is_done(self) {
            let item = item(self)?;
            self.open_lists.push(item);
        }
        let list = self.tree.add_list(&self.open_lists[start..]);
        self.open_lists.truncate(start);
        Some(list)
    }

    /// Items up to and including `E`.
    fn list(&mut self, item: impl Fn(&mut Self) -> Option<NodeId>) -> Option<List> {
        self.list_until(|parser| parser.input.eat(b'E'), item)
    }

    fn add(&mut self, node: Node<'a>) -> Option<NodeId> {
        Some(self.tree.add(node))
    }

    fn text(&mut self, text: &'a str) -> NodeId {
        self.tree.add(Node::Text(text))
    }

    fn sequence(&mut self, parts: &[NodeId]) -> Option<NodeId> {
        let parts = self.tree.add_list(parts);
        self.add(Node::Sequence(parts))
    }

    fn between(&mut self, before: &'a str, inner: NodeId, after: &'a str) -> Option<NodeId> {
        let parts = [self.text(before), inner, self.text(after)];
        self.sequence(&parts)
    }
}
