//! What a language says about its syntax tree, so that changed code can be found and marked.

use std::ops::Range;

use tree_sitter::Node;

use crate::nodes::text_of;

/// Stands for the call in a marker's text.
pub(crate) const CALL: &str = "\0";

/// A node, and where it hangs in its tree.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub node: Node<'a>,
    pub parent: Node<'a>,
    /// Empty if the grammar does not name the node's field.
    pub field: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Cannot alter behaviour: a comment, a type, a redundant bracket.
    Inert,
    /// A part of the piece around it.
    Part,
    /// A part of the piece after it, such as an attribute.
    Prefix,
    Statement,
    /// A function's name, parameters and decorators.
    Function,
    /// The head of an `else`, a `catch` or a `case`.
    Clause,
    /// An operand that is evaluated only sometimes, such as the right side of `&&`.
    Arm,
}

/// Text that is inserted before and after a range of the source. One of the two holds [`CALL`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub range: Range<usize>,
    pub open: String,
    pub close: String,
}

impl Marker {
    pub fn new(range: Range<usize>, open: &str, close: &str) -> Self {
        Self { range, open: open.into(), close: close.into() }
    }

    pub fn around(node: Node<'_>, open: &str, close: &str) -> Self {
        Self::new(node.byte_range(), open, close)
    }

    /// Inserts `text` before the closing brace of a block.
    pub fn before_brace(block: Node<'_>, text: &str) -> Self {
        Self::new(block.start_byte()..block.end_byte().saturating_sub(1), "", text)
    }
}

/// What shows that a piece of code ran.
pub enum Reach<'a> {
    At(Marker),
    /// Control entered this body, or reached this other piece.
    Entry(Node<'a>),
    /// The piece only declares something, so it is enough that its file was loaded or compiled.
    Declaration,
    /// The piece runs, but can hold no marker.
    Unmeasurable,
}

/// What a name at the top of a file stands for.
#[derive(Clone, Copy, Debug)]
pub enum Binding<'a> {
    /// `name` is empty if it is the module itself.
    Import {
        module: &'a str,
        name: &'a str,
    },
    Definition(Node<'a>),
}

/// The name under which a wildcard import is listed.
pub(crate) const ANY_NAME: &str = "*";

/// A deleted clause, and what the new version has around its place.
pub struct DeletedClause<'a> {
    pub kind: &'a str,
    /// The node that would be its parent.
    pub holder: Node<'a>,
    /// The clause that follows its place.
    pub next: Option<Node<'a>>,
}

pub trait Execution: Sync {
    fn role(&self, at: Position<'_>, source: &str) -> Role;

    /// Whether the node holds a list of statements or declarations.
    fn is_body(&self, node: Node<'_>) -> bool;

    fn reach<'a>(&self, at: Position<'a>, role: Role, source: &str) -> Reach<'a>;

    /// What shows that control reached the end of a body.
    fn end_of<'a>(&self, body: Node<'a>, source: &str) -> Reach<'a>;

    /// What shows that control went where a deleted clause would have taken it. `None` if it is enough to reach the
    /// statement, as for `finally`.
    fn without<'a>(&self, clause: &DeletedClause<'a>, source: &str) -> Option<Reach<'a>>;

    /// The names that a statement at the top of a file defines or imports for the running program.
    fn bindings<'a>(&self, statement: Node<'a>, source: &'a str) -> Vec<(&'a str, Binding<'a>)> {
        Vec::from_iter(
            statement.child_by_field_name("name").map(|name| (text_of(name, source), Binding::Definition(statement))),
        )
    }

    /// A marker that runs when the file is loaded. `None` if loading runs nothing.
    fn load(&self, root: Node<'_>, source: &str) -> Option<Marker>;

    /// Where the collector's header goes, which must come before all markers.
    fn header(&self, _root: Node<'_>, _source: &str) -> Option<Marker> {
        None
    }

    /// The expression that calls the collector `name`.
    fn call(&self, name: &str, marker: u32) -> String {
        format!("{name}({marker})")
    }

    /// The expression that tells the collector `name` of a function's call.
    fn entry_call(&self, name: &str, marker: u32, arguments: &str) -> String {
        format!("{name}({marker}, {arguments})")
    }

    /// Whether an identifier declares a local variable, or a parameter whose name callers cannot see.
    fn declares_local(&self, at: Position<'_>, source: &str) -> bool;
}
