//! Gives each instruction of the subject its own line as a debug location, in place of the file's.
//!
//! A tag is the source line plus one, since line 0 means no location.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use lowerlens_syntax::ll::{self, Statement, StatementKind, TokenKind};
use lowerlens_syntax::{EntityKind, ItemKind, Language, LineIndex, Name, escape, mir};
use rustc_hash::FxHashMap;

use super::stand_in::is_scaffolding;
use super::{Edits, Slice, after_brackets, count_lines};

/// The file name in every tag.
pub(crate) const TAG_FILE: &str = "lowerlens.tag";

/// The loads of a kernel's arguments take the location of its first instruction. This call stands
/// first to give them the line of the `define`. It survives the IR passes and yields no code.
pub(crate) const ANCHOR: &str = "@llvm.sideeffect";

/// The first of our own metadata nodes, far above the numbers that any file uses.
const UNIT: u32 = 2_000_000_000;
const FILE: u32 = UNIT + 1;
const VERSION: u32 = UNIT + 2;
const SIGNATURE: u32 = UNIT + 3;

const DEBUG_ATTACHMENTS: [&str; 3] = ["!dbg", "!DIAssignID", "!heapallocsite"];

impl Slice {
    /// `anchors` is for text that goes straight to `llc`.
    pub fn tagged(&self, anchors: bool) -> Arc<str> {
        let mut tagger =
            Tagger { slice: self, anchors, scopes: FxHashMap::default(), is_anchored: false };
        let mut line = 0;
        let tagged = self.rewritten(|part, edits| {
            match edits.kind {
                ItemKind::MachineFunction if self.is_subject(part) => {
                    tagger.machine_function(line, edits)
                }
                ItemKind::MachineFunction => _ = tagger.machine_scope(&mir::Tree::new(edits.text)),
                kind if kind.is_ir() => tagger.ir(part, line, edits),
                _ => {}
            }
            if self.focus.is_none() {
                line += count_lines(edits.text);
            }
        });
        let is_embedded = self.language == Language::Mir;
        let last_ir = tagged
            .parts
            .iter()
            .rfind(|part| part.kind.is_ir() && !tagged.part_text(part).trim().is_empty());
        let trailer = tagger.trailer(is_embedded && last_ir.is_none());
        match last_ir {
            _ if !is_embedded => format!("{}\n{trailer}\n", tagged.text),
            Some(part) => {
                let (before, after) = tagged.text.split_at(part.range.end);
                let mut lines = before.split_once("--- |").unwrap_or_default().1.lines().skip(1);
                let first = lines.find(|line| !line.trim().is_empty()).unwrap_or(" ");
                let indent = &first[..first.len() - first.trim_start().len()];
                format!("{before}\n{indent}{trailer}\n{after}")
            }
            None => {
                let first = tagged.parts.iter().find(|part| part.kind == ItemKind::MachineFunction);
                let rest = &tagged.text[first.map_or(0, |part| part.range.start)..];
                let marker = if rest.starts_with("---") { "" } else { "---\n" };
                format!("--- |\n {trailer}\n{marker}{rest}")
            }
        }
        .into()
    }
}

struct Tagger<'a> {
    slice: &'a Slice,
    anchors: bool,
    /// Each tagged function's subprogram.
    scopes: FxHashMap<Name, u32>,
    is_anchored: bool,
}

