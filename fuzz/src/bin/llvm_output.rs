//! The readers of what LLVM prints. An input is the name of a stage, `passes` or `check`, an exit
//! status, standard output and standard error, with a zero byte between each and the next.
#![no_main]

use std::sync::LazyLock;

use lowerlens_ide::Subject;
use lowerlens_ide::stages::explain_dag;
use lowerlens_llvm::{Cancel, Check, Failure, Job, Limits, Options, PassesJob, Runner, Toolchain};
use lowerlens_syntax::Language;

static TOOLCHAIN: LazyLock<Toolchain> =
    LazyLock::new(|| Toolchain::find(None).expect("this target needs LLVM and the tap"));

const SOURCES: [(&str, Language); 2] = [
    (include_str!("../../../examples/kernel.ll"), Language::Ir),
    (include_str!("../../../examples/select.mir"), Language::Mir),
];

fn ask(runner: &Runner, work: &str, function: Subject<'_>) -> Result<(), Failure> {
    let (source, subject) = (&function.module, function.for_llvm());
    let (options, cancel) = (&Options::default(), &Cancel::default());
    match (work, work.parse()) {
        (_, Ok(stage)) => _ = runner.run(&Job::plan(source, stage, subject, options)?, cancel),
        ("passes", _) => _ = runner.passes(&PassesJob::plan(source, subject, options)?, cancel),
        _ => _ = runner.verify(&Check::plan(source, subject, options)?, cancel),
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let parts: Vec<_> = input.splitn(4, '\0').collect();
    let &[work, status, stdout, stderr] = &parts[..] else { return };
    let runner = Runner::new(TOOLCHAIN.clone(), Limits::default()).explaining_dags(explain_dag);
    let runner = runner.replaying(status == "0", stdout, stderr);
    for (text, language) in SOURCES {
        let snapshot = lowerlens_fuzz::open(text, language);
        _ = Subject::functions(&snapshot).next().map(|function| ask(&runner, work, function));
    }
});
