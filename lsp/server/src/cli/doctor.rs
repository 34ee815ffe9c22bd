//! `lowerlens doctor`

use std::io::{self, Write};

use anyhow::Result;
use lowerlens_db::Document;
use lowerlens_ide::Subject;
use lowerlens_ide::stages::{Config, EngineChoice, Plan, SAMPLE};
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cancel, Search};
use lowerlens_syntax::Language;

use super::Status;
use crate::settings::Settings;
use crate::toolchains::Llvm;

/// Each stage is tried, since a version number does not tell what a build can do.
pub(super) fn run(settings: &Settings) -> Result<Status> {
    use NamedStage::*;
    let mut out = io::stdout().lock();
    writeln!(out, "lowerlens {}\n\nFound", env!("CARGO_PKG_VERSION"))?;
    let survey = Search::from_environment().survey(settings.llvm.as_deref());
    let chosen = survey.chosen.as_ref().ok().map(|toolchain| &toolchain.llc.path);
    let tap = survey.tap.as_ref().ok().map(|tap| (&tap.path, Ok(&tap.build)));
    for (path, build) in survey.candidates.iter().map(|it| (&it.path, it.build.as_ref())).chain(tap)
    {
        let about = match build {
            Ok(build) => {
                let assertions = if build.has_assertions { ", with assertions" } else { "" };
                let gpu = if build.has_amdgpu() { "" } else { ", without AMDGPU" };
                let used = if Some(path) == chosen { " (in use)" } else { "" };
                format!("LLVM {}{assertions}{gpu}{used}", build.version.text)
            }
            Err(failure) => failure.message.clone(),
        };
        writeln!(out, "  {}: {about}", path.display())?;
    }
    if survey.candidates.is_empty() {
        writeln!(out, "  no llc")?;
    }

    writeln!(out, "\nStages\n  {:<20}built-in", "check, navigation")?;
    let snapshot = Document::new(SAMPLE, Language::Ir)?.snapshot();
    let llvm = Llvm::new(settings.llvm.clone());
    let mut missing = Vec::new();
    for stage in [Sroa, Uniformity, UndefPhi, DagLegal, Regbank, RegbankCombiner, Asm] {
        let mut engines = Vec::new();
        for engine in [EngineChoice::Llvm, EngineChoice::Builtin] {
            let config = Config { engine, ..settings.config(&settings.target) };
            let plan =
                Subject::at_line(&snapshot, 0).map(|it| Plan::new(it, stage.into(), &config));
            match plan.map(|plan| llvm.run(&plan, &Cancel::default())) {
                Some(Ok(answer)) => engines.push(answer.preview.engine.to_string()),
                Some(Err(failure))
                    if engine == EngineChoice::Llvm && !missing.contains(&failure.message) =>
                {
                    missing.push(failure.message);
                }
                _ => {}
            }
        }
        if stage == Regbank && engines.is_empty() {
            engines.push("built-in, for .mir files only".into());
        }
        let name = if stage == DagLegal { "dag-*".into() } else { stage.to_string() };
        let engines = if engines.is_empty() { "missing".into() } else { engines.join(", ") };
        writeln!(out, "  {name:<20}{engines}")?;
    }
    if !missing.is_empty() {
        writeln!(out, "\nTo get the rest\n  {}", missing.join("\n  "))?;
    }
    Ok(Status::Success)
}
