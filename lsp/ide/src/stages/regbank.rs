//! Built-in register banks for a `.ll` file, for which LLVM supplies the Machine IR.

use std::sync::Arc;

use lowerlens_db::{Declined, Processor};
use lowerlens_ir::preview::{NamedStage, Preview};
use lowerlens_llvm::{Failure, Job, Options};
use lowerlens_passes::regbank::{self, Until};

use super::builtin::{Builtin, failure};
use crate::Subject;

pub(super) fn plan(
    subject: Subject<'_>,
    stage: NamedStage,
    processor: Processor,
    options: &Options,
) -> Result<Builtin, Failure> {
    let declined = |declined: Declined| failure(declined, "");
    let gpu = processor.bank_gpu().map_err(declined)?;
    let job = Job::before_banks(&subject.module, subject.for_llvm(), options)?;
    let function = subject.function.and_then(|(_, entity)| Some(entity.symbol.clone()?.name));
    let until = if stage == NamedStage::RegbankRules { Until::Rules } else { Until::Combiner };
    let isolating = (!options.text_only).then(|| job.clone().isolating());
    Ok(Builtin::Later(Box::new(move |llvm| {
        let preview = regbank::from_ir(&*llvm(&job)?, function.as_ref(), &gpu, until);
        let mut preview = preview.map_err(|refusal| declined(refusal.into()))?;
        let alone = isolating.as_ref().and_then(|job| llvm(job).ok());
        let alone =
            alone.and_then(|it| regbank::from_ir(&it, function.as_ref(), &gpu, Until::Rules).ok());
        preview.reasons.extend(alone.iter().flat_map(regbank::told_alone));
        preview.reasons.sort_by_key(|reason| reason.source);
        Ok(Arc::new(Preview { target: processor.label.clone(), ..preview }))
    })))
}
