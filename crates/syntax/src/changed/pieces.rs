//! Divides a file into pieces that run separately: statements, heads of functions and clauses, and arms.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::token::{Token, TokenKind};
use crate::execution::{Execution, Position, Role};
use crate::nodes::{CLOSURES, FUNCTIONS, children, field, line_of, named_function, text_of};
use crate::pattern;

const CLASSES: [&str; 6] =
    ["class_definition", "class_declaration", "abstract_class_declaration", "impl_item", "trait_item", "mod_item"];

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) struct Piece<'a> {
    pub at: Position<'a>,
    pub role: Role,
    /// Its own code, without that of the pieces inside it.
    pub tokens: Vec<Token<'a>>,
    pub lines: BTreeSet<u32>,
    /// The local variables that it declares.
    pub locals: Vec<&'a str>,
    pub parent: Option<usize>,
    /// The index in [`Pieces::bodies`] of the list that it stands in.
    pub body: Option<usize>,
    /// The piece itself and all inside it, as indices.
    pub extent: Range<usize>,
    pub scope: Scope,
    pub has_error: bool,
}

/// What lies around a piece.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// A digest of the kinds of construct around it, and of the decorators of its class.
    pub nesting: u64,
    /// The names of the classes and functions around it, and its own.
    pub names: Vec<String>,
    /// The line of the innermost named function, or else of the outermost closure.
    pub function: Option<u32>,
    pub is_named: bool,
    /// The piece lies inside a function, and is not just its head.
    pub is_local: bool,
}

pub(super) struct Body<'a> {
    pub node: Node<'a>,
    pub owner: Option<usize>,
    pub nesting: u64,
    pub pieces: Vec<usize>,
}

/// The pieces of one file, outer ones first.
pub(super) struct Pieces<'a> {
    pub source: &'a str,
    pub root: Node<'a>,
    pub execution: &'static dyn Execution,
    pub all: Vec<Piece<'a>>,
    pub bodies: Vec<Body<'a>>,
}

/// Where the walk is.
#[derive(Clone)]
struct Context {
    piece: Option<usize>,
    body: Option<usize>,
    scope: Scope,
}

/// A comma at the end of a list, and a body's braces.
fn is_layout(at: Position<'_>, is_in_body: bool) -> bool {
    match at.node.kind() {
        "," if at.parent.kind() != "subscript" => {
            let mut after = std::iter::successors(at.node.next_sibling(), Node::next_sibling);
            after.find(|next| !next.is_extra()).is_none_or(|next| [")", "]", "}", ">"].contains(&next.kind()))
        }
        "{" | "}" => is_in_body,
        _ => false,
    }
}

impl Scope {
    /// The scope of a class or a function at `at`.
    fn entering(&self, at: Position<'_>, source: &str) -> Option<Self> {
        let node = field(at.node, &["definition", "declaration"]).unwrap_or(at.node);
        let is_function = FUNCTIONS.contains(&node.kind()) || CLOSURES.contains(&node.kind());
        if ["definition", "declaration"].contains(&at.field) || !(is_function || CLASSES.contains(&node.kind())) {
            return None;
        }
        let mut inner = self.clone();
        let text = |node: Node<'_>| text_of(node, source).to_owned();
        if !is_function {
            inner.names.extend(field(node, &["name", "type"]).map(text));
            let around = [at.node, node].into_iter().flat_map(children).filter(|child| child.kind() == "decorator");
            let decorators: Vec<String> = around.map(|one| text(one).split_whitespace().collect()).collect();
            inner.nesting = digest((self.nesting, decorators, node.child_by_field_name("trait").map(text)));
            return Some(inner);
        }
        let bound = || named_function(at.parent, source).filter(|(_, function)| *function == node).map(|found| found.0);
        let name = named_function(node, source).map(|found| found.0).or_else(bound);
        let receiver = node.child_by_field_name("receiver").map(text);
        let owner = receiver.and_then(|text| Some(pattern!(r"(\w+)(\[.*\])?\)$").captures(&text)?[1].to_owned()));
        inner.names.extend(owner.into_iter().chain(name.map(Into::into)));
        if name.is_some() || self.function.is_none() {
            (inner.function, inner.is_named) = (Some(line_of(node)), name.is_some());
        }
        Some(inner)
    }
}

impl<'a> Pieces<'a> {
    pub fn of(tree: &'a Tree, source: &'a str, execution: &'static dyn Execution) -> Self {
        let root = tree.root_node();
        let mut pieces = Self { source, root, execution, all: Vec::new(), bodies: Vec::new() };
        pieces.walk_children(root, &Context { piece: None, body: None, scope: Scope::default() }, false);
        pieces
    }

