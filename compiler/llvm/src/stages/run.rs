//! What the selected RUN line's `opt` or `llc` prints, given only its allowed flags.

use lowerlens_ir::preview::{Listing, NamedStage, Preview, Stage};
use lowerlens_syntax::Language;

use super::machine::Span;
use super::{Reading, ir};
use crate::code::Dialect;
use crate::session::{Session, joined};
use crate::target::flags::Class;
use crate::{Failure, FailureKind, Flag, RunCommand, complaint};

pub(super) fn preview(session: &Session<'_>, run: &RunCommand) -> Result<Preview, Failure> {
    let stage = Stage::Named(NamedStage::Run);
    let tool = if run.is_opt { session.tools.toolchain.opt()? } else { session.llc().clone() };
    let spelled = |keep: &dyn Fn(&Flag) -> bool| {
        let flags = run.flags.iter().filter(|flag| keep(flag)).map(Flag::to_string);
        let form = if run.is_opt {
            Some("-S")
        } else {
            (session.slice.language == Language::Mir).then_some("-x=mir")
        };
        flags.chain(form.map(str::to_owned)).collect::<Vec<_>>()
    };
    let writes_object =
        |flag: &Flag| flag.name == "filetype" && flag.value.as_deref() == Some("obj");
    let args = spelled(&|flag| !writes_object(flag));

    let output = session.tools.exec(&tool, &args, &session.slice.text)?;
    let failure = complaint::failure(&tool, &output);
    let is_expected = |failure: &Failure| {
        output.status.success()
            || run.expects_failure
                && complaint::refused_flag(&output.stderr).is_none()
                && (failure.kind != FailureKind::Rejected || session.slice.focus.is_none())
    };
    let reports = failure.is_some()
        || output.stdout.is_empty()
        || run.merges_streams && !output.stderr.is_empty();
    let has = |names: &[&str]| run.flags.iter().any(|flag| names.contains(&&*flag.name));
    let mut preview = match failure {
        Some(failure) if !is_expected(&failure) => {
            return Err(session.blamed(failure, &tool, &args));
        }
        _ if reports => {
            let shows_stderr =
                run.merges_streams || !output.status.success() || output.stdout.is_empty();
            let text =
                format!("{}{}", if shows_stderr { &output.stderr } else { "" }, output.stdout);
            session.preview(stage, &tool, Listing { text, links: Vec::new() })
        }
        _ if run.is_opt => {
            ir::compared(session, &stage, &spelled(&|flag| flag.class() == Class::Target), &args)?
        }
        _ if session.slice.language == Language::Mir
            && has(&["run-pass", "passes", "stop-after", "stop-before"]) =>
        {
            let unchanged =
                spelled(&|flag| flag.class() != Class::Pipeline && !writes_object(flag));
            Span { before: joined(&unchanged, ["-run-pass=none"]), after: args }
                .preview(session, stage)?
        }
        _ => {
            let is_mir = has(&["run-pass", "passes", "stop-after", "stop-before"]);
            let pair = session.pair(&tool, &args)?;
            let reading =
                Reading::new(session, if is_mir { Dialect::Mir } else { Dialect::Asm }, &pair);
            // Without its comments, assembly cannot be divided into functions.
            let whole = |_| Listing { text: output.stdout.clone(), links: Vec::new() };
            session.preview(stage, &tool, reading.map_or_else(whole, |reading| reading.listing()))
        }
    };
    if run.flags.iter().any(writes_object) {
        preview.notes.push(
            "The RUN line's `-filetype=obj` was dropped: this is the same code as text.".into(),
        );
    }
    Ok(preview)
}
