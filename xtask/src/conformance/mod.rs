//! `cargo xtask conformance DIR`: how often the product agrees with LLVM, as one table.

mod check;
mod dag;
mod dag_model;
mod dag_operations;
mod driver;
mod editing;
mod ir;
mod lit;
mod mir;
mod regbank;
mod regbank_hover;
mod sroa;
mod uniformity;

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::corpus::{self, File};
use crate::oracle::Oracle;

type Measure = fn(&Context) -> Result<Vec<Row>>;

/// The sets of rows, by the names that `--rows` takes.
const ROW_SETS: &[(&str, Measure)] = &[
    // The command line and the server.
    ("check", check::measure),
    ("requests", editing::requests),
    ("edits", editing::edits),
    // The LLVM driver.
    ("slices", driver::slices),
    ("kernels", driver::kernels),
    ("occupancy", driver::occupancy),
    ("verdicts", driver::verdicts),
    ("runs", driver::runs),
    ("lit", lit::measure),
    ("links", driver::links),
    // IR.
    ("ir", ir::verdicts),
    ("ir-print", ir::printing),
    ("ir-slips", ir::slips),
    // MIR.
    ("mir", mir::measure),
    ("mir-uniformity", regbank::measure_uniformity),
    ("regbank", regbank::measure),
    ("regbank-asm", regbank::measure_assembly),
    ("regbank-hover", regbank_hover::measure),
    // SROA.
    ("sroa", sroa::corpus),
    ("sroa-fresh", sroa::fresh),
    // Uniformity and undef-phi.
    ("uniformity", uniformity::uniformity_rows),
    ("undef-phi", uniformity::undef_phi_rows),
    // The SelectionDAG.
    ("dag", dag::measure),
    ("dag-model", dag_model::measure),
];

pub struct Context {
    pub files: Vec<File>,
    pub llvm: Oracle,
}

impl Context {
    /// Judges every file in parallel, each into its own cases of the rows with these titles.
    pub fn rows<const N: usize>(
        &self,
        titles: [&str; N],
        judge: impl Fn(&File, &mut [Row; N]) -> Result<()> + Sync,
    ) -> Result<Vec<Row>> {
        rows_over(&self.files, titles, judge)
    }
}

/// As [`Context::rows`], over a sample or over generated inputs.
pub fn rows_over<T: Sync, const N: usize>(
    inputs: &[T],
    titles: [&str; N],
    judge: impl Fn(&T, &mut [Row; N]) -> Result<()> + Sync,
) -> Result<Vec<Row>> {
    let judged = inputs.par_iter().with_max_len(1).map(|input| {
        let mut rows = titles.map(Row::new);
        judge(input, &mut rows).map(|()| rows)
    });
    let mut totals = titles.map(Row::new);
    for rows in judged.collect::<Result<Vec<_>>>()? {
        for (total, row) in totals.iter_mut().zip(rows) {
            total.passed += row.passed;
            total.total += row.total;
            total.failures.extend(row.failures);
        }
    }
    Ok(totals.into())
}

/// One figure: the cases for which a statement holds, out of those to which it applies.
pub struct Row {
    pub title: String,
    pub passed: usize,
    pub total: usize,
    pub failures: Vec<String>,
}

impl Row {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), passed: 0, total: 0, failures: Vec::new() }
    }

    /// Counts one case. `failure` names it and says what went wrong.
    pub fn case(&mut self, holds: bool, failure: impl FnOnce() -> String) {
        self.count(holds.into(), 1);
        if !holds {
            self.failures.push(failure());
        }
    }

    /// Counts cases that are too many to list.
    pub fn count(&mut self, passed: usize, total: usize) {
        self.passed += passed;
        self.total += total;
    }
}

pub fn run(dir: &Path, only: &[String], list_failures: bool) -> Result<()> {
    let names: Vec<&str> = ROW_SETS.iter().map(|(name, _)| *name).collect();
    for name in only {
        ensure!(names.contains(&&**name), "no rows are called {name}; try {}", names.join(", "));
    }
    let context = Context { files: corpus::read(dir)?, llvm: Oracle::find()? };
    let mut all = Vec::new();
    println!("| Rows | Measure | Cases | Of | Share |\n|---|---|--:|--:|--:|");
    for (name, measure) in ROW_SETS {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            for row in measure(&context)? {
                let share = match row.total {
                    0 => "-".into(),
                    // Rounded down, so that only a clean row reads 100%.
                    total => format!("{:.2}%", (row.passed * 10_000 / total) as f64 / 100.0),
                };
                println!("| {name} | {} | {} | {} | {share} |", row.title, row.passed, row.total);
                all.push(row);
            }
        }
    }
    for row in all.iter().filter(|row| list_failures && !row.failures.is_empty()) {
        println!("\n{}:\n  {}", row.title, row.failures.join("\n  "));
    }
    Ok(())
}
