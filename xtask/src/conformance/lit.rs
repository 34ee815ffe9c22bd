//! The verdict of a test's lens against that of lit itself.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use lowerlens_llvm::Cancel;
use lowerlens_llvm::lit::Test;
use serde_json::Value;

use super::driver::{runner, sampled_tests};
use super::{Context, Row, rows_over};

/// The result codes that make lit itself fail.
fn is_failure(code: &str) -> bool {
    !matches!(code, "PASS" | "XFAIL" | "UNSUPPORTED")
}

/// lit's result code for each of these absolute paths.
fn ask_lit(tools: &Path, tests: &[PathBuf]) -> Result<HashMap<PathBuf, String>> {
    let suite = tempfile::tempdir()?;
    fs::write(suite.path().join("lit.cfg.py"), include_str!("lit.cfg.py"))?;
    let results = suite.path().join("results.json");
    let mut lit = Command::new(tools.join("lit"));
    lit.arg(format!("--param=tools={}", tools.display())).arg("-o").arg(&results);
    lit.args(tests.iter().map(|it| suite.path().join(it.iter().skip(1).collect::<PathBuf>())));
    let output = lit.stdin(Stdio::null()).output().context("lit is in Debian's llvm-22-tools")?;
    let results = fs::read(results)
        .with_context(|| format!("lit failed: {}", String::from_utf8_lossy(&output.stderr)))?;
    let results: Value = serde_json::from_slice(&results)?;
    let result = |test: &Value| {
        let (_, path) = test["name"].as_str()?.split_once(" :: ")?;
        Some((Path::new("/").join(path), test["code"].as_str()?.to_owned()))
    };
    Ok(results["tests"].as_array().into_iter().flatten().filter_map(result).collect())
}

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let (runner, files) = (runner(context)?, sampled_tests(context));
    let paths: Vec<_> = files.iter().map(|it| it.path.canonicalize()).collect::<Result<_, _>>()?;
    let codes = ask_lit(&context.llvm.bin_dir, &paths)?;
    let titles = [
        "A test passes or fails as it does under lit",
        "It has lit's own result code",
        "Of those that lit passes",
        "Of those that lit fails",
        "Of those that lit skips or expects to fail",
        "FileCheck's errors that land on a line of the test",
    ];
    let tests: Vec<_> = files.into_iter().zip(paths).collect();
    rows_over(&tests, titles, |(file, path), [same, exact, passed, failed, other, placed]| {
        let expected = codes.get(path).with_context(|| format!("lit left out {}", file.name))?;
        let test = Test { text: file.text.clone(), path: path.clone(), only: None };
        let report = runner.test(&test, &Cancel::default());
        let own = report.as_ref().map_or("UNRESOLVED", |it| it.outcome.code());
        let runs = || report.iter().flat_map(|it| &it.runs);
        let case = || {
            let complaint = runs().find_map(|it| it.complaint.as_deref()).unwrap_or_default();
            format!("{}: {own} for {expected} {complaint:.200}", file.name)
        };
        same.case(is_failure(own) == is_failure(expected), case);
        exact.case(own == expected, case);
        let kind = match &**expected {
            "PASS" => passed,
            code if is_failure(code) => failed,
            _ => other,
        };
        kind.count((own == expected).into(), 1);
        for mismatch in runs().flat_map(|it| &it.mismatches) {
            placed.case(mismatch.line.is_some(), || format!("{}: {}", file.name, mismatch.message));
        }
        Ok(())
    })
}
