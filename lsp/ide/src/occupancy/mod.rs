//! Why a kernel has its occupancy and its spills, and what would change them.

mod margin;
mod report;
mod trial;

use lowerlens_ir::preview::{Listing, NamedStage, Reason};
use lowerlens_llvm::{Cost, Costs, Failure, FailureKind, Job, Options, Pressure, Target};

pub use self::margin::{Level, Mark};
pub use self::trial::Trial;
use crate::stages::Config;
use crate::{Subject, cost};

/// What stands for the report where a stage is asked for.
pub const NAME: &str = "occupancy";
pub const TITLE: &str = "Occupancy and spills";

/// Each takes a run of `llc`, and a column.
const MOST_TRIALS: usize = 8;

/// LLVM's part, for one function.
pub struct Plan {
    pub cost: Job,
    pub pressure: Job,
    pub trials: Vec<Result<Job, Failure>>,
}

/// What came of a [`Plan`].
pub struct Findings {
    pub costs: Costs,
    pub pressure: Result<Pressure, Failure>,
    pub stack_objects: Result<Vec<Reason>, Failure>,
    pub trials: Vec<Result<Costs, Failure>>,
}

/// Source lines count from the function's first, as in a preview.
pub struct Report {
    pub listing: Listing,
    /// One for each line of the function, unless its pressure is unknown.
    pub marks: Vec<Mark>,
    pub peak: Option<u32>,
    pub suggestions: Vec<Trial>,
}

impl Plan {
    pub fn new(function: Subject<'_>, config: &Config, trials: &[Trial]) -> Result<Self, Failure> {
        let options = config.needing_llvm(NAME)?;
        if trials.len() > MOST_TRIALS {
            let message = format!("at most {MOST_TRIALS} trials fit side by side; drop some");
            return Err(Failure::new(FailureKind::Inapplicable, message));
        }
        let tried = |trial: &Trial| {
            cost::job(function, &Options { text_only: true, ..trial.options(function, options)? })
        };
        let pressure = NamedStage::Pressure.into();
        Ok(Self {
            cost: cost::job(function, options)?,
            pressure: Job::plan(&function.module, pressure, function.for_llvm(), options)?,
            trials: trials.iter().map(tried).collect(),
        })
    }
}

/// Whether a function is meant for a GPU, and LLVM may be asked about it.
pub fn is_offered(function: Subject<'_>, config: &Config) -> bool {
    let target = config
        .needing_llvm(NAME)
        .and_then(|options| Target::choose(&function.module, function.for_llvm(), options));
    target.is_ok_and(|target| target.is_amdgcn() && function.is_meant_for(&target))
}

/// The functions that a question about a whole module is about: its entry points, or else all.
pub fn kernels(file: Subject<'_>) -> Vec<Subject<'_>> {
    let all: Vec<_> = file.module.items().filter_map(Subject::of_item).collect();
    let is_entry = |it: &Subject<'_>| {
        let text = it.function.map_or("", |(item, entity)| &item.text()[entity.range]);
        text.split('@').next().is_some_and(|it| it.contains(" amdgpu_") && !it.contains("_gfx"))
    };
    if all.iter().any(is_entry) { all.into_iter().filter(is_entry).collect() } else { all }
}

/// `function` has the text from which the plan was made.
pub fn report(function: Subject<'_>, findings: &Findings, trials: &[Trial]) -> Report {
    let Some(cost) = findings.costs.functions.first() else {
        let listing = Listing { text: "This function has no code.\n".into(), links: Vec::new() };
        return Report { listing, marks: Vec::new(), peak: None, suggestions: Vec::new() };
    };
    let pressure = findings.pressure.as_ref().ok();
    let mut suggestions = Trial::suggested(cost, &findings.costs.engine);
    suggestions.retain(|it| !trials.contains(it));
    Report {
        listing: report::listing(function, cost, findings, trials, &suggestions),
        marks: pressure.map_or_else(Vec::new, |it| margin::marks(&function.extent(), cost, it)),
        peak: pressure.and_then(|it| Some(it.peak.as_ref()?.line)),
        suggestions,
    }
}

fn budget(cost: &Cost) -> Option<u32> {
    cost.limit.map(|limit| limit.vgpr_budget)
}
