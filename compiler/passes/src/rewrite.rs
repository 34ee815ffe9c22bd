//! What a pass over IR returns, and how that becomes a preview.

use std::fmt::Display;

use lowerlens_ir::ll::{
    Arg, AttrKind, Block, Entity, Function, Inst, InstData, Module, Scope, Value, print_function,
    print_module,
};
use lowerlens_ir::preview::{Change, Engine, Fate, Link, Listing, NamedStage, Preview, Reason};
use lowerlens_syntax::{LineIndex, Name};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// The result of a pass over one function.
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    /// `None` if the pass changed nothing. Otherwise an edited clone of the source function, in
    /// which every source instruction has kept its index.
    pub function: Option<Function>,
    /// Each new instruction's sources, besides the one in its `InstData::source`.
    pub origins: Vec<Origin>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub new: Inst,
    pub old: Inst,
    /// As `Link::inferred`.
    pub inferred: bool,
}

/// A `Reason` that is tied to a part of the source function instead of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub at: Anchor,
    pub text: String,
    pub figure: Vec<String>,
    pub blame: Option<Anchor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Arg(Arg),
    Inst(Inst),
}

impl Anchor {
    pub(crate) fn of(value: Value) -> Option<Self> {
        match value {
            Value::Arg(arg) => Some(Self::Arg(arg)),
            other => other.as_inst().map(Self::Inst),
        }
    }
}

impl From<Inst> for Anchor {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

impl Remark {
    pub fn new(at: Inst, text: impl Into<String>) -> Self {
        Self { at: at.into(), text: text.into(), figure: Vec::new(), blame: None }
    }
}

impl Rewrite {
    /// `source` is the function that the pass was given, and `text` the item that it was read from.
    pub fn preview(
        self,
        source: &Function,
        text: &str,
        stage: NamedStage,
        target: String,
    ) -> Preview {
        let lines = SourceLines::new(source, text);
        let result = self.function.as_ref().unwrap_or(source);
        let mut origins = FxHashMap::<_, Vec<_>>::default();
        for origin in &self.origins {
            origins.entry(origin.new).or_default().push(origin);
        }
        let printed = print_function(result);
        let mut links = Vec::with_capacity(printed.lines.len());
        // The source lines that a new instruction stands for.
        let mut replaced = FxHashSet::default();
        for line in &printed.lines {
            let own = lines.of_data(&result[line.inst]).map(|source| (source, false));
            let others = origins.get(&line.inst).into_iter().flatten();
            let others =
                others.filter_map(|origin| Some((lines.of(origin.old.into())?, origin.inferred)));
            for (source_line, inferred) in own.into_iter().chain(others) {
                links.push(Link { output: line.line, source: source_line, inferred });
                if !inferred && line.inst.as_u32() as usize >= source.inst_bound() {
                    replaced.insert(source_line);
                }
            }
        }
        links.sort_unstable();
        links.dedup_by_key(|link| (link.output, link.source));

        let statements = source.blocks().flat_map(|block| source.statements(block));
        let changes = statements.filter_map(|inst| {
            let line = lines.of(inst.into())?;
            let fate = match result.block_of(inst) {
                _ if replaced.contains(&line) => Fate::Rewritten,
                None => Fate::Deleted,
                Some(_) if is_alike(&source[inst], &result[inst]) => return None,
                Some(_) => Fate::Rewritten,
            };
            Some(Change { source: line, fate })
        });
        let changes = changes.collect();
        let output = Listing { text: printed.text, links };
        Preview { changes, ..lines.preview(stage, target, output, self.remarks) }
    }
}

fn is_alike(old: &InstData, new: &InstData) -> bool {
    (&old.op, &old.ty, &old.operands, &old.blocks, old.flags, &old.attachments)
        == (&new.op, &new.ty, &new.operands, &new.blocks, new.flags, &new.attachments)
}

/// The text of `module` after `pass` has rewritten each of its definitions.
pub fn module_text<E: Send>(
    mut module: Module,
    pass: impl Fn(&Function, &Module) -> Result<Rewrite, E> + Sync,
) -> Result<String, E> {
    // In batches, so that the memory of the old functions serves for the next new ones.
    const BATCH: usize = 128;
    let is_defined = |entity: &Entity| entity.as_function().is_some_and(|it| !it.is_declaration());
    let defined = (0..module.entities.len()).filter(|&index| is_defined(&module.entities[index]));
    for batch in Vec::from_iter(defined).chunks(BATCH) {
        let rewrite = |&index: &usize| {
            let rewrite =
                module.entities[index].as_function().map(|function| pass(function, &module));
            Ok(rewrite.transpose()?.and_then(|rewrite| rewrite.function).map(Box::new))
        };
        let results: Vec<Result<_, E>> = batch.par_iter().map(rewrite).collect();
        let mut old = Vec::new();
        for (&index, result) in batch.iter().zip(results) {
            let new = result?.map(Entity::Function);
            old.extend(new.map(|new| std::mem::replace(&mut module.entities[index], new)));
        }
        rayon::spawn(|| drop(old));
    }
    let text = print_module(&module).text;
    // Freeing a module takes about a tenth of the time of rewriting it, and no one need wait.
    rayon::spawn(|| drop(module));
    Ok(text)
}

/// Whether `opt` skips the function in every pass that is not needed for correctness.
pub(crate) fn is_optnone(function: &Function, scope: &dyn Scope) -> bool {
    let mut attributes = scope.expand(&function.signature.attributes.function);
    attributes.any(|attribute| attribute.arg_of(AttrKind::OptNone).is_some())
}

/// Finds the lines on which the parts of a function were read.
pub(crate) struct SourceLines<'a> {
    function: &'a Function,
    index: LineIndex,
}

impl<'a> SourceLines<'a> {
    pub fn new(function: &'a Function, text: &str) -> Self {
        Self { function, index: LineIndex::new(text) }
    }

    pub fn of(&self, anchor: Anchor) -> Option<u32> {
        match anchor {
            Anchor::Arg(arg) => Some(self.index.line(self.function[arg].range.start())),
            Anchor::Inst(inst) => self.of_data(&self.function[inst]),
        }
    }

    fn of_data(&self, inst: &InstData) -> Option<u32> {
        Some(self.index.line(inst.source?.range.start()))
    }

    /// A built-in preview without changes.
    pub fn preview(
        &self,
        stage: NamedStage,
        target: String,
        output: Listing,
        remarks: Vec<Remark>,
    ) -> Preview {
        let reasons = remarks.into_iter().filter_map(|Remark { at, text, figure, blame }| {
            Some(Reason {
                source: self.of(at)?,
                text,
                figure,
                blame: blame.and_then(|at| self.of(at)),
            })
        });
        Preview {
            stage: stage.into(),
            engine: Engine::Builtin,
            target,
            output,
            input: None,
            changes: Vec::new(),
            reasons: reasons.collect(),
            notes: Vec::new(),
        }
    }
}

/// How the source spells a value, without its type.
pub(crate) fn value_label(function: &Function, value: Value) -> String {
    match function.as_constant(value) {
        Some(constant) => constant.untyped().to_string(),
        None => local_label(function.name_of(value)),
    }
}

pub(crate) fn block_label(function: &Function, block: Block) -> String {
    local_label(function[block].name.as_ref())
}

fn local_label(name: Option<&Name>) -> String {
    format!("%{}", name.map_or(&"?" as &dyn Display, |name| name))
}
