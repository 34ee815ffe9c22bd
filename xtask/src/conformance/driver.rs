//! The LLVM driver against LLVM's own tools, given whole files.

use std::collections::HashMap;

use anyhow::Result;
use lowerlens_ir::preview::{NamedStage, Preview};
use lowerlens_llvm::{
    Cancel, Check, Cost, Failure, FailureKind, Job, Limits, Options, Reach, Runner, Subject,
    Target, Toolchain, Verdict,
};
use lowerlens_syntax::{EntityKind, Language, Name, PlainSource, Source};

use super::{Context, Row, rows_over};
use crate::corpus::{File, seeded_sample};

/// The RUN-line flags that pick passes or change only what is printed.
const NOT_CODEGEN: [&str; 15] = [
    "mtriple",
    "march",
    "mcpu",
    "passes",
    "run-pass",
    "stop-",
    "enable-new-pm",
    "filetype",
    "verify",
    "debug-",
    "print-",
    "pass-remarks",
    "asm-verbose",
    "show-mc",
    "stats",
];

pub fn runner(context: &Context) -> Result<Runner> {
    let limits = Limits { time: std::time::Duration::from_secs(120), ..Limits::default() };
    Ok(Runner::new(Toolchain::find(Some(&context.llvm.bin_dir))?, limits))
}

/// A file as the product sees it.
struct Document<'a> {
    source: PlainSource,
    runner: &'a Runner,
}

impl<'a> Document<'a> {
    fn new(runner: &'a Runner, text: &str, language: Language) -> Self {
        Self { source: PlainSource::new(text, language), runner }
    }

    fn functions(&self) -> Vec<(Name, Subject)> {
        let source: &dyn Source = &self.source;
        let is_mir = source.language() == Language::Mir;
        let kind = if is_mir { EntityKind::MachineFunction } else { EntityKind::Function };
        let all = source.items().flat_map(|item| source.entities(item));
        let named = all
            .filter(|(_, it)| it.kind == kind)
            .filter_map(|(id, it)| Some((it.symbol.clone()?, id)));
        named.map(|(symbol, id)| (symbol.name, Subject::Function(id.item))).collect()
    }

    fn job(&self, stage: NamedStage, subject: Subject, text_only: bool) -> Result<Job, Failure> {
        Job::plan(&self.source, stage.into(), subject, &Options { text_only, ..Options::default() })
    }

    fn preview(
        &self,
        stage: NamedStage,
        subject: Subject,
        text_only: bool,
    ) -> Result<Preview, Failure> {
        Ok((*self.runner.run(&self.job(stage, subject, text_only)?, &Cancel::default())?).clone())
    }

    fn costs(&self, subject: Subject) -> Result<Vec<Cost>, Failure> {
        Ok(self
            .runner
            .costs(&self.job(NamedStage::Cost, subject, true)?, &Cancel::default())?
            .functions)
    }

    fn verdict(&self, subject: Subject) -> Result<Verdict, Failure> {
        self.runner
            .verify(&Check::plan(&self.source, subject, &Options::default())?, &Cancel::default())
    }

    fn target(&self) -> Result<Target> {
        Ok(Target::choose(&self.source, Subject::Module, &Options::default())?)
    }
}

/// The command line with which a user would compile the whole file for this target.
fn llc_args(target: &Target) -> Vec<String> {
    let mut args = vec![format!("-mtriple={}", target.triple)];
    args.extend(target.cpu.iter().map(|cpu| format!("-mcpu={cpu}")));
    if let Some(run) = &target.run {
        let flags = run.flags.iter().filter(|flag| match run.is_opt {
            true => flag.name == "mattr",
            false => !NOT_CODEGEN.iter().any(|prefix| flag.name.starts_with(prefix)),
        });
        args.extend(flags.map(ToString::to_string));
    }
    args
}

fn is_instruction(line: &str) -> bool {
    line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()))
}

/// Each function's instructions and figures, without the numbers that count through a module.
fn listings(assembly: &str) -> HashMap<Name, Vec<String>> {
    let numbered = regex::Regex::new(r"(BB|CPI|JTI|Ltmp|Lpost_[a-z]+|Lfunc_[a-z]+|__unnamed_)\d+")
        .expect("a valid pattern");
    let function = |text: &str| {
        let name = text.lines().find_map(|line| line.split_once("; @"))?.1;
        let lines = text.lines().filter(|line| {
            is_instruction(line) || line.starts_with("; ") && !line.contains("%bb.")
        });
        let lines = lines.map(|line| {
            numbered.replace_all(line, "$1").split_whitespace().collect::<Vec<_>>().join(" ")
        });
        Some((Name::parse(name), lines.collect()))
    };
    assembly.split("-- Begin function").skip(1).filter_map(function).collect()
}

