//! Runs what the occupancy report needs, side by side.

use std::thread;

use lowerlens_ide::occupancy::{Findings, Plan};
use lowerlens_llvm::{Cancel, Failure, Job};

use crate::toolchains::Llvm;

pub fn run(llvm: &Llvm, plan: &Plan, cancel: &Cancel) -> Result<Findings, Failure> {
    let runner = &llvm.runner()?;
    let tried =
        |job: &Result<Job, Failure>| runner.costs(job.as_ref().map_err(Failure::clone)?, cancel);
    thread::scope(|scope| {
        let pressure = scope.spawn(|| runner.pressure(&plan.pressure, cancel));
        let trials: Vec<_> = plan.trials.iter().map(|job| scope.spawn(|| tried(job))).collect();
        let costs = runner.costs(&plan.cost, cancel)?;
        let stack_objects = match costs.functions.iter().any(|it| it.frame.has_objects()) {
            true => runner.stack_objects(&plan.cost, cancel),
            false => Ok(Vec::new()),
        };
        let trials = trials.into_iter().map(joined).collect();
        Ok(Findings { costs, pressure: joined(pressure), stack_objects, trials })
    })
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
