//! Compares functions up to value names, the order of the phis in a block and the order of a
//! phi's inputs. Metadata and attribute groups count by their content, not their numbers.
//!
//! It reads the tokens of what `opt -S` prints, so it does not rest on the product's typed IR.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use lowerlens_syntax::EntityKind;
use lowerlens_syntax::ll::{Body, Entity, StatementKind, TokenKind, Tree};
use xxhash_rust::xxh3::xxh3_64;

use crate::oracle::Oracle;

/// Metadata can be cyclic, so nodes are told apart by what lies within this many references.
const METADATA_DEPTH: usize = 8;

/// The words after which a name can only be a type's.
#[rustfmt::skip]
const BEFORE_TYPE: &[&str] = &[
    "alloca", "inalloca", "load", "volatile", "getelementptr", "inbounds", "nusw", "nuw", "phi", "x",
    "(",
];

/// Each defined function's canonical text, by its name as spelled: `@f`.
#[derive(Debug, PartialEq, Eq)]
pub struct Functions(pub BTreeMap<String, String>);

impl Functions {
    /// What `opt -S` with `flags` makes of `text`, or else its first line of complaint.
    pub fn after_opt(llvm: &Oracle, flags: &[&str], text: &str) -> Result<Result<Self, String>> {
        let output = llvm.run("opt", &[&["-S"], flags].concat(), text)?;
        let complaint = || output.stderr.lines().next().unwrap_or("opt crashed").to_owned();
        Ok(output.succeeded().then(|| Self::new(&output.stdout)).ok_or_else(complaint))
    }

    /// `text` is a module as LLVM prints it.
    pub fn new(text: &str) -> Self {
        let tree = Tree::new(text);
        let module = Module::new(&tree);
        let functions = tree.entities.iter().filter_map(|entity| {
            let text = Function::canonical(&module, entity, entity.body.as_ref()?);
            Some((tree.spelling(entity.name?).to_owned(), text))
        });
        Self(functions.collect())
    }

    /// The first line in which our function `name` differs from `expected`'s, if any does.
    pub fn difference(&self, expected: &Self, name: &str) -> Option<String> {
        let [ours, theirs] = [self, expected].map(|all| all.0.get(name).map_or("", String::as_str));
        first_difference(ours, theirs)
    }
}

pub fn first_difference(ours: &str, theirs: &str) -> Option<String> {
    let (mut ours, mut theirs) = (ours.lines(), theirs.lines());
    loop {
        match [ours.next(), theirs.next()] {
            [None, None] => return None,
            [a, b] if a == b => {}
            pair => {
                let [a, b] = pair.map(|line| line.unwrap_or("nothing"));
                return Some(format!("`{a}` where LLVM has `{b}`"));
            }
        }
    }
}

struct Module<'a> {
    tree: &'a Tree<'a>,
    types: HashSet<&'a str>,
    /// The tokens that define each `!N` and `#N`.
    numbered: HashMap<&'a str, Range<usize>>,
    digests: HashMap<&'a str, u64>,
}

impl<'a> Module<'a> {
    fn new(tree: &'a Tree<'a>) -> Self {
        let (types, numbered, digests) = Default::default();
        let mut module = Self { tree, types, numbered, digests };
        for entity in &tree.entities {
            let Some(name) = entity.name else { continue };
            match entity.kind {
                EntityKind::Type => module.types.extend([tree.spelling(name)]),
                EntityKind::Metadata | EntityKind::Attributes => {
                    module.numbered.insert(tree.spelling(name), name + 2..entity.tokens.end);
                }
                _ => {}
            }
        }
        for _ in 0..METADATA_DEPTH {
            let digest = |name| (name, xxh3_64(module.content(name).as_bytes()));
            module.digests = module.numbered.keys().copied().map(digest).collect();
        }
        module
    }

    /// What `!N` or `#N` stands for, with a digest in place of each node that it refers to.
    fn content(&self, name: &str) -> String {
        let mut text = String::new();
        for token in self.numbered.get(name).cloned().unwrap_or_default() {
            let spelling = self.tree.spelling(token);
            if self.tree.kind(token) == TokenKind::MetadataId {
                text += &format!("!{:x}", self.digests.get(spelling).unwrap_or(&0) >> 16);
            } else {
                text += spelling;
            }
            text.push(' ');
        }
        text
    }
}

struct Phi<'a> {
    block: usize,
    /// The statement up to its first input, and after its last.
    around: [Range<usize>; 2],
    /// Each input's block, and all its tokens.
    inputs: Vec<(&'a str, Range<usize>)>,
}