/// `asm` for one function against `llc` on its whole file.
pub fn slices(context: &Context) -> Result<Vec<Row>> {
    let is_test = |file: &&File| {
        file.language == Language::Ir && file.path.to_string_lossy().contains("CodeGen/AMDGPU")
    };
    let entangled = regex::Regex::new(
        r"(?m)^@.*( addrspace\(3\) |alias )|^[^;\n]*\bcall [^;@\n]*(@[^l]|@l[^l]|%[\w.]+\()",
    )?;
    let mut files = seeded_sample(context.files.iter().filter(is_test), 300);
    files
        .extend(context.files.iter().filter(is_test).filter(|file| entangled.is_match(&file.text)));
    files.sort_by_key(|file| &file.name);
    files.dedup_by_key(|file| &file.name);
    let runner = runner(context)?;
    let titles = [
        "A function's `asm` has the instructions and figures of `llc` on the whole file",
        "Those slices that were widened beyond the function and its callees",
    ];
    rows_over(&files, titles, |file, [same, widened]| {
        let document = Document::new(&runner, &file.text, file.language);
        let whole = context.llvm.run("llc", &llc_args(&document.target()?), &file.text)?;
        let expected = if whole.succeeded() { listings(&whole.stdout) } else { return Ok(()) };
        // A figure that is printed as an expression can differ while its text does not.
        let figures =
            whole.stdout.contains("max(").then(|| document.costs(Subject::Module).ok()).flatten();
        for (name, subject) in document.functions() {
            let Some(expected) = expected.get(&name) else { continue };
            widened.count(
                (document.job(NamedStage::Asm, subject, true)?.reach() > Reach::Callees).into(),
                1,
            );
            let difference = match document.preview(NamedStage::Asm, subject, true) {
                Err(failure) => Some(failure.message),
                Ok(preview) => {
                    let own = listings(&preview.output.text).remove(&name).unwrap_or_default();
                    let position =
                        own.iter().zip(expected).take_while(|(own, other)| own == other).count();
                    (own != *expected).then(|| {
                        format!("{:?} for {:?}", own.get(position), expected.get(position))
                    })
                }
            };
            let difference = difference.or_else(|| {
                let whole =
                    figures.as_ref()?.iter().find(|cost| cost.function == name)?.to_string();
                let own = document
                    .costs(subject)
                    .map_or_else(|it| it.message, |costs| costs[0].to_string());
                (own != whole).then(|| format!("{own} for {whole}"))
            });
            same.case(difference.is_none(), || {
                format!("{} @{name}: {}", file.name, difference.unwrap_or_default())
            });
        }
        Ok(())
    })
}

/// Whether a kernel's figures are those in `llc`'s remarks and code object metadata.
fn has_llc_figures(cost: &Cost, stdout: &str, stderr: &str) -> bool {
    let name = cost.function.as_text().unwrap_or_default();
    let remarks = stderr.split_once(&format!("Function Name: {name}\n")).unwrap_or_default().1;
    let metadata = stdout
        .split("\n  - .")
        .find(|it| it.contains(&format!(" {name}.kd\n")))
        .unwrap_or_default();
    let number = |text: &str, key: &str| {
        text.split_once(key)?.1.split_whitespace().next()?.parse::<u32>().ok()
    };
    let remarked = |key, own| number(remarks, key).is_none_or(|figure| Some(figure) == own);
    let recorded = [
        (".vgpr_count:", Some(cost.total_vgprs)),
        (".sgpr_count:", Some(cost.sgprs)),
        (".vgpr_spill_count:", cost.vgpr_spills),
        (".sgpr_spill_count:", cost.sgpr_spills),
        (".private_segment_fixed_size:", Some(cost.scratch_bytes)),
        (".group_segment_fixed_size:", Some(cost.lds_bytes)),
    ];
    recorded.iter().all(|&(key, own)| number(metadata, key) == own)
        && remarked(" VGPRs:", Some(cost.vgprs))
        && remarked(" AGPRs:", Some(cost.agprs))
        && remarked("[waves/SIMD]:", cost.occupancy)
}

