//! What the fuzz targets do with a text. Each looks for panics, hangs and runaway memory.

use std::hint::black_box;
use std::sync::Once;

use lowerlens_db::{Document, Snapshot};
use lowerlens_ide::Subject;
use lowerlens_ide::diagnostics::problems;
use lowerlens_ide::language::{edit, folding, format, symbols};
use lowerlens_ide::stages::{Config, EngineChoice, Plan};
use lowerlens_ide::verdicts::Verdicts;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Job, Options};
use lowerlens_syntax::Language;

pub fn open(text: &str, language: Language) -> Snapshot {
    // Handing work to other threads would take most of the time, and blur the coverage.
    static ONE_THREAD: Once = Once::new();
    ONE_THREAD.call_once(|| {
        _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    });
    Document::new(text, language).expect("a fuzzer's input is small").snapshot()
}

/// What the server does with a file that is opened, and with its first function.
pub fn read(text: &str, language: Language) {
    let snapshot = &open(text, language);
    black_box((problems(snapshot, &Verdicts::default()), symbols::outline(snapshot)));
    black_box((folding::folds(snapshot), edit::apply(text, &format::format(snapshot))));
    if let Some(function) = Subject::functions(snapshot).next() {
        let (stage, options) = (NamedStage::Asm.into(), Options::default());
        _ = black_box(Job::plan(&function.module, stage, function.for_llvm(), &options));
    }
}

/// Runs built-in stages on every function.
pub fn transform(text: &str, language: Language, stages: &[NamedStage]) {
    let config = Config { engine: EngineChoice::Builtin, ..Config::default() };
    for function in Subject::functions(&open(text, language)) {
        for &stage in stages {
            _ = black_box(Plan::new(function, stage.into(), &config).judge(None));
        }
    }
}