struct Function<'a> {
    module: &'a Module<'a>,
    /// By the name without its sigil. A phi is named when it is first used.
    names: HashMap<&'a str, String>,
    phis: HashMap<&'a str, Phi<'a>>,
    named_phis: Vec<&'a str>,
    /// The order in which distinct nodes first occur, which is all that tells like ones apart.
    distinct: HashMap<&'a str, usize>,
}

impl<'a> Function<'a> {
    fn canonical(module: &'a Module<'a>, entity: &Entity, body: &Body) -> String {
        let (names, phis, named_phis, distinct) = Default::default();
        let mut function = Self { module, names, phis, named_phis, distinct };
        let header = entity.tokens.start..body.open;
        let blocks = function.name_definitions(header.clone(), body);

        let mut text = function.render(header) + "\n";
        let bodies = blocks
            .iter()
            .map(|block| block.iter().map(|tokens| function.render(tokens.clone())).collect());
        let bodies: Vec<Vec<String>> = bodies.collect();
        let mut phi_lines = vec![Vec::new(); blocks.len()];
        // No instruction leads to the phis that remain at the end, so they go by their own text.
        let mut unused: Vec<_> = function.phis.keys().copied().collect();
        unused.sort_by_cached_key(|name| {
            (function.sketch(name), function.phis[name].around[0].start)
        });
        let mut unused = unused.into_iter();
        for position in 0..function.phis.len() {
            while function.named_phis.len() == position {
                function.local(unused.next().expect("an unnamed phi remains"));
            }
            let phi = &function.phis[function.named_phis[position]];
            let (block, pieces) = (phi.block, function.pieces(phi));
            let pieces: Vec<_> = pieces.into_iter().map(|tokens| function.render(tokens)).collect();
            phi_lines[block].push(pieces.concat());
        }
        for (block, (phis, rest)) in phi_lines.into_iter().zip(bodies).enumerate() {
            text += &format!("b{block}:\n");
            text.extend(phis.into_iter().chain(rest).map(|line| line + "\n"));
        }
        text
    }

    /// Names all but the phis by position, and gives each block's other statements.
    fn name_definitions(&mut self, header: Range<usize>, body: &Body) -> Vec<Vec<Range<usize>>> {
        let tree = self.module.tree;
        for token in header.filter(|&token| self.is_value(token, 0)).collect::<Vec<_>>() {
            self.names.insert(&tree.spelling(token)[1..], format!("%a{}", self.names.len()));
        }
        let mut blocks = vec![Vec::new()];
        let mut values = 0;
        for (position, statement) in tree.statements[body.statements.clone()].iter().enumerate() {
            let (tokens, first) = (statement.tokens.clone(), tree.spelling(statement.tokens.start));
            if statement.kind == StatementKind::Label {
                blocks.extend((position > 0).then(Vec::new));
                self.names.insert(&first[..first.len() - 1], format!("%b{}", blocks.len() - 1));
            } else if tree.is_word(tokens.start + 2, "phi") {
                self.phis.insert(&first[1..], Phi::new(tree, blocks.len() - 1, tokens));
            } else {
                if tree.kind(tokens.start) == TokenKind::Local {
                    self.names.insert(&first[1..], format!("%v{values}"));
                    values += 1;
                }
                blocks.last_mut().expect("there is an entry block").push(tokens);
            }
        }
        blocks
    }

    /// A type and a value may share a name. `braces` is the token's depth in struct types.
    fn is_value(&self, token: usize, braces: i32) -> bool {
        let tree = self.module.tree;
        let ends_operand = || {
            tree.tokens.get(token + 1).is_none_or(|next| next.first_on_line)
                || [",", ")", "]", "=", "[", "(", "to", "unwind"]
                    .contains(&tree.spelling(token + 1))
        };
        let follows_type_word = || BEFORE_TYPE.contains(&tree.spelling(token - 1));
        tree.kind(token) == TokenKind::Local
            && (!self.module.types.contains(tree.spelling(token))
                || tree.kind(token + 1) == TokenKind::Equal
                || (braces == 0 && ends_operand() && !follows_type_word()))
    }

    /// The only name without a definition is that of an entry block without a label.
    fn known(&self, name: &str) -> &str {
        let fallback = if self.phis.contains_key(name) { "?" } else { "%b0" };
        self.names.get(name).map_or(fallback, String::as_str)
    }

    fn local(&mut self, name: &'a str) -> &str {
        if self.phis.contains_key(name) && !self.names.contains_key(name) {
            self.names.insert(name, format!("%p{}", self.named_phis.len()));
            self.named_phis.push(name);
        }
        self.known(name)
    }

