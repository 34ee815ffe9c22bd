//! How much of the module it takes to get the code and the figures that the whole module gives.

use lowerlens_syntax::ll::{self, TokenKind};
use lowerlens_syntax::{
    Clue, EntityId, EntityKind, ItemKind, Language, Name, OutlineEntity, Source, Space,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::closure::{Closure, Form};
use crate::Target;

/// The architectures on which `llc` merges the variables that functions use together.
const MERGES_GLOBALS: [&str; 4] = ["riscv", "arm", "thumb", "powerpc"];

/// What a job does with its slice.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    /// It reads one function at a time.
    Function,
    /// It runs `llc` up to instruction selection.
    Selection(&'a Target),
    /// It runs all of `llc`, which also counts the resources of callees.
    Assembly(&'a Target),
    Module,
}

/// Which function bodies a slice holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    Function,
    Callees,
    /// Also every function that an unknown call could reach.
    Callable,
    Module,
}

pub(super) fn decide<'a>(
    source: &'a dyn Source,
    subject: EntityId,
    need: Need<'_>,
) -> (Reach, Closure<'a>) {
    let is_gpu = |target: &Target| target.is_amdgcn() || target.triple.starts_with("r600");
    let callees = match need {
        Need::Function => Form::Stub,
        Need::Selection(target) | Need::Assembly(target) if !is_gpu(target) => Form::Stub,
        _ => Form::Full,
    };
    let mut closure = Closure::new(source, subject, callees);
    let module = Module { source, subject, members: closure.members().collect() };
    let symbol = source.entity(subject).symbol.as_ref();
    let mut reach = match need {
        Need::Module => Reach::Module,
        // LLVM numbers it anew, after what stands before it.
        _ if symbol.is_some_and(|symbol| matches!(symbol.name, Name::Number(_))) => Reach::Module,
        _ if module.counts_unnamed() => Reach::Module,
        Need::Function => Reach::Function,
        _ if source.language() == Language::Mir => Reach::Function,
        Need::Selection(target) | Need::Assembly(target) if module.is_entangled(target) => {
            Reach::Module
        }
        _ if callees == Form::Stub => Reach::Function,
        _ => module.gpu_reach(matches!(need, Need::Assembly(_))),
    };
    closure.add_module_settings();
    if source.language() == Language::Mir && !stands_alone(source, subject, &closure) {
        reach = Reach::Module;
    }
    if reach >= Reach::Callable {
        let wanted = module.entities().filter(|&(id, entity)| match entity.kind {
            EntityKind::Function if reach == Reach::Callable && module.is_kernel(id) => {
                module.defined_callees(id).next().is_some()
            }
            EntityKind::Declaration => module.name(id).is_empty(),
            kind => matches!(kind, EntityKind::Function | EntityKind::Global),
        });
        closure.add(wanted.map(|(id, _)| id));
    }
    (reach, closure)
}

/// A machine function cannot be given a stub, so one that mentions another takes the whole file.
fn stands_alone(source: &dyn Source, subject: EntityId, closure: &Closure<'_>) -> bool {
    let entity = source.entity(subject);
    let name = entity.symbol.as_ref().map(|symbol| &symbol.name);
    let is_intrinsic = |name: &Name| name.as_text().is_some_and(|it| it.starts_with("llvm."));
    let is_other = |other: &OutlineEntity| {
        other.kind == EntityKind::Function && other.symbol.as_ref().map(|it| &it.name) != name
    };
    !closure.members().any(|id| is_other(source.entity(id)))
        && entity
            .mentions
            .iter()
            .all(|it| Some(&it.name) == name || is_intrinsic(&it.name) || source.find(it).is_some())
}

struct Module<'a> {
    source: &'a dyn Source,
    subject: EntityId,
    /// What the subject mentions, directly or not.
    members: Vec<EntityId>,
}

impl<'a> Module<'a> {
    fn entities(&self) -> impl Iterator<Item = (EntityId, &'a OutlineEntity)> {
        let source = self.source;
        let items = source.items().filter(move |&item| source.kind(item) != ItemKind::Metadata);
        items.flat_map(move |item| source.entities(item))
    }

    fn members(&self, kind: EntityKind) -> impl Iterator<Item = EntityId> {
        self.members.iter().copied().filter(move |&id| self.source.entity(id).kind == kind)
    }

