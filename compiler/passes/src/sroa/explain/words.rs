//! The wording of each obstacle and event.

use lowerlens_ir::ll::Inst;

use crate::sroa::MAX_PARTS;
use crate::sroa::edit::Body;
use crate::sroa::facts::{MAX_STEPS, Role};
use crate::sroa::shape::Mode;
use crate::sroa::story::{Blame, Event, Obstacle};

pub fn capitalized(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// An instruction's opcode, or the name of its memory intrinsic.
pub fn noun<'b>(source: &'b Body, inst: Inst) -> &'b str {
    let is_memory = matches!(source.role(inst), Role::MemSet | Role::MemTransfer);
    let name =
        source.intrinsic_name(inst).filter(|_| is_memory).and_then(|name| name.split('.').next());
    name.unwrap_or(source[inst].op.mnemonic())
}

pub fn tally(parts: usize, promoted: usize, kept: usize) -> String {
    if promoted == parts {
        return "all become SSA values".into();
    }
    let counts = [
        (promoted, "becomes SSA values", "become SSA values"),
        (kept, "stays in memory", "stay in memory"),
        (parts - promoted - kept, "is unused", "are unused"),
    ];
    let phrase = |(count, one, many)| {
        (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { many }))
    };
    Vec::from_iter(counts.into_iter().filter_map(phrase)).join(", ")
}

/// Follows "stays in memory:".
pub fn obstacle(source: &Body, Blame { inst, obstacle }: Blame) -> String {
    let noun = noun(source, inst);
    let call = || {
        source.callee_name(inst).map_or("a call".into(), |callee| format!("a call to `@{callee}`"))
    };
    match obstacle {
        Obstacle::Array => {
            "it has an element count, and SROA splits only single objects; an array type would do"
                .into()
        }
        Obstacle::Scalable => {
            "its size depends on `vscale`, and it is not only loaded and stored whole".into()
        }
        Obstacle::Empty => "it has no bytes to promote, and its address is used".into(),
        Obstacle::Enormous => format!(
            "it is too large for the built-in pass, which stops at {MAX_PARTS} parts or 2^61 bytes; LLVM's own may still split it"
        ),
        Obstacle::Unaccessed => "nothing loads or stores it, but its address is used".into(),
        Obstacle::PassedToCall => format!("its address escapes into {}", call()),
        Obstacle::ReadByCall => format!("{} reads it through its address", call()),
        Obstacle::AddressStored => "its address escapes by being stored to memory".into(),
        Obstacle::AddressUsed => {
            format!("its address is an operand of `{noun}`, which SROA cannot follow")
        }
        Obstacle::VariableIndex => "it is indexed by a value that is not a constant".into(),
        Obstacle::ScalableAccess => format!("the size of a `{noun}` depends on `vscale`"),
        Obstacle::UsedAfterChoice => format!(
            "a phi or select chooses its address, which `{noun}` then uses for more than a load or store"
        ),
        Obstacle::Volatile => format!("a volatile `{noun}` needs an address"),
        Obstacle::VariableLength => format!("the length of a `{noun}` is not a constant"),
        Obstacle::CopyWithin => format!("a `{noun}` copies from it to itself"),
        Obstacle::BlockOfBytes => format!(
            "a `{noun}` covers it, and no load or store gives it a type that fits a register"
        ),
        Obstacle::PartialAccess => format!(
            "a `{noun}` touches only some of it, and neither vector lanes nor one wide integer suit all its accesses"
        ),
        Obstacle::OtherType => {
            format!("a `{noun}` uses a type that its other accesses cannot be cast to")
        }
        Obstacle::NotPlainLoad => format!(
            "a phi chooses its address for a `{noun}`, and SROA moves only plain loads of one type, from the phi's own block, above a phi"
        ),
        Obstacle::WriteBeforeLoad => format!(
            "a phi chooses its address, and a `{noun}` may write memory between the phi and its load"
        ),
        Obstacle::DistantLoad => format!(
            "a phi chooses its address, and the built-in pass looks only {MAX_STEPS} instructions ahead for the load; LLVM's own may still promote it"
        ),
        Obstacle::MayTrap => {
            "a phi chooses its address, and loading each choice before the phi could trap".into()
        }
    }
}

/// A sentence about `inst`.
pub fn event(source: &Body, inst: Inst, event: Event) -> String {
    let what = match event {
        Event::NoEffect => "is deleted: it has no effect",
        Event::OutOfBounds => {
            "is deleted: it reaches outside its alloca, which is undefined behaviour"
        }
        Event::TakenApart => "is taken apart into one for each member of its aggregate",
        Event::CutWithCopy => "only copies bytes, so it is cut where its alloca splits",
        Event::Unfolded => {
            "is repeated for each choice of its phi or select, where its offset is a constant"
        }
        Event::Speculated => {
            "is done for each address that its phi or select may choose, and the choice is then between the values"
        }
        Event::Predicated => {
            "cannot run for both addresses that its select may choose, so the select becomes a branch"
        }
        Event::Forwarded => {
            "is replaced by the value that was stored, since nothing else writes those bytes"
        }
    };
    format!("This {} {what}.", noun(source, inst))
}

/// Follows "becomes SSA values, so". `partial` is how an access to only some of the value is done.
pub fn effect(source: &Body, inst: Inst, partial: Option<Mode>, value: Option<&str>) -> String {
    let noun = noun(source, inst);
    match (source.role(inst), partial, value) {
        (Role::Load, Some(Mode::Vector), _) => "this load extracts lanes".into(),
        (Role::Load, Some(_), _) => "this load shifts and truncates one integer".into(),
        (Role::Load, None, Some(value)) => format!("this load is replaced by {value}"),
        (Role::Load, None, None) => "this load goes".into(),
        (Role::Store, Some(Mode::Vector), _) => "this store inserts lanes".into(),
        (Role::Store, Some(_), _) => "this store masks its bits into one integer".into(),
        (Role::Store, None, _) => "this store goes, and later loads take its value".into(),
        (Role::MemSet, ..) => "this memset becomes a value that repeats its byte".into(),
        _ => format!("this {noun} copies a value instead of bytes"),
    }
}
