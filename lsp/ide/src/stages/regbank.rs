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
    Ok(Builtin::Later(Box::new(move |llvm| {
        let preview = regbank::from_ir(&*llvm(&job)?, function.as_ref(), &gpu, until);
        let preview = preview.map_err(|refusal| declined(refusal.into()))?;
        Ok(Arc::new(Preview { target: processor.label.clone(), ..preview }))
    })))
}
