//! The Machine IR of a `.ll` file just before bank selection, from which the built-in engine goes on.

use std::cell::LazyCell;

use lowerlens_ir::preview::{Listing, NamedStage, Preview, Reason};
use rustc_hash::FxHashSet;

use super::{Reading, machine, uniformity};
use crate::Failure;
use crate::code::Dialect;
use crate::session::{Session, joined};
use crate::slice::{Slice, count_lines};

/// How many kinds of instruction may give way to stand-ins.
const ROUNDS: usize = 8;

/// The output is a whole `.mir` file, since its IR says which pointers are uniform.
pub(super) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    translatable(session).map(|(preview, _)| preview)
}

/// As [`preview`], with links only for the instructions that are folded away there. Here each
/// stands alone.
pub(crate) fn isolated(session: &Session<'_>) -> Result<Preview, Failure> {
    let (Preview { output, reasons, .. }, slice) = translatable(session)?;
    let text: Vec<_> = output.text.lines().collect();
    let generic = output.links.iter().filter(|link| text[link.output as usize].contains(" G_"));
    let answered: FxHashSet<_> =
        generic.map(|link| link.source).chain(reasons.iter().map(|it| it.source)).collect();
    let uniform = LazyCell::new(|| uniform_lines(session));
    let (slice, folded) =
        slice.with_isolated(|it| !answered.contains(&it), |it| uniform.contains(&it));
    if folded.is_empty() {
        return Err(Failure::inapplicable("no instruction is folded away"));
    }
    let mut preview = translate(&session.with_slice(slice))?;
    preview
        .output
        .links
        .retain(|link| !link.inferred && folded.binary_search(&link.source).is_ok());
    Ok(preview)
}

/// With the slice that GlobalISel got through.
fn translatable(session: &Session<'_>) -> Result<(Preview, Slice), Failure> {
    machine::require_new_banks(session)?;
    let first = match translate(session) {
        Err(failure) if failure.is_abort() && failure.line.is_some() => failure,
        outcome => return Ok((outcome?, session.slice.clone())),
    };
    let uniform = uniform_lines(session);
    let (mut slice, mut replaced, mut blamed) = (session.slice.clone(), Vec::new(), first.line);
    for _ in 0..ROUNDS {
        let next = blamed.and_then(|line| slice.with_stand_ins(line, |it| uniform.contains(&it)));
        let Some((next, lines)) = next else { break };
        replaced.extend(lines);
        slice = next;
        match translate(&session.with_slice(slice.clone())) {
            Ok(preview) => return Ok((labelled(preview, replaced, &first), slice)),
            Err(failure) if failure.is_abort() => blamed = failure.line,
            Err(failure) if !failure.is_lasting() => return Err(failure),
            Err(_) => break,
        }
    }
    Err(first)
}

fn translate(session: &Session<'_>) -> Result<Preview, Failure> {
    let stop = format!("-stop-before={}", machine::SELECT);
    let args = joined(
        &session.llc_args(),
        ["-new-reg-bank-select", "-global-isel-abort=1", "-global-isel", &stop],
    );
    let pair = session.pair(session.llc(), &args)?;
    let Listing { text, mut links } = Reading::new(session, Dialect::Mir, &pair)?.listing();
    let file = &pair.plain.stdout;
    let above = count_lines(&file[..file.find(&text).unwrap_or(0)]);
    links.iter_mut().for_each(|link| link.output += above);
    Ok(session.preview(
        NamedStage::RegbankRules.into(),
        session.llc(),
        Listing { text: file.clone(), links },
    ))
}

/// Where LLVM cannot tell, a line counts as divergent.
fn uniform_lines(session: &Session<'_>) -> FxHashSet<u32> {
    let Ok(Preview { output, .. }) = uniformity::preview(session) else {
        return FxHashSet::default();
    };
    let lines: Vec<_> = output.text.lines().collect();
    let is_uniform = |output: u32| !lines[output as usize].trim_start().starts_with("DIVERGENT");
    output.links.iter().filter(|link| is_uniform(link.output)).map(|link| link.source).collect()
}

fn labelled(mut preview: Preview, mut replaced: Vec<u32>, failure: &Failure) -> Preview {
    replaced.sort_unstable();
    let text = "GlobalISel cannot compile this instruction, so it has no register banks.";
    let reason = |&source| Reason { source, text: text.into(), figure: Vec::new(), blame: None };
    preview.reasons.extend(replaced.iter().map(reason));
    preview.notes.push(format!(
        "{}. So this is not the whole function: volatile loads and stores of the same uniformity \
         stand in for {} of its instructions.",
        failure.message,
        replaced.len()
    ));
    preview
}