/// Real kernels: the files that have one and no RUN line.
pub fn kernels(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let titles = [
        "A real kernel that `llc` compiles shows its assembly",
        "One that `llc` does not compile shows assembly with a note, or names the cause",
        "Its figures are `llc`'s",
        "The limiter that is named gives `llc`'s occupancy",
        "Assembly instructions, without waits and no-ops, that link by their own tag",
        "Those that link at all",
    ];
    context.rows(titles, |file, [shown, explained, figures, limiter, own, linked]| {
        if !file.text.contains("amdgpu_kernel") || file.text.contains("RUN:") {
            return Ok(());
        }
        let document = Document::new(&runner, &file.text, file.language);
        let mut args = llc_args(&document.target()?);
        args.push("-pass-remarks-analysis=kernel-resource-usage".into());
        let whole = context.llvm.run("llc", &args, &file.text)?;
        let is_kernel = |subject| matches!(subject, Subject::Function(item) if document.source.text(item).contains("amdgpu_kernel"));
        for (name, subject) in document.functions().into_iter().filter(|it| is_kernel(it.1)) {
            let preview = document.preview(NamedStage::Asm, subject, false);
            let case = || format!("{} @{name}: {:?}", file.name, preview.as_ref().err());
            if !whole.succeeded() || !listings(&whole.stdout).contains_key(&name) {
                let names_cause = preview.as_ref().map_or_else(|it| it.kind != FailureKind::Crashed, |it| !it.notes.is_empty());
                explained.case(names_cause, case);
                continue;
            }
            shown.case(preview.as_ref().is_ok_and(|it| it.output.text.lines().any(is_instruction)), case);
            let cost = document.costs(subject).ok().and_then(|mut costs| costs.pop());
            figures.case(cost.as_ref().is_some_and(|it| has_llc_figures(it, &whole.stdout, &whole.stderr)), case);
            limiter.case(cost.is_some_and(|cost| cost.limit.is_some()), case);
            let Ok(Preview { output, .. }) = preview else { continue };
            let is_filler = |line: &str| ["s_wait", "s_nop", "s_delay_alu", "v_nop"].iter().any(|it| line[1..].starts_with(it));
            for (line, _) in (0..).zip(output.text.lines()).filter(|it| is_instruction(it.1) && !is_filler(it.1)) {
                let link = output.links.iter().find(|link| link.output == line);
                own.count(link.is_some_and(|link| !link.inferred).into(), 1);
                linked.count(link.is_some().into(), 1);
            }
        }
        Ok(())
    })
}

/// Kernels that claim registers and LDS at random.
pub fn occupancy(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let title = "On generated kernels, the limiter that is named gives `llc`'s occupancy";
    rows_over(
        &["gfx90a", "gfx942", "gfx1100", "gfx1200", "gfx906", "gfx950", "gfx1030"],
        [title],
        |cpu, [row]| {
            let mut random = fastrand::Rng::with_seed(1);
            let kernel = |index| {
                let size = 32 * random.u32(1..=32);
                let least = random.u32(1..=8);
                let sizes = [
                    format!("1,{size}"),
                    format!("{size},{size}"),
                    format!("{},{size}", random.u32(1..=size)),
                ];
                let waves = [
                    String::new(),
                    format!("{least}"),
                    format!("{least},{}", random.u32(least..=10)),
                ];
                let mut attributes = format!(
                    "\"target-cpu\"=\"{cpu}\" \"amdgpu-flat-work-group-size\"=\"{}\"",
                    sizes[random.usize(..3)]
                );
                if let Some(waves) = Some(&waves[random.usize(..3)]).filter(|it| !it.is_empty()) {
                    attributes += &format!(" \"amdgpu-waves-per-eu\"=\"{waves}\"");
                }
                let (lds, vgpr) = (
                    1 + (random.u32(..65536) >> random.u32(..8)),
                    random.u32(..256) >> random.u32(..3),
                );
                format!(
                    "@lds{index} = addrspace(3) global [{lds} x i8] poison\n\
                 define amdgpu_kernel void @k{index}() {attributes} {{\n  \
                 store volatile i8 0, ptr addrspace(3) @lds{index}\n  \
                 call void asm sideeffect \"\", \"~{{v{vgpr}}},~{{s{}}}\"()\n  ret void\n}}\n",
                    random.u32(..100)
                )
            };
            let text: String = (0..200).map(kernel).collect();
            for cost in Document::new(&runner, &text, Language::Ir).costs(Subject::Module)? {
                let header =
                    text.lines().find(|line| line.contains(&format!("@{}(", cost.function)));
                row.case(cost.limit.is_some(), || {
                    format!("{cost}: {}", header.unwrap_or_default())
                });
            }
            Ok(())
        },
    )
}

