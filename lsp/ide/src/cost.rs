//! The lens over an AMDGPU function: what it takes of the GPU, and how that has changed.

use lowerlens_db::Snapshot;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cost, Costs, Failure, FailureKind, Job, Options, Target};
use lowerlens_syntax::{Language, ModuleKind, Source, TextRange};

use crate::stages::{Config, EngineChoice};
use crate::{Subject, occupancy};

/// Neovim asks for the figures of every lens at once, and each takes a run of `llc`.
const MOST_LENSES: usize = 256;

/// The functions that get a lens, each with its name's range. If there are too many, kernels win.
pub fn places(snapshot: &Snapshot, config: &Config) -> Vec<(TextRange, String)> {
    let Some(Subject { module, .. }) = Subject::file(snapshot) else { return Vec::new() };
    let is_ir_file = *module.role() == ModuleKind::File && module.language() == Language::Ir;
    let is_wanted = is_ir_file && config.engine != EngineChoice::Builtin;
    let target = is_wanted
        .then(|| Target::choose(&module, lowerlens_llvm::Subject::Module, &config.options).ok());
    let Some(target) = target.flatten().filter(Target::is_amdgcn) else { return Vec::new() };
    let mut items: Vec<_> = module.items().collect();
    items.sort_by_cached_key(|item| {
        !item.text().lines().next().is_some_and(|it| it.contains("amdgpu_kernel"))
    });
    let place = |function: Subject<'_>| {
        let (item, entity) = function.function.filter(|_| function.is_meant_for(&target))?;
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
    let mut parts = figures(cost, saved);
    parts.extend(costs.notes.iter().map(|note| gist(note)));
    let mut details = vec![format!("{}, {}", costs.engine, costs.target)];
    details.extend(saved.map(|_| "Changes in parentheses are since the last save.".into()));
    details.extend(cost.register_sentences());
    details.extend(cost.scratch_sentence());
    details.extend(cost.spilling_loops.iter().map(ToString::to_string));
    details.extend(costs.notes.iter().cloned());
    (parts.join(" · "), Some(details.join("\n")))
}

/// The view that a click on the lens opens.
pub fn lens_view(costs: &Result<Costs, Failure>) -> String {
    let spills = costs.iter().flat_map(|it| &it.functions).any(|it| it.spill_code.total() > 0);
    if spills { occupancy::NAME.into() } else { NamedStage::Asm.to_string() }
}

/// A message up to its first pause.
fn gist(message: &str) -> String {
    let end = [", ", "; ", ". "].iter().filter_map(|pause| message.find(pause)).min();
    message[..end.unwrap_or(message.len())].trim_end_matches('.').replace('`', "")
}

/// What matters most comes first, since a narrow editor cuts the lens short.
fn figures(now: &Cost, saved: Option<&Cost>) -> Vec<String> {
    type Figure = (&'static str, &'static str, fn(&Cost) -> Option<u32>);
    let [occupancy, lds] = match now.has_dynamic_lds {
        true => ["occupancy at most #", "# B LDS and dynamic"],
        false => ["occupancy #", "# B LDS"],
    };
    // How each is written, and what it is called among those that are zero.
    let all: [Figure; 9] = [
        (occupancy, "", |it| it.occupancy),
        ("VGPRs #", "", |it| Some(it.vgprs)),
        ("AGPRs #", "AGPRs", |it| Some(it.agprs)),
        ("SGPRs #", "", |it| Some(it.sgprs)),
        ("VGPR spills #", "VGPR spills", |it| it.vgpr_spills),
        ("SGPR spills #", "SGPR spills", |it| it.sgpr_spills),
        ("# B scratch", "scratch", |it| Some(it.scratch_bytes)),
        (lds, if now.has_dynamic_lds { "" } else { "LDS" }, |it| Some(it.lds_bytes)),
        ("# B code", "", |it| Some(it.code_bytes)),
    ];
    let (mut parts, mut absent) = (Vec::new(), Vec::new());
    for (form, name, get) in all {
        let Some(value) = get(now) else { continue };
        let written = form.replace('#', &value.to_string());
        match saved.and_then(get).map_or(0, |before| i64::from(value) - i64::from(before)) {
            0 if value == 0 && !name.is_empty() => absent.push(name),
            0 => parts.push(written),
            change => parts.push(format!("{written} ({change:+})")),
        }
    }
    let absent = absent.join(", ").replace("VGPR spills, SGPR spills", "spills");
    parts.extend((!absent.is_empty()).then(|| format!("no {absent}")));
    parts
}
