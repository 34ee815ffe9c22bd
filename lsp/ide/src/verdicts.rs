//! What LLVM last said about a document, kept so that it stays in place while other text changes.

use std::hash::BuildHasher;

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_llvm::{
    Age, Check, Failure, FailureKind, Finding, Options, Target, Verdict, verdict,
};
use lowerlens_syntax::{
    Code, Diagnostic, Foreign, ItemKind, LineIndex, ModuleKind, TextRange, TextSize, offset,
};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::Subject;
use crate::diagnostics::{self, Problem};

const BACKEND: Code = Code("llvm-backend");

/// LLVM reads this much in the time between two words. Of a larger module, it checks the edited
/// functions while the user types, and the whole only at greater intervals.
const LARGEST_CHECKED_WHOLE: TextSize = TextSize::new(512 << 10);

/// Stands for an item for as long as its text stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    length: usize,
    hash: u64,
}

impl Fingerprint {
    pub fn of(item: Item<'_>) -> Self {
        Self { length: item.text().len(), hash: FxBuildHasher.hash_one(item.text()) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    findings: FxHashMap<Fingerprint, Vec<Diagnostic>>,
    backend: FxHashMap<Fingerprint, Diagnostic>,
    /// Built-in errors on text that LLVM accepts, each by its message and the text of its line, so
    /// that typing on another line does not bring it back.
    withdrawn: FxHashSet<u64>,
}

/// A question for LLVM, with what is needed to find its subject again in the same text.
pub struct Question {
    pub check: Check,
    start: TextSize,
    is_whole: bool,
}

impl Question {
    fn about(subject: Subject<'_>, options: &Options) -> Option<Self> {
        let check = Check::plan(&subject.module, subject.for_llvm(), options).ok()?;
        Some(Self { check, start: subject.range().start(), is_whole: subject.function.is_none() })
    }

    /// For each module that a tool would read.
    pub fn about_all(snapshot: &Snapshot, options: &Options) -> Vec<Self> {
        let modules = snapshot.modules().filter(is_input);
        modules.filter_map(|module| Self::about(Subject::whole(module), options)).collect()
    }

    /// About the functions that hold these places, and whether they hold them all. Nothing if the
    /// document is small enough to be asked about whole.
    pub fn about_edits(
        snapshot: &Snapshot,
        options: &Options,
        at: &[TextSize],
    ) -> Option<(Vec<Self>, bool)> {
        if snapshot.text().end() <= LARGEST_CHECKED_WHOLE {
            return None;
        }
        let mut items: Vec<_> = at.iter().filter_map(|&at| snapshot.item_at(at)).collect();
        items.sort_by_key(|item| item.start());
        items.dedup_by_key(|item| item.start());
        items.retain(|item| is_input(&item.module));
        let questions: Vec<_> = items
            .iter()
            .filter_map(|&item| Self::about(Subject::of_item(item)?, options))
            .collect();
        let is_complete = questions.len() == items.len();
        Some((questions, is_complete))
    }
}

fn is_input(module: &Module<'_>) -> bool {
    let is_foreign = || module.items().any(|item| item.kind() == ItemKind::Foreign(Foreign::Part));
    matches!(module.role(), ModuleKind::File | ModuleKind::Part(_)) && !is_foreign()
}

impl Verdicts {
    /// Takes LLVM's answers to questions about the text that `snapshot` holds.
    pub fn record(&mut self, snapshot: &Snapshot, answers: &[(Question, Verdict)]) {
        // Whatever may be cancelled comes first, so that an edit leaves no half-made record.
        let mut next = self.clone();
        if answers.iter().any(|(question, _)| question.is_whole) {
            next.findings.clear();
        }
        for (question, verdict) in answers {
            let Some(item) = snapshot.item_at(question.start) else { continue };
            let mut ours = diagnostics::builtin(item.module);
            ours.retain(|it| {
                it.is_error() && (question.is_whole || item.range().contains_range(it.range))
            });
            next.findings.remove(&Fingerprint::of(item));
            let findings = match verdict {
                Verdict::Accepted(warnings) => warnings.as_slice(),
                Verdict::Mismatch(Age::TooNew, warning) => std::slice::from_ref(warning),
                // Where the toolchain stumbles over newer syntax, our grammar may too.
                Verdict::Mismatch(Age::TooOld, warning) => {
                    let place = item.module.item(warning.item).absolute(warning.diagnostic.range);
                    let there = ours.iter().filter(|it| share_a_line(snapshot, it.range, place));
                    let messages: Vec<_> = there.map(|it| it.message.clone()).collect();
                    ours.retain(|it| messages.contains(&it.message));
                    std::slice::from_ref(warning)
                }
                Verdict::Rejected(errors) => {
                    ours.clear();
                    errors
                }
            };
            next.withdrawn.extend(ours.iter().map(|problem| identity(snapshot, problem)));
            for Finding { item: id, diagnostic } in findings {
                let kept = next.findings.entry(Fingerprint::of(item.module.item(*id))).or_default();
                kept.extend(Some(diagnostic.clone()).filter(|new| !kept.contains(new)));
            }
        }
        *self = next;
    }

    /// Takes what stopped `llc` on a function, if anything did. Tells whether that is news.
    pub fn record_backend(
        &mut self,
        function: Item<'_>,
        failure: Option<&Failure>,
        options: &Options,
    ) -> bool {
        let is_meant = |it: Subject<'_>| {
            Target::choose(&it.module, it.for_llvm(), options)
                .is_ok_and(|target| it.is_meant_for(&target))
        };
        let failure = failure.filter(|_| Subject::of_item(function).is_some_and(is_meant));
        let stop = failure.filter(|it| it.kind == FailureKind::Backend).map(|failure| {
            let line = LineIndex::new(function.text()).range(failure.line.unwrap_or(0));
            let text = &function.text()[line];
            let indent = offset(text.len() - text.trim_start().len());
            let range = TextRange::at(line.start() + indent, offset(text.trim().len()));
            Diagnostic::warning(BACKEND, range, failure.message.clone())
        });
        let key = Fingerprint::of(function);
        let old = match &stop {
            Some(stop) => self.backend.insert(key, stop.clone()),
            None => self.backend.remove(&key),
        };
        old != stop
    }

    /// LLVM's findings in the items that are still as it saw them.
    pub fn problems(&self, snapshot: &Snapshot) -> Vec<Problem> {
        let lengths: FxHashSet<_> =
            self.findings.keys().chain(self.backend.keys()).map(|key| key.length).collect();
        if lengths.is_empty() {
            return Vec::new();
        }
        let items = snapshot.modules().flat_map(Module::items);
        let of_item = |item| {
            let key = Fingerprint::of(item);
            let found = self.findings.get(&key).into_iter().flatten().chain(self.backend.get(&key));
            found.map(move |diagnostic| Problem::of(item, diagnostic))
        };
        items.filter(|item| lengths.contains(&item.text().len())).flat_map(of_item).collect()
    }

    /// Withdraws what LLVM refutes, and adds what only LLVM found.
    pub(crate) fn correct(&self, snapshot: &Snapshot, ours: &mut Vec<Problem>) {
        if !self.withdrawn.is_empty() {
            ours.retain(|problem| !self.withdrawn.contains(&identity(snapshot, problem)));
        }
        let says_the_same = |ours: &Problem, theirs: &Problem| {
            // A parser often notices a slip only at a later token, on another line.
            let is_near = match snapshot.item_at(theirs.range.start()) {
                Some(item) if theirs.code == verdict::PARSER => {
                    item.range().contains_range(ours.range)
                }
                _ => share_a_line(snapshot, ours.range, theirs.range),
            };
            is_near && ours.severity <= theirs.severity && theirs.code != verdict::VERSION
        };
        let mut theirs = self.problems(snapshot);
        theirs.retain(|theirs| !ours.iter().any(|ours| says_the_same(ours, theirs)));
        ours.extend(theirs);
    }
}

fn share_a_line(snapshot: &Snapshot, a: TextRange, b: TextRange) -> bool {
    let line = |at| snapshot.text().line_of(at);
    line(a.start()) <= line(b.end()) && line(b.start()) <= line(a.end())
}

fn identity(snapshot: &Snapshot, problem: &Problem) -> u64 {
    let text = snapshot.text();
    let line = text.slice(text.line_range(text.line_of(problem.range.start())));
    FxBuildHasher.hash_one((line, &problem.message))
}
