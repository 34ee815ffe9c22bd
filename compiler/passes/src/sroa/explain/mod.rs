//! Puts the story of a run into remarks on the source function.

mod figure;
mod words;

use lowerlens_ir::analysis::MultiMap;
use lowerlens_ir::ll::{Inst, Value};
use rustc_hash::FxHashMap;

use super::edit::Body;
use super::facts::Role;
use super::story::{Blame, Event, Fate, Obstacle, Part, Story};
use crate::rewrite::{Origin, Remark, value_label};

/// How many parts of one alloca get a row, and a remark if they stay in memory.
const MAX_ROWS: usize = 16;

struct Narrator<'n, 'a> {
    source: &'n Body<'a>,
    /// The final parts, in order of alloca and offset.
    parts: Vec<&'n Part>,
    /// By instruction: the indices of the parts that it touches.
    touched: MultiMap<Inst, usize>,
    /// By part: the instructions that touch it, in program order.
    accesses: Vec<Vec<Inst>>,
}

/// The remarks for a function that LLVM does not optimize.
pub fn skipped(source: &Body) -> Vec<Remark> {
    let text = "LLVM skips this function, because it is marked `optnone`. Remove the attribute, or \
                have Clang omit it with `-Xclang -disable-O0-optnone`.";
    let is_concerned = |&inst: &Inst| {
        source.allocated_type(inst).is_some() || accessed_allocas(source, inst).next().is_some()
    };
    source.all_insts().filter(is_concerned).map(|inst| Remark::new(inst, text)).collect()
}

pub fn remarks(source: &Body, result: &mut Body, story: &Story) -> (Vec<Remark>, Vec<Origin>) {
    let narrator = Narrator::new(source, story);
    let mut events = FxHashMap::default();
    for &(inst, event) in &story.events {
        events.entry(inst).or_insert(event);
    }
    let (mut remarks, mut origins) = (Vec::new(), Vec::new());
    for inst in source.all_insts() {
        if source.allocated_type(inst).is_some() {
            narrator.alloca(inst, &mut remarks);
            continue;
        }
        let value = (source.role(inst) == Role::Load).then(|| result.final_value(inst)).flatten();
        let is_new = |def: &Inst| result.origin(*def) != *def && result.origin(*def) != inst;
        let made = value.and_then(Value::as_inst).filter(is_new);
        origins.extend(made.map(|new| Origin { new, old: inst, inferred: true }));
        let value =
            value.map(|value| match value.as_inst().filter(|&def| result.origin(def) != def) {
                Some(def) => format!("a new `{}`", result[def].op.mnemonic()),
                None => format!("`{}`", value_label(result, value)),
            });
        remarks.extend(narrator.access(
            inst,
            events.get(&inst).copied(),
            value,
            result.is_live(inst),
        ));
    }
    // An alloca is also a source of what its accesses became, and of what uses its loaded values.
    for new in result.all_insts() {
        let origin = result.origin(new);
        let read = source[origin].operands.iter().filter_map(|operand| operand.as_inst());
        let loads = read.filter(|&load| source.role(load) == Role::Load && !result.is_live(load));
        for access in loads.chain((origin != new).then_some(origin)) {
            let mut roots = narrator.parts_of(access).map(|part| part.root);
            let ends = [roots.next(), roots.next_back(), (access != origin).then_some(access)];
            origins.extend(ends.into_iter().flatten().map(|old| Origin {
                new,
                old,
                inferred: true,
            }));
        }
    }
    (remarks, origins)
}

/// The allocas into which the pointers of a load, a store or a memory intrinsic point.
fn accessed_allocas(body: &Body, inst: Inst) -> impl Iterator<Item = Inst> {
    let pointers = &body[inst].operands[body.address_operands(inst)];
    pointers.iter().filter_map(|&pointer| body.base_alloca(pointer))
}

impl<'n, 'a> Narrator<'n, 'a> {
    fn new(source: &'n Body<'a>, story: &'n Story) -> Self {
        let mut parts = Vec::from_iter(story.parts.iter().filter(|part| part.fate != Fate::Split));
        parts.sort_by_key(|part| (part.root, part.bytes.start));
        let mut pairs = Vec::new();
        let mut unsliced = FxHashMap::default();
        for (index, part) in parts.iter().enumerate() {
            pairs.extend(part.accesses.iter().map(|&access| (access, index)));
            if matches!(part.fate, Fate::Kept(_))
                && source.allocated_type(part.root) == Some(&part.ty)
            {
                unsliced.insert(part.root, index);
            }
        }
        // An alloca that escapes is never sliced, so the story has none of its accesses.
        for inst in source.all_insts().filter(|_| !unsliced.is_empty()) {
            pairs.extend(
                accessed_allocas(source, inst)
                    .filter_map(|root| Some((inst, *unsliced.get(&root)?))),
            );
        }
        pairs.retain(|&(inst, _)| source.allocated_type(inst).is_none());
        pairs.sort_unstable();
        pairs.dedup();
        let mut accesses = vec![Vec::new(); parts.len()];
        pairs.iter().for_each(|&(inst, index)| accesses[index].push(inst));
        Self { source, parts, touched: MultiMap::new(source.inst_bound(), &pairs), accesses }
    }

    fn parts_of(&self, access: Inst) -> impl DoubleEndedIterator<Item = &Part> + Clone {
        self.touched[access].iter().map(|&index| self.parts[index])
    }

