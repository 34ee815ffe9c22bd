//! Pipelines of `opt`, on the source as written.

use lowerlens_ir::preview::{Preview, Stage};

use super::{Reading, tagged_code};
use crate::Failure;
use crate::code::{Dialect, alloca_links, changes};
use crate::session::{Session, both, joined};

pub(crate) fn opt_args(session: &Session<'_>) -> Vec<String> {
    let mut args = session.target.args();
    let layout = session.target.run.as_ref().and_then(|run| run.value("data-layout"));
    args.extend(layout.map(|layout| format!("-data-layout={layout}")));
    args
}

pub(super) fn preview(
    session: &Session<'_>,
    stage: &Stage,
    pipeline: &str,
) -> Result<Preview, Failure> {
    let printing = joined(&opt_args(session), ["-S"]);
    compared(session, stage, &printing, &joined(&printing, [&format!("-passes={pipeline}")]))
}

/// What `opt` prints with `args`. With `printing` it gives the input in the same spelling.
pub(super) fn compared(
    session: &Session<'_>,
    stage: &Stage,
    printing: &[String],
    args: &[String],
) -> Result<Preview, Failure> {
    let opt = session.tools.toolchain.opt()?;
    let before = || {
        (!session.options.text_only)
            .then(|| session.run(&opt, printing, session.tagged(opt.role)).ok())
            .flatten()
    };
    let (pair, before) = both(|| session.pair(&opt, args), before);
    let pair = pair?;
    let reading = Reading::new(session, Dialect::Ir, &pair)?;
    let before = before.as_ref().and_then(|it| tagged_code(session, Dialect::Ir, &it.stdout));
    let (Some(before), Some(after)) = (before, &reading.tagged) else {
        return Ok(session.preview(stage.clone(), &opt, reading.listing()));
    };
    let changes = changes(&before, after);
    let mut origins = after.origins();
    alloca_links(&before, after, &changes, &mut origins);
    let mut preview = session.preview(stage.clone(), &opt, reading.plain().linked(after, &origins));
    if changes.is_empty()
        && session.slice.focus.is_some()
        && is_optnone(&pair.plain.stdout, reading.text)
    {
        let text = "`opt` skips this function because it is `optnone`, as all of `clang -O0` is. \
                    Remove that attribute to see the pass at work.";
        preview.notes.push(text.into());
    }
    Ok(Preview { changes, ..preview })
}

/// The printer lists a function's attributes on the line above it. `function` lies in `module`.
fn is_optnone(module: &str, function: &str) -> bool {
    let above = module[..function.as_ptr().addr() - module.as_ptr().addr()].lines().next_back();
    above.is_some_and(|line| line.starts_with("; Function Attrs:") && line.contains(" optnone"))
}