/// The driver's verdict against `llvm-as`, and against `llc -run-pass=none`.
pub fn verdicts(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let titles = [
        "LLVM accepts a file, and the driver reports no error",
        "Nor in one of its functions, chosen at random",
        "LLVM rejects a file, and the driver reports it on a line",
    ];
    context.rows(titles, |file, [accepted, function, rejected]| {
        let document = Document::new(&runner, &file.text, file.language);
        let source: &dyn Source = &document.source;
        let is_one_module = source
            .items()
            .all(|item| !matches!(source.kind(item), lowerlens_syntax::ItemKind::PartHeader(_)));
        let (tool, args) = match file.language {
            _ if !is_one_module => return Ok(()),
            Language::Ir => ("llvm-as", vec!["-disable-output".into()]),
            Language::Mir => {
                let mut args = llc_args(&document.target()?);
                args.retain(|arg| !arg.starts_with("-start-"));
                (
                    "llc",
                    [args, ["-x=mir", "-run-pass=none", "-filetype=null"].map(Into::into).into()]
                        .concat(),
                )
            }
        };
        let oracle = context.llvm.run(tool, &args, &file.text)?;
        let verdict = document.verdict(Subject::Module);
        let case = |verdict: &Result<Verdict, Failure>| {
            format!("{}: {:.300}", file.name, format!("{verdict:?}"))
        };
        if oracle.succeeded() {
            accepted.case(matches!(verdict, Ok(Verdict::Accepted(_))), || case(&verdict));
            let mut random = fastrand::Rng::with_seed(file.text.len() as u64);
            if let Some((name, subject)) = random.choice(document.functions()) {
                let verdict = document.verdict(subject);
                function.case(matches!(verdict, Ok(Verdict::Accepted(_))), || {
                    format!("@{name} {}", case(&verdict))
                });
            }
        } else if !["Unknown command line argument", ": for the -"]
            .iter()
            .any(|it| oracle.stderr.contains(it))
        {
            let first = match &verdict {
                Ok(Verdict::Rejected(findings)) => findings.first(),
                Ok(Verdict::Mismatch(_, finding)) => Some(finding),
                _ => None,
            };
            let is_placed = first
                .is_some_and(|it| !source.text(it.item)[it.diagnostic.range].trim().is_empty());
            rejected.case(is_placed, || case(&verdict));
        }
        Ok(())
    })
}

pub fn sampled_tests(context: &Context) -> Vec<&File> {
    seeded_sample(context.files.iter().filter(|file| file.text.contains("RUN:")), 300)
}

/// The stage `run` against the RUN line's own first command.
pub fn runs(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let files = sampled_tests(context);
    let titles =
        ["RUN lines from which no flag is dropped", "For those, `run` is what the command prints"];
    rows_over(&files, titles, |file, [kept, same]| {
        let document = Document::new(&runner, &file.text, file.language);
        let lines = lowerlens_llvm::run_lines(&document.source);
        let Some((line, command)) =
            lines.iter().find_map(|line| Some((line, line.command.as_ref()?)))
        else {
            return Ok(());
        };
        kept.case(command.dropped.is_empty(), || format!("{}: {:?}", file.name, command.dropped));
        // Only a command that reads this file and prints text can be compared.
        let first = line.text.split(" | ").next().unwrap_or_default();
        let is_text = first.contains("-S")
            || !command.is_opt && !first.contains("=obj")
            || first.contains("-disable-output");
        if !command.dropped.is_empty()
            || !first.contains("%s")
            || !first.contains(command.role().name())
            || !is_text
        {
            return Ok(());
        }
        let mut args: Vec<_> = command.flags.iter().map(ToString::to_string).collect();
        args.extend(command.is_opt.then(|| "-S".into()));
        args.extend((file.language == Language::Mir).then(|| "-x=mir".into()));
        let oracle = context.llvm.run(command.role().name(), &args, &file.text)?;
        if oracle.succeeded() {
            let own = document.preview(NamedStage::Run, Subject::Module, true);
            let is_same = own.as_ref().is_ok_and(|it| it.output.text.ends_with(&oracle.stdout));
            same.case(is_same, || format!("{}: {:?}", file.name, own.err()));
        }
        Ok(())
    })
}

/// A preview without links would be a tagged slice that LLVM refused.
pub fn links(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let titles = [
        "A function that LLVM accepts is accepted as a slice for `sroa`, `run` and `asm`",
        "Its previews have links",
    ];
    rows_over(&seeded_sample(&context.files, 400), titles, |file, [accepted, linked]| {
        let document = Document::new(&runner, &file.text, file.language);
        let mut random = fastrand::Rng::with_seed(file.text.len() as u64);
        let Some((name, subject)) = random.choice(document.functions()) else { return Ok(()) };
        if !matches!(document.verdict(Subject::Module), Ok(Verdict::Accepted(_))) {
            return Ok(());
        }
        let first = if file.language == Language::Ir { NamedStage::Sroa } else { NamedStage::Run };
        for stage in [first, NamedStage::Asm] {
            let preview = document.preview(stage, subject, false);
            let case = || format!("{} @{name} {stage}: {:?}", file.name, preview.as_ref().err());
            accepted
                .case(!preview.as_ref().is_err_and(|it| it.kind == FailureKind::Rejected), case);
            let has_code = |text: &str| match stage {
                NamedStage::Asm => text.lines().any(is_instruction),
                _ => {
                    text.starts_with("define") || text.starts_with("---\n") && text.contains(" = ")
                }
            };
            if let Some(preview) = preview.as_ref().ok().filter(|it| has_code(&it.output.text)) {
                linked.case(!preview.output.links.is_empty(), case);
            }
        }
        Ok(())
    })
}
