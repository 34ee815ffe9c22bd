//! Fits a slice to a target that its file did not choose, and adds the attributes to try.

use std::collections::BTreeSet;

use lowerlens_syntax::ll::{self, TokenKind};
use lowerlens_syntax::{EntityKind, ItemKind, escape};

use super::private::move_allocas;
use super::{Edits, Slice, after_brackets};
use crate::{DEFAULT_CPU, Origin, Target};

/// Far above the numbers that any file uses.
const EXTRA_GROUP: &str = "#2000000000";

type Notes = BTreeSet<String>;

impl Slice {
    /// The adapted slice, and a note for each kind of change.
    pub fn adapted(&self, target: &Target, attrs: &[(String, String)]) -> (Self, Vec<String>) {
        let mut notes = Notes::new();
        let replaces_cpu = target.is_retargeted || target.cpu_origin == Origin::Explicit;
        let moves_to_gpu = target.is_retargeted && target.is_amdgcn();
        let mut group = attribute_group(attrs);
        let slice = self.rewritten(|part, edits| {
            let text = edits.text;
            let has_work = replaces_cpu && text.contains("target")
                || moves_to_gpu && (text.contains("alloca") || text.contains("ptx_"))
                || target.is_amdgcn()
                    && edits.kind == ItemKind::Metadata
                    && text.contains("!nvvm.")
                || !attrs.is_empty() && edits.kind == ItemKind::Function;
            if !edits.kind.is_ir() || !has_work {
                return;
            }
            let tree = ll::Tree::new(text);
            for entity in &tree.entities {
                let range = tree.range(entity.tokens.clone());
                match entity.kind {
                    EntityKind::DataLayout if target.is_retargeted => edits.remove(range),
                    EntityKind::NamedMetadata
                        if target.is_amdgcn() && text[range].starts_with("!nvvm.annotations") =>
                    {
                        edits.remove(range);
                        notes.insert(
                            "`!nvvm.annotations` was left out: LLVM turns it into a calling \
                             convention that AMDGPU rejects."
                                .into(),
                        );
                    }
                    _ if replaces_cpu => replace_cpu(&tree, entity, target, edits, &mut notes),
                    _ => {}
                }
                if !attrs.is_empty()
                    && self.is_subject_definition(part, &tree, entity)
                    && let Some(slot) = attribute_slot(&tree, entity)
                {
                    edits.insert(tree.tokens[slot].range.end(), format!(" {EXTRA_GROUP}"));
                    edits.insert(range.end(), std::mem::take(&mut group));
                }
            }
            if moves_to_gpu {
                move_to_gpu(&tree, edits, &mut notes);
            }
        });
        if let Some(cpu) = target
            .cpu
            .as_ref()
            .filter(|cpu| target.cpu_origin == Origin::Default && *cpu != DEFAULT_CPU)
        {
            notes.insert(format!("The file names no GPU and asks for `+wavefrontsize32`, which `{DEFAULT_CPU}` lacks, so `{cpu}` was chosen."));
        }
        if !attrs.is_empty() {
            let tried: Vec<_> =
                attrs.iter().map(|attr| format!("`{}`", spelled_attribute(attr))).collect();
            notes.insert(format!("Compiled with {}.", tried.join(" and ")));
        }
        (slice, notes.into_iter().collect())
    }

    /// Whether `entity` is the `define` of the subject, or of its machine function.
    pub(super) fn is_subject_definition(
        &self,
        part: usize,
        tree: &ll::Tree<'_>,
        entity: &ll::Entity,
    ) -> bool {
        let name = || entity.name.and_then(|name| tree.name(name));
        entity.kind == EntityKind::Function
            && (self.is_subject(part) || self.focus.as_ref().map(|it| &it.name) == name().as_ref())
    }
}

/// A function attribute as IR writes it.
pub fn spelled_attribute((key, value): &(String, String)) -> String {
    let is_keyword = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    match (escape(key.as_bytes()), escape(value.as_bytes())) {
        (key, value) if value.is_empty() && is_keyword => key,
        (key, value) if value.is_empty() => format!("\"{key}\""),
        (key, value) => format!("\"{key}\"=\"{value}\""),
    }
}

fn attribute_group(attrs: &[(String, String)]) -> String {
    let attrs: Vec<_> = attrs.iter().map(spelled_attribute).collect();
    format!(" attributes {EXTRA_GROUP} = {{ {} }}", attrs.join(" "))
}

/// The token of a definition after which an attribute can go: its last group, if it has one. Of two
/// values for one attribute, that of the later group wins.
pub fn attribute_slot(tree: &ll::Tree<'_>, function: &ll::Entity) -> Option<usize> {
    let (name, body) = (function.name?, function.body.as_ref()?);
    let mut at = after_brackets(tree, name + 1);
    at += usize::from(tree.spelling(at).ends_with("unnamed_addr"));
    if tree.is_word(at, "addrspace") {
        at = after_brackets(tree, at + 1);
    }
    let last_group = (at..body.open).rfind(|&token| tree.kind(token) == TokenKind::AttributeGroup);
    Some(last_group.unwrap_or(at - 1))
}

/// `target-cpu` beats `-mcpu`, and `target-features` belongs to the old processor.
fn replace_cpu(
    tree: &ll::Tree<'_>,
    entity: &ll::Entity,
    target: &Target,
    edits: &mut Edits<'_>,
    notes: &mut Notes,
) {
    let values = |key: &'static str| {
        let keys = entity.tokens.clone().filter(move |&token| tree.spelling(token) == key);
        keys.map(|key| key + 2).filter(|&value| tree.kind(value) == TokenKind::String)
    };
    let wanted = format!("\"{}\"", escape(target.cpu.as_deref().unwrap_or_default().as_bytes()));
    let old = values("\"target-cpu\"").next().map(|value| tree.spelling(value));
    if old.map_or(!target.is_foreign, |old| old == wanted) {
        return;
    }
    for value in values("\"target-cpu\"").chain(values("\"tune-cpu\"")) {
        edits.replace(tree.tokens[value].range, wanted.clone());
    }
    for value in values("\"target-features\"") {
        edits.replace(tree.tokens[value].range, "\"\"");
    }
    if let Some(old) = old {
        notes.insert(format!("`\"target-cpu\"={old}` and its `target-features` were replaced."));
    }
}

fn move_to_gpu(tree: &ll::Tree<'_>, edits: &mut Edits<'_>, notes: &mut Notes) {
    for token in 0..tree.tokens.len() {
        match tree.spelling(token) {
            "ptx_kernel" => edits.replace(tree.tokens[token].range, "amdgpu_kernel"),
            "ptx_device" => edits.remove(tree.tokens[token].range),
            _ => {}
        }
    }
    for body in tree.entities.iter().filter_map(|entity| entity.body.as_ref()) {
        if move_allocas(tree, body, edits) {
            notes.insert("Each `alloca` was moved to `addrspace(5)`, as AMDGPU requires.".into());
        }
    }
}
