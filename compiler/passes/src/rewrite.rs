//! What a pass over IR returns, and how that becomes a preview.

use std::fmt::Display;

use lowerlens_ir::ll::{
    Arg, AttrKind, Block, Function, Inst, InstData, Module, Printer, Scope, Value,
};
use lowerlens_ir::preview::{
    Change, Engine, Fate, Lines, Link, Listing, NamedStage, Preview, Reason,
};
use lowerlens_syntax::{LineIndex, Name};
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
    /// For one line, the text is only the instructions that came from it.
    pub fn preview(
        self,
        source: &Function,
        text: &str,
        stage: NamedStage,
        wanted: Lines,
    ) -> Preview {
        let lines = SourceLines::new(source, text);
        let result = self.function.as_ref().unwrap_or(source);
        let mut origins = FxHashMap::<_, Vec<_>>::default();
        for origin in &self.origins {
            origins.entry(origin.new).or_default().push(origin);
        }
        // Each with whether it is inferred.
        let sources = |inst: Inst| {
            let others = origins.get(&inst).into_iter().flatten();
            let others = others.filter_map(|it| Some((lines.of(it.old.into())?, it.inferred)));
            lines.of_data(&result[inst]).map(|line| (line, false)).into_iter().chain(others)
        };
        let is_wanted = |&inst: &Inst| sources(inst).any(|(line, _)| wanted.has(line));
        let printed = match wanted {
            Lines::All => Printer::new(result).function(),
            Lines::Only(_) => Printer::new(result)
                .statements(result.blocks().flat_map(|it| result.statements(it)).filter(is_wanted)),
        };
        let mut links = Vec::with_capacity(printed.lines.len());
        // The source lines that a new instruction stands for.
        let mut replaced = FxHashSet::default();
        for line in &printed.lines {
            for (source_line, inferred) in sources(line.inst) {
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
            let line = lines.of(inst.into()).filter(|&line| wanted.has(line))?;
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
        Preview { changes, ..lines.preview(stage, String::new(), output, self.remarks) }
    }
}

fn is_alike(old: &InstData, new: &InstData) -> bool {
    (&old.op, &old.ty, &old.operands, &old.blocks, old.flags, &old.attachments)
        == (&new.op, &new.ty, &new.operands, &new.blocks, new.flags, &new.attachments)
}

/// The text of a valid module after `pass` has rewritten each of its definitions.
pub fn module_text<E: Send>(
    text: &str,
    pass: impl Fn(&Function, &Module) -> Result<Rewrite, E> + Sync,
) -> Result<String, E> {
    Module::rewrite(
        text,
        &lowerlens_ir::ll::item_ranges(text),
        |_| Ok(()),
        |function, module| Ok(pass(function, module)?.function),
    )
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