    fn label(&self, inst: Inst) -> String {
        value_label(self.source, inst.into())
    }

    fn size(&self, root: Inst) -> u64 {
        self.source.allocated_type(root).map_or(0, |ty| self.source.layout.alloc_size(ty))
    }

    /// "`%a`", or "bytes 4..8 of `%a`".
    fn place(&self, part: &Part) -> String {
        match part.bytes == (0..self.size(part.root)) {
            true => format!("`{}`", self.label(part.root)),
            false => format!("the part of `{}` at bytes {:?}", self.label(part.root), part.bytes),
        }
    }

    fn stays(&self, at: Inst, part: &Part, blame: Blame) -> Remark {
        let text = format!(
            "{} stays in memory: {}.",
            self.place(part),
            words::obstacle(self.source, blame)
        );
        Remark {
            blame: (blame.inst != at).then_some(blame.inst.into()),
            ..Remark::new(at, words::capitalized(text))
        }
    }

    fn alloca(&self, alloca: Inst, remarks: &mut Vec<Remark>) {
        let first = self.parts.partition_point(|part| part.root < alloca);
        let rows = first..self.parts.partition_point(|part| part.root <= alloca);
        let (parts, name) = (&self.parts[rows.clone()], self.label(alloca));
        let kept = parts.iter().filter_map(|part| {
            if let Fate::Kept(blame) = part.fate { Some((*part, blame)) } else { None }
        });
        let mut blames = Vec::from_iter(
            kept.clone().take(MAX_ROWS).map(|(part, blame)| self.stays(alloca, part, blame)),
        );
        let mut summary = match parts {
            [] => Remark::new(
                alloca,
                format!(
                    "`{name}` stays in memory: SROA looks only at the allocas of the entry block."
                ),
            ),
            [_] if !blames.is_empty() => blames.remove(0),
            [part] if part.fate == Fate::Unused => {
                Remark::new(alloca, format!("`{name}` is deleted: no access touches its bytes."))
            }
            [part] => Remark::new(
                alloca,
                words::capitalized(format!(
                    "{} becomes SSA values of type `{}`.",
                    self.place(part),
                    part.ty
                )),
            ),
            _ => {
                let promoted =
                    parts.iter().filter(|part| matches!(part.fate, Fate::Promoted(_))).count();
                let counts = words::tally(parts.len(), promoted, kept.count());
                Remark::new(
                    alloca,
                    format!("`{name}` splits into {} parts: {counts}.", parts.len()),
                )
            }
        };
        let has_layout = |part: &&Part| match part.fate {
            Fate::Kept(Blame { obstacle: Obstacle::Array | Obstacle::Empty, .. })
            | Fate::Unused => false,
            _ => !part.ty.is_scalable(),
        };
        if parts.iter().any(has_layout) {
            summary.figure =
                figure::layout(self.source, self.size(alloca), parts, &self.accesses[rows]);
        }
        remarks.push(summary);
        remarks.extend(blames);
    }

    /// `value` is what a load's users take instead.
    fn access(
        &self,
        inst: Inst,
        event: Option<Event>,
        value: Option<String>,
        is_live: bool,
    ) -> Option<Remark> {
        let (source, parts) = (self.source, self.parts_of(inst));
        if let Some(event @ (Event::NoEffect | Event::OutOfBounds)) = event {
            return Some(Remark::new(inst, words::event(source, inst, event)));
        }
        let count = self.touched[inst].len();
        if count == 0 && event.is_none() {
            return None;
        }
        let kept = parts.clone().find_map(|part| {
            if let Fate::Kept(blame) = part.fate { Some((part, blame)) } else { None }
        });
        let mut remark = kept
            .map_or_else(|| Remark::new(inst, ""), |(part, blame)| self.stays(inst, part, blame));
        let mut sentences = Vec::from_iter(event.map(|event| words::event(source, inst, event)));
        let what = words::noun(source, inst);
        // A copy has two ends, and the parts are in order of alloca.
        let root = |part: Option<&Part>| part.map(|part| part.root);
        let roots = 1 + usize::from(root(parts.clone().next()) != root(parts.clone().next_back()));
        match parts.clone().next() {
            Some(_) if count > roots && event.is_none() => {
                sentences.push(format!(
                    "This {what} is cut up, because it touches {count} parts that now live apart."
                ));
            }
            Some(part) if kept.is_none() && event.is_none() && !is_live => {
                let Fate::Promoted(mode) = part.fate else { return None };
                let place = match parts.clone().nth(1) {
                    Some(other) => format!("{} and {} become", self.place(part), self.place(other)),
                    None => format!("{} becomes", self.place(part)),
                };
                let is_partial = source.accessed_type(inst).is_some_and(|ty| {
                    source.layout.store_size(ty) < source.layout.store_size(&part.ty)
                });
                let effect =
                    words::effect(source, inst, is_partial.then_some(mode), value.as_deref());
                sentences.push(words::capitalized(format!("{place} SSA values, so {effect}.")));
            }
            _ => {}
        }
        if count > 1 {
            remark.figure = figure::parts(source, parts);
        }
        sentences.extend(kept.map(|_| remark.text.clone()));
        remark.text = sentences.join(" ");
        (!remark.text.is_empty()).then_some(remark)
    }
}
