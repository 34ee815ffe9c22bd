//! What a stage is asked about: one function, or a whole module.

use std::ops::RangeInclusive;

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_ir::{ll, mir};
use lowerlens_llvm as llvm;
use lowerlens_syntax::{
    EntityKind, ItemKind, Language, ModuleKind, OutlineEntity, Source, TextRange, TextSize,
};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub module: Module<'a>,
    /// In a `.mir` file, a machine function.
    pub function: Option<(Item<'a>, &'a OutlineEntity)>,
}

/// Where a subject is in its document. It outlives the snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Without `@` or quotes. A whole module has none.
    pub name: Option<String>,
    /// A preview's source lines count from the first of these.
    pub lines: RangeInclusive<u32>,
    pub language: Language,
}

impl<'a> Subject<'a> {
    pub fn whole(module: Module<'a>) -> Self {
        Self { module, function: None }
    }

    /// The file's module, or the first one of a `split-file` test or a log.
    pub fn file(snapshot: &'a Snapshot) -> Option<Self> {
        let holds_code = |module: &Module<'_>| match module.role() {
            ModuleKind::File => true,
            ModuleKind::Preamble | ModuleKind::Foreign(_) => false,
            _ => {
                module.items().any(|it| it.kind().is_ir() || it.kind() == ItemKind::MachineFunction)
            }
        };
        snapshot.modules().find(holds_code).map(Self::whole)
    }

    pub fn of_item(item: Item<'a>) -> Option<Self> {
        let (item_kind, entity_kind) = match item.module.language() {
            Language::Ir => (ItemKind::Function, EntityKind::Function),
            Language::Mir => (ItemKind::MachineFunction, EntityKind::MachineFunction),
        };
        let item = Some(item).filter(|item| item.kind() == item_kind)?;
        let entity = item.outline().entities.iter().find(|entity| entity.kind == entity_kind)?;
        entity.symbol.as_ref()?;
        Some(Self { module: item.module, function: Some((item, entity)) })
    }

    /// The function that holds a line.
    pub fn at_line(snapshot: &'a Snapshot, line: u32) -> Option<Self> {
        Self::of_item(snapshot.item_at_line(line)?).filter(|it| it.extent().lines.contains(&line))
    }

    /// The first function of this name, with or without its `@`.
    pub fn named(snapshot: &'a Snapshot, name: &str) -> Option<Self> {
        let find = |module: Module<'a>, name| match llvm::Subject::named(&module, name)? {
            llvm::Subject::Function(id) => Self::of_item(module.item(id)),
            llvm::Subject::Module => None,
        };
        let names = [name, name.strip_prefix('@').unwrap_or(name)];
        snapshot.modules().find_map(|module| names.into_iter().find_map(|name| find(module, name)))
    }

    /// Every function of the document.
    pub fn functions(snapshot: &'a Snapshot) -> impl Iterator<Item = Self> {
        snapshot.modules().flat_map(Module::items).filter_map(Self::of_item)
    }

    pub fn range(self) -> TextRange {
        match self.function {
            Some((item, entity)) => item.absolute(TextRange::up_to(entity.range.end())),
            None => self.module.range(),
        }
    }

    pub fn extent(self) -> Extent {
        let text = self.module.snapshot().text();
        let name = self
            .function
            .and_then(|(_, entity)| entity.symbol.as_ref())
            .map(|it| it.name.unquoted());
        let lines = text.line_of(self.range().start())..=text.line_of(self.range().end());
        Extent { name, lines, language: self.module.language() }
    }

    /// Whether anyone asked for `target`. Host code that names none gets a GPU for its previews, but
    /// is not to be judged or costed on one.
    pub fn is_meant_for(self, target: &llvm::Target) -> bool {
        let text = self.function.map_or("", |(item, _)| item.text());
        [target.origin, target.cpu_origin].iter().any(|origin| *origin != llvm::Origin::Default)
            || ["amdgpu_", "llvm.amdgcn.", "$vgpr", "$sgpr"].iter().any(|sign| text.contains(sign))
    }

    pub fn for_llvm(self) -> llvm::Subject {
        self.function.map_or(llvm::Subject::Module, |(item, _)| llvm::Subject::Function(item.id))
    }

    /// The source line by which previews know what is on a line of the document.
    pub fn preview_line(self, line: u32) -> u32 {
        let text = self.module.snapshot().text();
        let instruction = self.instruction_at(text.line_range(line).start());
        instruction.map_or(line, |range| text.line_of(range.start())) - self.extent().first_line()
    }

    /// The range in the document of the function's instruction at `at`, or else on its line.
    pub fn instruction_at(self, at: TextSize) -> Option<TextRange> {
        let (item, _) = self.function?;
        let text = self.module.snapshot().text();
        let line = text.line_range(text.line_of(at));
        let start = item.start();
        let on_line = instructions(item).into_iter().map(|range| range + start);
        let on_line = on_line.filter(|range| range.intersect(line).is_some());
        on_line.min_by_key(|range| !range.contains_inclusive(at))
    }
}

fn instructions(item: Item<'_>) -> Vec<TextRange> {
    if let Some(mir::Reading { function, .. }) = item.machine_reading() {
        return function.instructions().map(|(_, inst)| function.insts[inst].range).collect();
    }
    let entities = item.reading().into_iter().flat_map(|reading| &reading.entities);
    let functions = entities.filter_map(ll::Entity::as_function).take(1);
    functions
        .flat_map(|it| it.all_insts().filter_map(|inst| Some(it[inst].source?.range)))
        .collect()
}

impl Extent {
    pub fn first_line(&self) -> u32 {
        *self.lines.start()
    }

    /// A preview's source line as people count the file's lines, from 1.
    pub fn line_number(&self, source: u32) -> u32 {
        self.first_line() + source + 1
    }
}