    fn name(&self, id: EntityId) -> &'a str {
        let symbol = self.source.entity(id).symbol.as_ref();
        symbol.and_then(|symbol| symbol.name.as_text()).unwrap_or_default()
    }

    /// Whether one of `words` stands before the name of a function.
    fn is_declared(&self, function: EntityId, words: &[&str]) -> bool {
        let before_name = self.source.entity_text(function).split('@').next().unwrap_or_default();
        before_name.split_whitespace().any(|word| words.contains(&word))
    }

    fn is_kernel(&self, function: EntityId) -> bool {
        self.is_declared(function, &["amdgpu_kernel", "spir_kernel"])
    }

    fn is_lds(&self, id: EntityId) -> bool {
        let words = self.source.entity_text(id).split_whitespace();
        self.source.entity(id).kind == EntityKind::Global
            && words
                .take_while(|&word| word != "global" && word != "constant")
                .any(|word| word == "addrspace(3)")
    }

    fn defined_callees(&self, function: EntityId) -> impl Iterator<Item = EntityId> {
        let found =
            self.source.entity(function).mentions.iter().filter_map(|it| self.source.find(it));
        found.filter(|&id| self.source.entity(id).kind == EntityKind::Function)
    }

    /// Whether a number is mentioned that only counting the globals called `@""` can resolve.
    fn counts_unnamed(&self) -> bool {
        let mut mentions = self.members.iter().flat_map(|&id| &self.source.entity(id).mentions);
        mentions.any(|it| {
            it.space == Space::Global
                && matches!(it.name, Name::Number(_))
                && self.source.find(it).is_none()
        })
    }

    /// Whether, on any target, other functions have a say in the subject's code.
    fn is_entangled(&self, target: &Target) -> bool {
        let mut flags = target.run.iter().flat_map(|command| &command.flags);
        let text = self.source.entity_text(self.subject);
        flags.any(|flag| flag.name.contains("outliner") || flag.name.contains("ipra"))
            || text.contains("indirectbr")
            || MERGES_GLOBALS.iter().any(|prefix| target.triple.starts_with(prefix))
                && !target.triple.starts_with("arm64")
                && self.members(EntityKind::Global).next().is_some()
    }

    fn gpu_reach(&self, counts_resources: bool) -> Reach {
        let text = |id| self.source.entity_text(id);
        let declared = || self.members(EntityKind::Declaration).map(|id| self.name(id));
        let calls_unknown = declared().any(|name| !name.starts_with("llvm."))
            || self.members(EntityKind::Function).any(|id| calls_indirectly(text(id)));
        let feels_lds = calls_unknown
            || !self.is_kernel(self.subject)
            || self.members(EntityKind::Global).any(|id| self.is_lds(id))
            || declared().any(|name| name == "llvm.amdgcn.lds.kernel.id");
        let is_numbered_module_wide = declared().any(|name| name == "printf")
            || self.members(EntityKind::Global).any(|id| text(id).contains("amdgcn.named.barrier"));
        // Without callers, a local function is not compiled at all.
        let needs_callers = self.is_declared(self.subject, &["internal", "private"]);
        let has_alias = self.members(EntityKind::Global).any(|id| text(id).contains(" alias "));
        // The sanitizer moves the LDS of the whole module into global memory.
        let is_sanitized = self.source.clues().items(Clue::AddressSanitizer).next().is_some();
        if needs_callers
            || is_sanitized
            || is_numbered_module_wide
            || feels_lds && self.shares_lds()
            || counts_resources && self.is_recursive()
        {
            Reach::Module
        } else if counts_resources && (calls_unknown || has_alias) {
            Reach::Callable
        } else if self.members(EntityKind::Function).count() > 1 {
            Reach::Callees
        } else {
            Reach::Function
        }
    }

    /// LDS that only kernels use is laid out for each kernel alone. Otherwise all have a say.
    fn shares_lds(&self) -> bool {
        let source = self.source;
        let globals = source.clues().items(Clue::Lds);
        let lds = globals.flat_map(|item| source.entities(item)).filter(|&(id, _)| self.is_lds(id));
        let lds: FxHashSet<_> = lds.filter_map(|(_, entity)| entity.symbol.as_ref()).collect();
        !lds.is_empty()
            && self.entities().any(|(id, entity)| {
                entity.mentions.iter().any(|symbol| lds.contains(symbol))
                    && !self.is_kernel(id)
                    && !self.name(id).starts_with("llvm.")
            })
    }

    /// Takes away functions that nothing left mentions. What remains lies on or under a cycle.
    fn is_recursive(&self) -> bool {
        let mut callers: FxHashMap<_, u32> =
            self.members(EntityKind::Function).map(|id| (id, 0)).collect();
        for callee in self.members(EntityKind::Function).flat_map(|id| self.defined_callees(id)) {
            *callers.entry(callee).or_default() += 1;
        }
        let mut free: Vec<_> = callers.iter().filter(|it| *it.1 == 0).map(|it| *it.0).collect();
        while let Some(function) = free.pop() {
            for callee in self.defined_callees(function) {
                let count = callers.entry(callee).or_insert(1);
                *count -= 1;
                if *count == 0 {
                    free.push(callee);
                }
            }
        }
        callers.values().any(|&count| count > 0)
    }
}

fn calls_indirectly(function: &str) -> bool {
    let tree = ll::Tree::new(function);
    tree.statements.iter().any(|statement| {
        let tokens = || statement.tokens.clone();
        let names_callee = |token| {
            tree.kind(token) == TokenKind::Global && tree.kind(token + 1) == TokenKind::LParen
                || tree.is_word(token, "asm")
        };
        tokens().take(4).any(|token| tree.is_word(token, "call") || tree.is_word(token, "invoke"))
            && !tokens().any(names_callee)
    })
}
