//! The lens over an AMDGPU function: what it takes of the GPU, and how that has changed.

use lowerlens_db::Snapshot;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cost, Costs, Failure, FailureKind, Job, Options, Target};
use lowerlens_syntax::{Language, ModuleKind, Source, TextRange};

use crate::Subject;
use crate::stages::{Config, EngineChoice};

/// Neovim asks for the figures of every lens at once, and each takes a run of `llc`.
const MOST_LENSES: usize = 256;

/// The functions that get a lens, each with its name's range. If there are too many, kernels win.
pub fn places(snapshot: &Snapshot, config: &Config) -> Vec<(TextRange, String)> {
    let Some(Subject { module, .. }) = Subject::file(snapshot) else { return Vec::new() };
    let is_for_gpu = || {
        let target = Target::choose(&module, lowerlens_llvm::Subject::Module, &config.options);
        target.is_ok_and(|target| target.is_amdgcn())
    };
    let is_ir_file = *module.role() == ModuleKind::File && module.language() == Language::Ir;
    if config.engine == EngineChoice::Builtin || !is_ir_file || !is_for_gpu() {
        return Vec::new();
    }
    let mut items: Vec<_> = module.items().collect();
    items.sort_by_cached_key(|item| {
        !item.text().lines().next().is_some_and(|it| it.contains("amdgpu_kernel"))
    });
    let place = |function: Subject<'_>| {
        let (item, entity) = function.function?;
        Some((item.absolute(entity.name_range), function.extent().name?))
    };
    let mut places: Vec<_> = items
        .into_iter()
        .filter_map(Subject::of_item)
        .filter_map(place)
        .take(MOST_LENSES)
        .collect();
    places.sort_by_key(|(range, _)| range.start());
    places
}

pub fn job(function: Subject<'_>, options: &Options) -> Result<Job, Failure> {
    Job::plan(&function.module, NamedStage::Cost.into(), function.for_llvm(), options)
}

/// The lens's text, and more for its tooltip.
pub fn lens(costs: &Result<Costs, Failure>, saved: Option<&Cost>) -> (String, Option<String>) {
    let (cost, costs) = match costs {
        Ok(costs) => (costs.functions.first(), costs),
        Err(failure) if failure.kind == FailureKind::Rejected => {
            return ("No figures while there are errors".into(), Some(failure.message.clone()));
        }
        Err(failure) => {
            return (
                format!("No figures: {}", gist(&failure.message)),
                Some(failure.message.clone()),
            );
        }
    };
    let Some(cost) = cost else { return ("No code".into(), None) };
    let mut parts = vec![cost.to_string()];
    parts.extend(saved.and_then(|saved| change(saved, cost)));
    parts.extend(costs.notes.iter().map(|note| gist(note)));
    let mut details = vec![format!("{}, {}", costs.engine, costs.target)];
    details.extend(cost.limit.iter().flat_map(|limit| limit.sentences()));
    details.extend(costs.notes.iter().cloned());
    (parts.join(" | "), Some(details.join("\n")))
}

/// A message up to its first pause.
fn gist(message: &str) -> String {
    let end = [", ", "; ", ". "].iter().filter_map(|pause| message.find(pause)).min();
    message[..end.unwrap_or(message.len())].trim_end_matches('.').replace('`', "")
}

fn change(saved: &Cost, now: &Cost) -> Option<String> {
    let figures = |cost: &Cost| {
        [
            ("VGPRs", Some(cost.vgprs)),
            ("AGPRs", Some(cost.agprs)),
            ("SGPRs", Some(cost.sgprs)),
            ("VGPR spills", cost.vgpr_spills),
            ("SGPR spills", cost.sgpr_spills),
            ("scratch", Some(cost.scratch_bytes)),
            ("LDS", Some(cost.lds_bytes)),
            ("occupancy", cost.occupancy),
            ("code", Some(cost.code_bytes)),
        ]
    };
    let changed =
        std::iter::zip(figures(saved), figures(now)).filter_map(|((name, before), (_, after))| {
            let difference = i64::from(after?) - i64::from(before?);
            (difference != 0).then(|| format!("{name} {difference:+}"))
        });
    let changed: Vec<_> = changed.collect();
    (!changed.is_empty()).then(|| format!("since saved: {}", changed.join(", ")))
}
