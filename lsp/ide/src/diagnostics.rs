//! A document's problems: the built-in ones, corrected by what LLVM last said.

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_syntax::{
    Code, Diagnostic, Foreign, ItemKind, ModuleKind, Place, Severity, Source, Space, TextRange,
};

use crate::verdicts::Verdicts;

const FOREIGN: Code = Code("foreign-file");
const TOO_MANY: Code = Code("too-many-problems");

/// More than this slow an editor down and tell nobody anything.
const MOST_PROBLEMS: usize = 1000;

/// A diagnostic whose ranges are in the document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub range: TextRange,
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub related: Vec<(TextRange, String)>,
}

impl Problem {
    pub(crate) fn of(item: Item<'_>, diagnostic: &Diagnostic) -> Self {
        let place = |place: &Place| match place {
            Place::Here(range) => Some(item.absolute(*range)),
            Place::Definition(symbol) => {
                let (item, entity) = item.module.definition(symbol)?;
                Some(item.absolute(entity.name_range))
            }
        };
        let related = diagnostic.related.iter();
        Self {
            range: item.absolute(diagnostic.range),
            severity: diagnostic.severity,
            code: diagnostic.code,
            message: diagnostic.message.clone(),
            related: related
                .filter_map(|it| Some((place(&it.place)?, it.message.clone())))
                .collect(),
        }
    }

    fn note(range: TextRange, code: Code, message: String) -> Self {
        Self { range, severity: Severity::Note, code, message, related: Vec::new() }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// In the order of the text.
pub fn problems(snapshot: &Snapshot, verdicts: &Verdicts) -> Vec<Problem> {
    let mut problems: Vec<_> = snapshot.modules().flat_map(builtin).collect();
    verdicts.correct(snapshot, &mut problems);
    if problems.len() > MOST_PROBLEMS {
        problems.sort_by_key(|problem| (problem.severity, problem.range.start()));
        let message = format!("{} more problems are not shown", problems.len() - MOST_PROBLEMS);
        let note = Problem::note(problems[MOST_PROBLEMS].range, TOO_MANY, message);
        problems.splice(MOST_PROBLEMS.., [note]);
    }
    problems.sort_by_key(|problem| problem.range.start());
    problems
}

pub(crate) fn builtin(module: Module<'_>) -> Vec<Problem> {
    match module.role() {
        ModuleKind::Part(_)
            if module.items().any(|it| it.kind() == ItemKind::Foreign(Foreign::Part)) =>
        {
            Vec::new()
        }
        ModuleKind::File | ModuleKind::Part(_) => {
            let mut problems = module.flat_map_items(of_item);
            problems.extend(duplicates(module));
            problems
        }
        // A dump shows one function or loop, without the rest of its module.
        ModuleKind::Dump(_) => module
            .flat_map_items(|item| {
                let mut problems = (item.kind() == ItemKind::Function).then(|| of_item(item))?;
                let end = item.start() + item.outline().entities.first()?.range.end();
                problems.retain(|it| it.code != Code::UNDEFINED_SYMBOL && it.range.start() <= end);
                Some(problems)
            })
            .concat(),
        ModuleKind::Preamble => Vec::new(),
        ModuleKind::Foreign(foreign) => {
            let (is, is_not) = match foreign {
                Foreign::RustMir => ("rustc's MIR", "LLVM's Machine IR"),
                _ => ("a Flex scanner", "LLVM IR"),
            };
            let message = format!("this looks like {is}, not {is_not}, so it is not checked");
            vec![Problem::note(module.snapshot().text().line_range(0), FOREIGN, message)]
        }
    }
}

fn of_item(item: Item<'_>) -> Vec<Problem> {
    item.diagnostics().iter().map(|diagnostic| Problem::of(item, diagnostic)).collect()
}

fn duplicates(module: Module<'_>) -> Vec<Problem> {
    let repeats = module.index().repeats().iter().filter(|(symbol, _)| !symbol.may_be_redefined());
    let problem = |(symbol, id): &(lowerlens_syntax::Symbol, _)| {
        let message = match symbol.space {
            Space::MachineFunction => format!("`{symbol}` already has a machine function"),
            _ => format!("`{symbol}` is already defined"),
        };
        let diagnostic = Diagnostic::error(Code::DUPLICATE, module.entity(*id).name_range, message)
            .with_related(Place::Definition(symbol.clone()), "first defined here");
        Problem::of(module.item(id.item), &diagnostic)
    };
    repeats.map(problem).collect()
}
