//! Moves a function's `alloca`s to `addrspace(5)`, with the accesses and addresses that use them.
//!
//! ```text
//! %x = alloca i32        %x = alloca i32, addrspace(5)  %"x.flat" = addrspacecast ...
//! store i32 0, ptr %x    store i32 0, ptr addrspace(5) %x
//! call void @f(ptr %x)   call void @f(ptr %"x.flat")
//! ```
//!
//! An access through a cast would keep the object in scratch, so only a pointer that escapes is cast.

use std::collections::BTreeMap;
use std::ops::Range;

use lowerlens_syntax::ll::{self, TokenKind};

use super::Edits;

const SPACE: &str = " addrspace(5)";

/// The intrinsics that have a variant for each address space.
const OVERLOADED: [&str; 4] =
    ["@llvm.lifetime.", "@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset."];

/// A pointer that is now private.
struct Pointer {
    last_token: usize,
    escapes: bool,
}

/// Returns whether there was anything to move.
pub(super) fn move_allocas(tree: &ll::Tree<'_>, body: &ll::Body, edits: &mut Edits<'_>) -> bool {
    let statements = || tree.statements[body.statements.clone()].iter().map(|it| it.tokens.clone());
    let mut private: BTreeMap<&str, Pointer> = BTreeMap::new();
    for tokens in statements().filter(|it| tree.kind(it.start + 1) == TokenKind::Equal) {
        let is_attachment = |&token: &usize| {
            tree.kind(token) == TokenKind::Comma && tree.kind(token + 1) == TokenKind::MetadataName
        };
        let end = tokens.clone().find(is_attachment).unwrap_or(tokens.end);
        let base = (tokens.start + 3..end).find(|&token| {
            private.contains_key(tree.spelling(token)) && pointer_type(tree, token).is_some()
        });
        let is_placed =
            |token: usize| tree.spelling(token) == "," && tree.is_word(token + 1, "addrspace");
        match (tree.spelling(tokens.start + 2), base) {
            ("alloca", _) if !tokens.clone().any(is_placed) => {
                edits.insert(tree.tokens[end - 1].range.end(), format!(",{SPACE}"));
            }
            // With a vector among its indices, it yields a vector of pointers.
            ("getelementptr", Some(base))
                if !(base..end).any(|it| tree.kind(it) == TokenKind::Less) => {}
            ("bitcast", Some(_)) if is_pointer(tree, end - 1) => add_space(tree, end - 1, edits),
            _ => continue,
        }
        private.insert(
            tree.spelling(tokens.start),
            Pointer { last_token: tokens.end - 1, escapes: false },
        );
    }
    for tokens in statements().filter(|_| !private.is_empty()).collect::<Vec<_>>() {
        rewrite_uses(tree, tokens, &mut private, edits);
    }
    for (name, pointer) in private.iter().filter(|(_, pointer)| pointer.escapes) {
        let cast = format!(" {} = addrspacecast ptr{SPACE} {name} to ptr", flat(name));
        edits.insert(tree.tokens[pointer.last_token].range.end(), cast);
    }
    !private.is_empty()
}

fn rewrite_uses(
    tree: &ll::Tree<'_>,
    tokens: Range<usize>,
    private: &mut BTreeMap<&str, Pointer>,
    edits: &mut Edits<'_>,
) {
    let has_result = tree.kind(tokens.start + 1) == TokenKind::Equal;
    let first = tokens.start + if has_result { 2 } else { 0 };
    let derives = has_result && private.contains_key(tree.spelling(tokens.start));
    let callee = tokens.clone().find(|&token| {
        tree.kind(token) == TokenKind::Global && tree.kind(token + 1) == TokenKind::LParen
    });
    let name = callee.map_or("", |callee| tree.spelling(callee));
    let is_overloaded = OVERLOADED.iter().any(|prefix| name.starts_with(prefix));
    let is_debug = tree.kind(first) == TokenKind::DebugRecord || name.starts_with("@llvm.dbg.");
    let mut segments: Vec<_> = name.split('.').collect();
    let (mut depth, mut commas) = (0, 0);
    for token in first..tokens.end {
        depth += tree.kind(token).nesting();
        commas += usize::from(depth == 0 && tree.kind(token) == TokenKind::Comma);
        let Some(pointer) = private.get_mut(tree.spelling(token)) else { continue };
        let (opcode, spelled_type) = (tree.spelling(first), pointer_type(tree, token));
        let is_address = match opcode {
            "load" => true,
            "store" => commas > 0,
            "atomicrmw" | "cmpxchg" => commas == 0,
            _ => derives || is_overloaded || is_debug,
        };
        // Anything else with this spelling is a type of the same name.
        let shares_type =
            matches!((opcode, tree.spelling(token - 1)), ("icmp", ",") | ("phi", "["));
        if let Some(spelled_type) = spelled_type.filter(|_| is_address) {
            add_space(tree, spelled_type, edits);
            let position = (first..spelled_type).filter(|&it| is_pointer(tree, it)).count();
            let mut spaces = segments.iter_mut().skip(2).filter(|it| it.starts_with('p'));
            spaces.nth(position).into_iter().for_each(|space| *space = "p5");
        } else if spelled_type.is_some() || shares_type {
            pointer.escapes = true;
            edits.replace(tree.tokens[token].range, flat(tree.spelling(token)));
        }
    }
    // An intrinsic needs no declaration.
    if let Some(callee) = callee.filter(|_| is_overloaded) {
        edits.replace(tree.tokens[callee].range, segments.join("."));
    }
}

fn flat(name: &str) -> String {
    format!("%\"{}.flat\"", name[1..].trim_matches('"'))
}

fn is_pointer(tree: &ll::Tree<'_>, token: usize) -> bool {
    tree.is_word(token, "ptr") || tree.kind(token) == TokenKind::Star
}

/// The `ptr` or `*` in front of a value, past its parameter attributes.
fn pointer_type(tree: &ll::Tree<'_>, value: usize) -> Option<usize> {
    let mut depth = 0;
    let outermost = (0..value).rev().filter(|&token| {
        let was_inside = depth < 0;
        depth += tree.kind(token).nesting();
        !was_inside && depth >= 0
    });
    let is_attribute = |token| {
        matches!(tree.kind(token), TokenKind::Word | TokenKind::Integer)
            && !tree.is_word(token, "to")
    };
    let mut before = outermost.skip_while(|&token| is_attribute(token) && !is_pointer(tree, token));
    before.next().filter(|&token| is_pointer(tree, token))
}

fn add_space(tree: &ll::Tree<'_>, pointer: usize, edits: &mut Edits<'_>) {
    let range = tree.tokens[pointer].range;
    edits.insert(if tree.is_word(pointer, "ptr") { range.end() } else { range.start() }, SPACE);
}
