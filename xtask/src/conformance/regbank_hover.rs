//! How much of real kernels the built-in bank rules explain. A real kernel's file has no RUN line.

use std::collections::HashSet;

use anyhow::Result;
use lowerlens_ir::ll;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cancel, Job, Options, Subject};
use lowerlens_passes::regbank::{self, Gpu, Until};
use lowerlens_syntax::{Language, LineIndex, PlainSource, offset};

use super::{Context, Row};

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let runner = super::driver::runner(context)?;
    let titles = [
        "an arithmetic, compare, select or memory instruction of a real kernel shows an applied rule",
        "the same, without the instructions that are folded away and shown on their own",
    ];
    context.rows(titles, |file, [all, in_place]| {
        let is_amdgpu = file.text.contains("amdgpu_kernel") || file.text.contains("@llvm.amdgcn.");
        if file.language != Language::Ir || !is_amdgpu || file.text.contains("RUN:") {
            return Ok(());
        }
        let source = PlainSource::new(&*file.text, Language::Ir);
        let options = Options { text_only: true, ..Options::default() };
        let run = |job: &Job| runner.run(job, &Cancel::default());
        let assembly = Job::plan(&source, NamedStage::Asm.into(), Subject::Module, &options);
        let Ok(job) = Job::before_banks(&source, Subject::Module, &options) else { return Ok(()) };
        if assembly.and_then(|job| run(&job)).is_err() {
            return Ok(());
        }
        let target = job.target();
        let [cpu, features] =
            [&target.cpu, &target.features].map(|it| it.as_deref().unwrap_or_default());
        let gpu = Gpu::new(cpu, features)?;
        let lines = instruction_lines(&file.text);
        let preview = run(&job)
            .map_err(anyhow::Error::from)
            .and_then(|unbanked| Ok(regbank::from_ir(&unbanked, None, &gpu, Until::Combiner)?));
        let preview = match preview {
            Ok(preview) => preview,
            Err(error) => {
                all.count(0, lines.len());
                in_place.count(0, lines.len());
                all.failures.push(format!("{}: {error}", file.name));
                return Ok(());
            }
        };
        let alone = run(&job.isolating()).ok();
        let alone = alone.and_then(|it| regbank::from_ir(&it, None, &gpu, Until::Rules).ok());
        let alone = alone.as_ref().map(regbank::told_alone).unwrap_or_default();
        let [ruled, ruled_alone] = [&preview.reasons, &alone].map(|reasons| {
            let rules = reasons.iter().filter(|reason| reason.text.starts_with("Rule for"));
            rules.map(|reason| reason.source).collect::<HashSet<_>>()
        });
        let text: Vec<_> = file.text.lines().collect();
        for line in lines {
            all.case(ruled.contains(&line) || ruled_alone.contains(&line), || {
                format!("{}:{}: {:.100}", file.name, line + 1, text[line as usize].trim())
            });
            in_place.count(ruled.contains(&line).into(), 1);
        }
        Ok(())
    })
}

fn instruction_lines(text: &str) -> Vec<u32> {
    let (module, index) = (ll::Module::read(text), LineIndex::new(text));
    let mut lines = Vec::new();
    for (position, entity) in module.entities.iter().enumerate() {
        let Some(function) = entity.as_function() else { continue };
        let counted = function
            .all_insts()
            .map(|inst| &function[inst])
            .filter(|inst| inst.op.computes_or_accesses());
        let start = offset(module.item_start(position));
        lines.extend(
            counted.filter_map(|inst| Some(index.line(start + inst.source?.range.start()))),
        );
    }
    lines
}
