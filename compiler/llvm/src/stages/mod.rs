//! Which commands make each stage, and how their output becomes a preview.

pub(crate) mod asm;
pub(crate) mod ir;
mod liveness;
mod machine;
pub(crate) mod pressure;
mod run;
pub(crate) mod unbanked;
mod uniformity;

use lowerlens_ir::dag::DagStage;
use lowerlens_ir::preview::{Listing, NamedStage, Preview, Stage};

use crate::code::{Code, Dialect, Tags};
use crate::session::{Pair, Session};
use crate::{Failure, FailureKind, dag};

pub(crate) fn preview(session: &Session<'_>, stage: &Stage) -> Result<Preview, Failure> {
    use NamedStage::*;
    match stage {
        Stage::Named(Sroa) => ir::preview(session, stage, "sroa"),
        Stage::Named(UndefPhi) => ir::preview(session, stage, "amdgpu-rewrite-undef-for-phi"),
        Stage::Named(DagBuilt) => dag::preview(session, DagStage::Built),
        Stage::Named(DagCombined) => dag::preview(session, DagStage::Combined),
        Stage::Named(DagTypes) => dag::preview(session, DagStage::Types),
        Stage::Named(DagLegal) => dag::preview(session, DagStage::Legal),
        Stage::Named(Uniformity) => uniformity::preview(session),
        Stage::Named(Regbank) => machine::regbank(session),
        Stage::Named(RegbankCombiner) => machine::regbank_combiner(session),
        Stage::Named(Asm) => asm::compile(session).map(|(_, preview)| preview),
        Stage::Pass(name) if name.contains('@') => crate::passes::step_preview(session, name),
        Stage::Pass(name) => machine::any_pass(session, stage, name),
        Stage::Named(Cost) => crate::cost::preview(session),
        Stage::Named(Pressure) => pressure::preview(session),
        Stage::Named(Run) => run::preview(session, &session.target.run.clone().unwrap_or_default()),
        Stage::Named(RegbankRules) => unbanked::preview(session),
    }
}

/// The subject in a pair of outputs.
struct Reading<'a> {
    dialect: Dialect,
    text: &'a str,
    tagged: Option<Code<'a>>,
}

impl<'a> Reading<'a> {
    fn new(session: &Session<'_>, dialect: Dialect, pair: &'a Pair) -> Result<Self, Failure> {
        let text = session.subject_of(dialect, &pair.plain.stdout, &pair.plain.stderr)?;
        if pair.plain.stdout.is_empty() {
            let message = "LLVM printed nothing; see `lowerlens doctor`, or try another LLVM";
            return Err(Failure::new(FailureKind::Crashed, message));
        }
        let tagged = pair.tagged.as_ref().and_then(|it| tagged_code(session, dialect, &it.stdout));
        Ok(Self { dialect, text, tagged })
    }

    fn plain(&self) -> Code<'a> {
        Code::read(self.dialect, self.text, &Tags::default())
    }

    fn listing(&self) -> Listing {
        match &self.tagged {
            Some(tagged) => self.plain().linked(tagged, &tagged.origins()),
            None => Listing { text: self.text.to_owned(), links: Vec::new() },
        }
    }
}

fn tagged_code<'a>(session: &Session<'_>, dialect: Dialect, module: &'a str) -> Option<Code<'a>> {
    let text = session.subject_of(dialect, module, "").ok()?;
    let mut code = Code::read(dialect, text, &Tags::read(module));
    if dialect == Dialect::Mir {
        code.doubt_bank_copies(session.slice.subject_text());
    }
    Some(code)
}
