//! The built-in SROA against `opt -passes=sroa`, on the corpus and on fresh compiler output.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use lowerlens_ir::ll::Module;
use lowerlens_passes::{rewrite, sroa};
use lowerlens_syntax::Language;

use super::{Context, Row, rows_over};
use crate::corpus::File;
use crate::equivalence::Functions;
use crate::oracle::{Oracle, capture};

const UNOPTIMIZED: &str = "-O0 -Xclang -disable-O0-optnone";
/// What the front end hands to the optimizer: it has aliasing tags and lifetime markers.
const UNTOUCHED: &str = "-O2 -Xclang -disable-llvm-passes";

/// A file in `xtask/samples`, and the flags with which it is compiled, with and without `-g`.
const SAMPLES: &[(&str, &[&str])] = &[
    ("locals.c", &[UNOPTIMIZED]),
    ("locals.c", &[UNTOUCHED]),
    ("locals.c", &[UNOPTIMIZED, "--target=powerpc64-linux-gnu"]),
    ("locals.c", &[UNOPTIMIZED, "--target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib"]),
    ("locals.cpp", &[UNOPTIMIZED, "-std=c++20"]),
    ("locals.cpp", &[UNTOUCHED, "-std=c++20"]),
    ("locals.rs", &["-Copt-level=0"]),
    ("locals.rs", &["-Copt-level=2 -Cno-prepopulate-passes"]),
];

pub fn corpus(context: &Context) -> Result<Vec<Row>> {
    let has_allocas = |file: &&File| file.language == Language::Ir && file.text.contains("alloca");
    let runs_sroa =
        |file: &&File| file.text.lines().any(|line| line.contains("RUN:") && line.contains("sroa"));
    let (tests, others): (Vec<_>, Vec<_>) =
        context.files.iter().filter(has_allocas).partition(runs_sroa);
    let mut rows = Vec::new();
    for (group, files) in [("SROA tests", tests), ("Other files", others)] {
        rows.extend(rows_of(group, &files, |file, rows| {
            judge(&context.llvm, &file.name, &file.text, rows)
        })?);
    }
    Ok(rows)
}

pub fn fresh(context: &Context) -> Result<Vec<Row>> {
    let both = |&(file, flags): &(&'static str, &[&str])| {
        ["", " -g"].map(|debug| (file, flags.join(" ") + debug))
    };
    let builds = Vec::from_iter(SAMPLES.iter().flat_map(both));
    rows_of("Clang and rustc", &builds, |(file, flags), rows| {
        judge(
            &context.llvm,
            &format!("{file} {flags}"),
            &compile(&context.llvm, file, flags)?,
            rows,
        )
    })
}

fn rows_of<T: Sync>(
    group: &str,
    inputs: &[T],
    judge: impl Fn(&T, &mut [Row; 3]) -> Result<()> + Sync,
) -> Result<Vec<Row>> {
    let titles = [
        "functions that LLVM changes are equal",
        "functions that LLVM leaves alone are left alone",
        "outputs pass LLVM's verifier",
    ];
    let titles = titles.map(|title| format!("{group}: {title}"));
    rows_over(inputs, titles.each_ref().map(String::as_str), judge)
}

fn compile(llvm: &Oracle, file: &str, flags: &str) -> Result<String> {
    let (program, fixed) = match file.ends_with(".rs") {
        true => {
            ("rustc".into(), "--edition=2024 --crate-type=lib -Ccodegen-units=1 --emit=llvm-ir")
        }
        false => (llvm.bin_dir.join("clang"), "-S -emit-llvm"),
    };
    let mut command = Command::new(program);
    command.current_dir(crate::workspace_root()).arg(Path::new("xtask/samples").join(file));
    let output =
        capture(command.args(fixed.split(' ').chain(flags.split(' '))).args(["-o", "-"]), "")?;
    ensure!(output.succeeded(), "{file} does not compile with {flags}: {}", output.stderr);
    Ok(output.stdout)
}

fn judge(
    llvm: &Oracle,
    name: &str,
    text: &str,
    [changed, kept, valid]: &mut [Row; 3],
) -> Result<()> {
    let Ok(before) = Functions::after_opt(llvm, &[], text)? else { return Ok(()) };
    let Ok(expected) = Functions::after_opt(llvm, &["-passes=sroa"], text)? else { return Ok(()) };
    let module = Module::read(text);
    let error = module.errors().next().map(|error| format!("not read: {}", error.message));
    let ours = match error {
        Some(error) => Err(error),
        None => {
            let pass = |function: &_, module: &Module| anyhow::Ok(sroa::run(function, module));
            Functions::after_opt(llvm, &[], &rewrite::module_text(text, pass)?)?
        }
    };
    valid.case(ours.is_ok(), || {
        format!("{name}: {}", ours.as_ref().err().cloned().unwrap_or_default())
    });
    for function in expected.0.keys() {
        let row = if before.difference(&expected, function).is_some() {
            &mut *changed
        } else {
            &mut *kept
        };
        let Ok(ours) = &ours else {
            row.count(0, 1);
            continue;
        };
        let difference = ours.difference(&expected, function);
        row.case(difference.is_none(), || {
            format!("{name} {function}: {}", difference.unwrap_or_default())
        });
    }
    Ok(())
}
