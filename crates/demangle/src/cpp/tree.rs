//! The syntax tree of a C++ name, in two flat arrays so that a name costs few allocations.

use std::ops::Index;

#[derive(Clone, Copy)]
pub(super) struct NodeId(u32);

#[derive(Clone, Copy, Default)]
pub(super) struct List {
    start: u32,
    len: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Qualifiers(u8);

impl Qualifiers {
    pub(super) const CONST: Self = Self(1);
    pub(super) const VOLATILE: Self = Self(2);
    pub(super) const RESTRICT: Self = Self(4);
    pub(super) const LVALUE: Self = Self(8);
    pub(super) const RVALUE: Self = Self(16);
    pub(super) const NOEXCEPT: Self = Self(32);

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn spellings(self) -> impl Iterator<Item = &'static str> {
        const SPELLINGS: [&str; 6] = [" const", " volatile", " restrict", " &", " &&", " noexcept"];
        (0..self.0.bit_width() as usize).filter(move |bit| self.0 & (1 << bit) != 0).map(|bit| SPELLINGS[bit])
    }
}

/// A class that the ABI abbreviates, such as `Ss`.
pub(super) struct StandardClass {
    pub(super) usual: &'static str,
    pub(super) spelled_out: &'static str,
    pub(super) constructor: &'static str,
}

#[derive(Clone, Copy)]
pub(super) struct FunctionType {
    pub(super) returns: Option<NodeId>,
    pub(super) parameters: List,
    pub(super) qualifiers: Qualifiers,
}

#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Identifier(&'a str),
    /// A built-in type or punctuation.
    Text(&'a str),
    Number(u32),
    /// Nodes printed one after another.
    Sequence(List),
    /// Nodes printed with commas between them.
    Commas(List),
    Standard(&'static StandardClass),
    Scoped(NodeId, NodeId),
    /// An entity declared inside a function.
    Local(NodeId, NodeId),
    Template(NodeId, List),
    AbiTagged(NodeId, NodeId),
    Operator(&'static str),
    Conversion(NodeId),
    Constructor {
        class: NodeId,
    },
    Destructor {
        class: NodeId,
        is_deleting: bool,
    },
    Lambda {
        parameters: List,
        number: u32,
    },
    Function(NodeId, FunctionType),
    /// A thunk or the like, and the function it leads to.
    Special(&'static str, NodeId),

    Qualified(NodeId, Qualifiers),
    Pointer(NodeId),
    Reference {
        target: NodeId,
        is_rvalue: bool,
    },
    MemberPointer {
        class: NodeId,
        member: NodeId,
    },
    Array {
        length: Option<NodeId>,
        element: NodeId,
    },
    FunctionType(FunctionType),
    /// Resolved when printed: a substitution can carry it into another function's scope.
    TemplateParameter(u32),
    Pack(List),
    PackExpansion(NodeId),

    FunctionParameter(u32),
    /// An expression that needs parentheses unless it is a name.
    Operand(NodeId),
}

pub(super) struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    list_items: Vec<NodeId>,
}

impl<'a> Tree<'a> {
    pub(super) fn new() -> Self {
        Tree { nodes: Vec::with_capacity(40), list_items: Vec::with_capacity(32) }
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub(super) fn add_list(&mut self, items: &[NodeId]) -> List {
        let list = List { start: self.list_items.len() as u32, len: items.len() as u32 };
        self.list_items.extend_from_slice(items);
        list
    }

    /// The innermost part of a name, without its scope, arguments and tags.
    pub(super) fn last_component(&self, mut name: NodeId) -> NodeId {
        while let Node::Scoped(_, inner)
        | Node::Local(_, inner)
        | Node::Template(inner, _)
        | Node::AbiTagged(inner, _) = self[name]
        {
            name = inner;
        }
        name
    }

    /// The arguments of the function that `name` names, if it is a template.
    pub(super) fn template_arguments(&self, mut name: NodeId) -> Option<List> {
        loop {
            match self[name] {
                Node::Local(_, entity) | Node::Scoped(_, entity) => name = entity,
                Node::Template(_, arguments) => return Some(arguments),
                _ => return None,
            }
        }
    }
}

impl<'a> Index<NodeId> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }
}

impl Index<List> for Tree<'_> {
    type Output = [NodeId];

    fn index(&self, list: List) -> &[NodeId] {
        &self.list_items[list.start as usize..][..list.len as usize]
    }
}