    /// A phi's tokens, with its inputs in order of block.
    fn pieces(&self, phi: &Phi<'a>) -> Vec<Range<usize>> {
        let mut inputs = phi.inputs.clone();
        inputs.sort_by_key(|input| self.known(input.0));
        let [before, after] = phi.around.clone();
        [before].into_iter().chain(inputs.into_iter().map(|input| input.1)).chain([after]).collect()
    }

    /// A phi's block and text, without naming any other phi.
    fn sketch(&self, name: &str) -> (usize, String) {
        let (tree, phi) = (self.module.tree, &self.phis[name]);
        let words = self.pieces(phi).into_iter().flatten().map(|token| match tree.kind(token) {
            TokenKind::Local => self.known(&tree.spelling(token)[1..]),
            TokenKind::MetadataId => "!",
            _ => tree.spelling(token),
        });
        (phi.block, words.collect())
    }

    fn render(&mut self, tokens: Range<usize>) -> String {
        let tree = self.module.tree;
        let (mut text, mut braces) = (String::new(), 0);
        for token in tokens {
            let (kind, spelling) = (tree.kind(token), tree.spelling(token));
            braces += i32::from(kind == TokenKind::LBrace) - i32::from(kind == TokenKind::RBrace);
            if self.is_value(token, braces) {
                text += self.local(&spelling[1..]);
            } else if matches!(kind, TokenKind::MetadataId | TokenKind::AttributeGroup) {
                let (content, count) = (self.module.content(spelling), self.distinct.len());
                if content.starts_with("distinct") {
                    text += &format!("!{} = ", self.distinct.entry(spelling).or_insert(count));
                }
                text += content.trim_end();
            } else {
                text += spelling;
            }
            text.push(' ');
        }
        text
    }
}

impl<'a> Phi<'a> {
    fn new(tree: &Tree<'a>, block: usize, tokens: Range<usize>) -> Self {
        let (mut inputs, mut depth, mut start) = (Vec::new(), 0, tokens.start);
        for token in tokens.clone() {
            start = if depth == 0 { token } else { start };
            depth += tree.kind(token).nesting();
            // An array type ends in a bracket too, but not in `, %name ]`.
            if depth == 0
                && tree.kind(token) == TokenKind::RBracket
                && tree.kind(token - 2) == TokenKind::Comma
            {
                inputs.push((&tree.spelling(token - 1)[1..], start..token + 1));
            }
        }
        let first = inputs.first().map_or(tokens.end, |input| input.1.start);
        let last = inputs.last().map_or(tokens.end, |input| input.1.end);
        Self { block, around: [tokens.start..first, last..tokens.end], inputs }
    }
}

#[cfg(test)]
mod tests {
    use super::Functions;

    const FUNCTION: &str = "%t = type { i8 }
define i32 @f(i1 %c, i32 %x) #0 {
entry:
  %t = alloca %t, align 1
  br i1 %c, label %l, label %j
l:
  br label %j
j:
  %p = phi i32 [ 1, %entry ], [ %x, %l ]
  %q = phi i32 [ 2, %entry ], [ 3, %l ]
  %dead = phi ptr [ %t, %entry ], [ null, %l ]
  %r = sub i32 %p, %q, !note !0
  ret i32 %r
}
attributes #0 = { cold }
!0 = !{!1}
!1 = !{i32 7}
";

    fn equals(edits: &[(&str, &str)]) -> bool {
        let edited = edits.iter().fold(FUNCTION.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "{old}");
            text.replace(old, new)
        });
        Functions::new(&edited).difference(&Functions::new(FUNCTION), "@f").is_none()
    }

    #[test]
    fn names_numbers_and_the_order_of_phis_do_not_count() {
        assert!(equals(&[
            ("entry:\n", ""),
            ("%entry", "%0"),
            ("%x", "%y"),
            ("#0", "#4"),
            ("!1", "!5")
        ]));
        assert!(equals(&[("%t = alloca", "%slot = alloca"), ("[ %t,", "[ %slot,")]));
        let first = "  %p = phi i32 [ 1, %entry ], [ %x, %l ]\n";
        assert!(equals(&[
            (first, ""),
            ("  %r =", "  %p = phi i32 [ %x, %l ], [ 1, %entry ]\n  %r =")
        ]));
    }

    #[test]
    fn everything_else_counts() {
        for edit in [("%p, %q", "%q, %p"), ("null", "undef"), ("i32 7", "i32 8"), ("cold", "hot")] {
            assert!(!equals(&[edit]), "{edit:?}");
        }
    }
}
