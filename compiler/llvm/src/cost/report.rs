//! The figures in words.

use std::fmt::{self, Write};

use lowerlens_ir::preview::{Listing, NamedStage, Preview, Reason};

use super::{Cost, Limit, Limiter, SpillCode, SpillingLoop, costs, stack};
use crate::Failure;
use crate::session::Session;

pub(crate) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    let costs = costs(session)?;
    let (mut text, mut reasons) = (String::new(), Vec::new());
    for cost in &costs.functions {
        _ = writeln!(text, "@{}: {cost}", cost.function);
        for sentence in cost.limit.iter().flat_map(Limit::sentences) {
            _ = writeln!(text, "  {sentence}");
        }
        if let Some(sentence) = cost.scratch_sentence() {
            _ = writeln!(text, "  {sentence}");
        }
        for spilling in &cost.spilling_loops {
            _ = writeln!(text, "  {spilling}");
            let reason = |source| Reason {
                source,
                text: spilling.to_string(),
                figure: Vec::new(),
                blame: None,
            };
            reasons.extend(spilling.line.map(reason));
        }
    }
    if !session.options.text_only && costs.functions.iter().any(|it| it.variable_bytes > 0) {
        reasons.extend(stack::reasons(session)?);
        reasons.sort_by_key(|reason| reason.source);
    }
    let preview = session.preview(
        NamedStage::Cost.into(),
        session.llc(),
        Listing { text, links: Vec::new() },
    );
    Ok(Preview { reasons, notes: costs.notes, ..preview })
}

impl Cost {
    /// What the scratch holds, if there is any.
    pub fn scratch_sentence(&self) -> Option<String> {
        let (objects, rest) =
            (self.variable_bytes, self.scratch_bytes.saturating_sub(self.variable_bytes));
        (self.scratch_bytes > 0).then(|| {
            format!("Of the scratch, {objects} B are stack objects and {rest} B are spills, callees and padding.")
        })
    }
}

/// One line, short enough for a code lens.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} VGPRs, {} AGPRs, {} SGPRs", self.vgprs, self.agprs, self.sgprs)?;
        if let Some(spills) = self.vgpr_spills {
            write!(f, ", {spills} VGPR spills")?;
        }
        if let Some(spills) = self.sgpr_spills.filter(|&spills| spills > 0) {
            write!(f, ", {spills} SGPR spills")?;
        }
        let (more, bound) =
            if self.has_dynamic_lds { (" + dynamic", "at most ") } else { ("", "") };
        write!(f, ", {} B scratch, {} B{more} LDS", self.scratch_bytes, self.lds_bytes)?;
        if let Some(waves) = self.occupancy {
            write!(f, ", occupancy {bound}{waves}")?;
        }
        write!(f, ", {} B code", self.code_bytes)
    }
}

impl Limit {
    /// One on the occupancy, and one on the register budget.
    pub fn sentences(&self) -> [String; 2] {
        let Self { waves, limiter, vgpr_budget, work_group_size, .. } = self;
        let unit = match limiter {
            Limiter::Lds => "bytes of LDS".into(),
            Limiter::Vgprs => format!("VGPRs and AGPRs together (now {})", self.vgprs),
            _ => limiter.to_string(),
        };
        let tie =
            self.tie.map(|other| format!(", and is limited by {other} too")).unwrap_or_default();
        let step =
            self.next_step.map(|most| format!("; the next step needs at most {most} {unit}{tie}"));
        let cause = match self.budget_cause {
            Limiter::WorkGroupSize => format!(
                "the work-group size of {work_group_size} (`amdgpu-flat-work-group-size`), whose \
                 waves must all be resident"
            ),
            other => other.to_string(),
        };
        [
            format!("Occupancy {waves} is limited by {limiter}{}.", step.unwrap_or_default()),
            format!("The budget of {vgpr_budget} vector registers follows from {cause}."),
        ]
    }
}

impl fmt::Display for SpillCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let Self { spills, reloads } = *self;
        write!(f, "{spills} spill{} and {reloads} reload{}", plural(spills), plural(reloads))
    }
}

impl fmt::Display for SpillingLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in a loop of depth {}", self.code, self.depth)?;
        self.origin
            .iter()
            .try_for_each(|origin| write!(f, " at `{}`", origin.replace('`', "'")))?;
        f.write_str(".")
    }
}