impl Tagger<'_> {
    fn scope(&mut self, function: Name) -> u32 {
        let next = SIGNATURE + 1 + self.scopes.len() as u32;
        *self.scopes.entry(function).or_insert(next)
    }

    fn ir(&mut self, part: usize, first_line: u32, edits: &mut Edits<'_>) {
        let is_embedded = self.slice.language == Language::Mir;
        let text = edits.text;
        if edits.kind != ItemKind::Function && (is_embedded || !text.contains('!')) {
            return;
        }
        let tree = ll::Tree::new(text);
        let lines = std::cell::LazyCell::new(|| LineIndex::new(text));
        for entity in &tree.entities {
            let is_subject = self.slice.is_subject_definition(part, &tree, entity);
            // A machine function may name the file's own debug nodes, so there they stay.
            if is_subject || !is_embedded {
                strip(&tree, entity, edits);
            }
            let name = entity.name.and_then(|name| tree.name(name));
            let (true, Some(name), Some(body)) = (is_subject, name, &entity.body) else { continue };
            let scope = self.scope(name);
            edits.insert(tree.tokens[body.open].range.start(), format!("!dbg !{scope} "));
            let tag = |token: usize| {
                location(first_line + lines.line(tree.tokens[token].range.start()), scope)
            };
            let is_kernel =
                (entity.tokens.start..body.open).any(|it| tree.is_word(it, "amdgpu_kernel"));
            let mut needs_anchor = self.anchors && is_kernel && !is_embedded;
            for statement in &tree.statements[body.statements.clone()] {
                if statement.kind != StatementKind::Instruction || is_debug(&tree, statement) {
                    continue;
                }
                let range = tree.range(statement.tokens.clone());
                if is_scaffolding(&text[range]) {
                    continue;
                }
                if std::mem::take(&mut needs_anchor) {
                    let anchor =
                        format!("call void {ANCHOR}(), !dbg {} ", tag(entity.tokens.start));
                    edits.insert(range.start(), anchor);
                    self.is_anchored = true;
                }
                let tag = if is_embedded {
                    tag(entity.tokens.start)
                } else {
                    tag(statement.tokens.start)
                };
                edits.insert(range.end(), format!(", !dbg {tag}"));
            }
        }
    }

    /// Once a file has IR, each of its machine functions needs a `define`, tagged or not.
    fn machine_scope(&mut self, tree: &mir::Tree) -> Option<u32> {
        Some(self.scope(Name::Text(escape(tree.name.as_ref()?.0.as_bytes()).into())))
    }

    fn machine_function(&mut self, first_line: u32, edits: &mut Edits<'_>) {
        let text = edits.text;
        let tree = mir::Tree::new(text);
        let Some(scope) = self.machine_scope(&tree) else { return };
        let lines = LineIndex::new(text);
        for instruction in tree.instructions() {
            // A debug instruction's location must stay in the scope of its variable.
            if tree.opcode(text, instruction).is_some_and(|it| text[it.range].starts_with("DBG_")) {
                continue;
            }
            let slot = tree.debug_location(text, instruction);
            let tag = location(first_line + lines.line(instruction.range.start()), scope);
            edits.replace(slot.range, format!("{}debug-location {tag}", slot.separator));
        }
    }

    /// The nodes that the tags name, on one line. `defines` makes up the IR of a `.mir` without any.
    fn trailer(&self, defines: bool) -> String {
        let mut text = format!(
            "!llvm.dbg.cu = !{{!{UNIT}}} \
             !{UNIT} = distinct !DICompileUnit(language: DW_LANG_C, file: !{FILE}, \
             emissionKind: DebugDirectivesOnly) \
             !{FILE} = !DIFile(filename: \"{TAG_FILE}\", directory: \"\") \
             !{VERSION} = !{{i32 2, !\"Debug Info Version\", i32 3}} \
             !{SIGNATURE} = !DISubroutineType(types: !{{}})"
        );
        if !self.slice.text.contains("!\"Debug Info Version\"") {
            _ = write!(text, " !llvm.module.flags = !{{!{VERSION}}}");
        }
        if self.is_anchored && !self.slice.text.contains(&format!("{ANCHOR}(")) {
            _ = write!(text, " declare void {ANCHOR}()");
        }
        for (name, scope) in &self.scopes {
            _ = write!(
                text,
                " !{scope} = distinct !DISubprogram(name: \"f\", file: !{FILE}, type: !{SIGNATURE}, \
                 spFlags: DISPFlagDefinition, unit: !{UNIT})"
            );
            if defines {
                _ = write!(text, " define void @{name}() !dbg !{scope} {{ entry: unreachable }}");
            }
        }
        text
    }
}

fn location(line: u32, scope: u32) -> String {
    format!("!DILocation(line: {}, scope: !{scope})", line + 1)
}

fn is_debug(tree: &ll::Tree<'_>, statement: &Statement) -> bool {
    statement.kind == StatementKind::DebugRecord
        || statement
            .tokens
            .clone()
            .take(4)
            .any(|token| tree.spelling(token).starts_with("@llvm.dbg."))
}

/// Removes an entity's debug info.
fn strip(tree: &ll::Tree<'_>, entity: &ll::Entity, edits: &mut Edits<'_>) {
    let Range { start, end } = entity.tokens;
    if entity.kind == EntityKind::NamedMetadata && tree.spelling(start).starts_with("!llvm.dbg.") {
        return edits.remove(tree.range(start..end));
    }
    for statement in entity.body.iter().flat_map(|body| &tree.statements[body.statements.clone()]) {
        if is_debug(tree, statement) {
            edits.remove(tree.range(statement.tokens.clone()));
        }
    }
    let is_node = |token| {
        tree.kind(token) == TokenKind::MetadataName && tree.kind(token + 1) == TokenKind::LParen
    };
    for token in (start..end).filter(|&token| tree.kind(token) == TokenKind::MetadataName) {
        if entity.kind == EntityKind::Metadata && is_node(token) {
            // Loop metadata lists locations, and passes expect a name first in each of its nodes.
            edits.replace(tree.range(token..after_brackets(tree, token + 1)), "!{!\"debug\"}");
        } else if DEBUG_ATTACHMENTS.contains(&tree.spelling(token))
            && token > start
            && token + 1 < end
        {
            let value = token + 1;
            let after = if is_node(value) { after_brackets(tree, value + 1) } else { value + 1 };
            let first = token - usize::from(tree.kind(token - 1) == TokenKind::Comma);
            edits.remove(tree.range(first..after));
        }
    }
}
