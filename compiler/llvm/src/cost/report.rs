//! The figures in words.

use std::fmt::{self, Write};

use lowerlens_ir::preview::{Listing, NamedStage, Preview, Reason};

use super::{Agprs, Callee, Cost, Frame, Limit, Limiter, SpillCode, SpillingLoop, costs, stack};
use crate::Failure;
use crate::session::Session;

pub(crate) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    let costs = costs(session)?;
    let (mut text, mut reasons) = (String::new(), Vec::new());
    for cost in &costs.functions {
        _ = writeln!(text, "@{}: {cost}", cost.function);
        for sentence in cost.register_sentences().into_iter().chain(cost.scratch_sentence()) {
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
    if !session.options.text_only && costs.functions.iter().any(|it| it.frame.has_objects()) {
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
    /// What limits the occupancy and the registers, and whose registers they are.
    pub fn register_sentences(&self) -> Vec<String> {
        let vgprs = self.vgprs;
        let callee = self.vgprs_of.iter().map(|callee| match callee {
            Callee::Known(name) => {
                format!("The {vgprs} VGPRs are those of the callee `@{}`.", name.replace('`', "'"))
            }
            Callee::Unknown => format!(
                "The {vgprs} VGPRs are those of the module's hungriest function, which stands for \
                 an unknown callee."
            ),
        });
        self.limit.iter().flat_map(Limit::sentences).chain(callee).collect()
    }

    /// What the scratch holds, if there is any.
    pub fn scratch_sentence(&self) -> Option<String> {
        let Frame { object_bytes, spill_bytes, is_dynamic } = self.frame;
        let rest = self.scratch_bytes.saturating_sub(object_bytes.saturating_add(spill_bytes));
        let others = if self.has_calls { "callees' frames and padding" } else { "padding" };
        let parts = [(object_bytes, "stack objects"), (spill_bytes, "spills"), (rest, others)];
        let parts =
            parts.iter().filter(|it| it.0 > 0).map(|(size, of)| format!("{size} B of {of}"));
        let dynamic = is_dynamic.then(|| "what an `alloca` adds at run time".to_owned());
        let parts: Vec<_> = parts.chain(dynamic).collect();
        Some(match parts.split_last()? {
            (only, []) => format!("The scratch holds {only}."),
            (last, others) => format!("The scratch holds {} and {last}.", others.join(", ")),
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
        let registers = match self.agprs {
            Agprs::None => "VGPRs",
            Agprs::Shared => "VGPRs and AGPRs together",
            Agprs::Apart => "VGPRs and as many AGPRs",
        };
        let unit = match limiter {
            Limiter::Lds => "bytes of LDS".into(),
            Limiter::Vgprs => format!("{registers} (now {})", self.vgprs),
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
        let occupancy = match (waves, limiter, self.next_step) {
            (0, _, Some(most)) => {
                format!(
                    "The kernel cannot be launched: a work-group may have at most {most} {unit}."
                )
            }
            (_, Limiter::Hardware, _) => {
                format!("Occupancy {waves} is the most that the GPU allows.")
            }
            _ => format!("Occupancy {waves} is limited by {limiter}{}.", step.unwrap_or_default()),
        };
        [occupancy, format!("The budget of {vgpr_budget} {registers} follows from {cause}.")]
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