    /// Returns how many tokens or groups it added to the current piece. `is_piece` says that `parent` is that piece.
    fn walk_children(&mut self, parent: Node<'a>, context: &Context, is_piece: bool) -> usize {
        let (mut context, is_body) = (Cow::Borrowed(context), self.execution.is_body(parent));
        if is_body {
            let (owner, nesting) = (context.piece, context.scope.nesting);
            self.bodies.push(Body { node: parent, owner, nesting, pieces: Vec::new() });
            context.to_mut().body = Some(self.bodies.len() - 1);
        }
        let (mut cursor, mut added, mut prefixes) = (parent.walk(), 0, Vec::new());
        let mut has_child = cursor.goto_first_child();
        while has_child {
            let at = Position { node: cursor.node(), parent, field: cursor.field_name().unwrap_or_default() };
            let role = if is_layout(at, is_body) { Role::Inert } else { self.execution.role(at, self.source) };
            let mut inner = Cow::Borrowed(&*context);
            // The two branches of an `if` are different places. A decorator does not move its function's body.
            if is_piece && at.node.is_named() && role != Role::Inert {
                let branch = if at.field == "alternative" { at.field } else { "" };
                inner.to_mut().scope.nesting = digest((context.scope.nesting, branch));
            }
            match role {
                Role::Inert if at.node.is_named() && !at.node.is_extra() => prefixes.clear(),
                Role::Inert => {}
                Role::Prefix => prefixes.push(at),
                Role::Part => added += self.walk(at, &inner),
                _ => added += self.add_piece(at, role, std::mem::take(&mut prefixes), &inner),
            }
            has_child = cursor.goto_next_sibling();
        }
        added
    }

    /// Adds a node's tokens to the current piece. Brackets keep its structure, whatever parentheses the source has.
    fn walk(&mut self, at: Position<'a>, context: &Context) -> usize {
        self.walk_as(at, context, false)
    }

    fn walk_as(&mut self, at: Position<'a>, context: &Context, is_piece: bool) -> usize {
        let Some(current) = context.piece else { return 0 };
        let (node, piece) = (at.node, &mut self.all[current]);
        piece.has_error |= node.is_error() || node.is_missing();
        if let Some(token) = Token::of(at, self.source) {
            let is_local = token.kind == TokenKind::Variable && self.execution.declares_local(at, self.source);
            piece.locals.extend(is_local.then(|| text_of(node, self.source)));
            let is_empty = token.text.is_empty();
            if !is_empty {
                piece.lines.extend(line_of(node)..=node.end_position().row as u32 + 1);
                piece.tokens.push(token);
            }
            return usize::from(!is_empty);
        }
        let (start, is_tuple) = (piece.tokens.len(), ["tuple", "expression_list"].contains(&node.kind()));
        piece.tokens.extend(is_tuple.then(|| Token::plain("tuple")));
        let added = usize::from(is_tuple) + self.walk_children(node, context, is_piece);
        if added > 1 {
            let tokens = &mut self.all[current].tokens;
            tokens.insert(start, Token::plain("⟨"));
            tokens.push(Token::plain("⟩"));
        }
        added.min(1)
    }

    /// Returns 1 if the new piece is an operand of the current one, which then gets a placeholder for it.
    fn add_piece(&mut self, at: Position<'a>, role: Role, prefixes: Vec<Position<'a>>, context: &Context) -> usize {
        let index = self.all.len();
        let is_listed = |body: &usize| self.bodies[*body].owner == context.piece && role != Role::Clause;
        let is_operand = role == Role::Arm || (role == Role::Function && CLOSURES.contains(&at.node.kind()));
        let body = context.body.filter(is_listed).filter(|_| !is_operand);
        let scope = context.scope.entering(at, self.source).unwrap_or_else(|| context.scope.clone());
        let is_local = context.scope.function.is_some();
        // An arm is known by its place in its parent, so that swapping two changes both.
        let place =
            context.piece.filter(|_| role == Role::Arm).map(|_| (at.field, at.parent.child(0) == Some(at.node)));
        self.all.push(Piece {
            at,
            role,
            tokens: Vec::new(),
            lines: BTreeSet::new(),
            locals: Vec::new(),
            parent: context.piece,
            body,
            extent: index..index,
            scope: Scope { is_local, nesting: digest((scope.nesting, place)), ..scope.clone() },
            has_error: false,
        });
        body.inspect(|body| self.bodies[*body].pieces.push(index));
        let kind = if matches!(role, Role::Function | Role::Arm) {
            ""
        } else {
            field(at.node, &["definition"]).unwrap_or(at.node).kind()
        };
        let inner = Context {
            piece: Some(index),
            body: None,
            scope: Scope { nesting: digest((scope.nesting, kind)), ..scope },
        };
        prefixes.into_iter().for_each(|prefix| _ = self.walk(prefix, &inner));
        self.walk_as(at, &inner, true);
        self.all[index].extent.end = self.all.len();
        let parent = context.piece.filter(|_| is_operand);
        parent.inspect(|parent| self.all[*parent].tokens.push(Token::plain("_")));
        usize::from(parent.is_some())
    }
}

impl Piece<'_> {
    /// Equal for pieces with the same code in the same kind of place.
    pub fn key(&self) -> u64 {
        digest((self.role, &self.tokens, self.scope.nesting, &self.scope.names))
    }

    /// The names of the variables and functions in its own code.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter(|token| token.kind == TokenKind::Variable).map(|token| &*token.text)
    }

    pub fn first_line(&self) -> u32 {
        self.lines.first().copied().unwrap_or_else(|| line_of(self.at.node))
    }
}
