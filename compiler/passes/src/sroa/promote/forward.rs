//! An alloca that something else only reads keeps its memory and its stores, but its own loads can
//! still take the stored values directly.

use lowerlens_ir::ll::{Block, Constant, Inst, Type, Use, Value};
use rustc_hash::FxHashMap;

use super::placement::Placer;
use super::rename::{empty_phi, sole_value};
use crate::sroa::edit::Body;
use crate::sroa::facts::{Flow, Role};
use crate::sroa::slices::Slice;

/// Gives the loads that were replaced.
pub fn forward_stores(body: &mut Body, flow: &Flow, slices: &[Slice]) -> Vec<Inst> {
    let accesses = slices.iter().filter(|slice| body.role(slice.at.user) != Role::Lifetime);
    let accesses = Vec::from_iter(accesses.copied());
    let mut end = 0;
    let overlaps = |a: &Slice, b: &Slice| {
        end = a.end.max(end);
        b.begin < end
    };
    let (mut placer, mut replaced) = (None, Vec::new());
    for group in Vec::from_iter(accesses.chunk_by(overlaps)) {
        let Some(ty) = body.accessed_type(group[0].at.user).cloned() else { continue };
        let is_alike = |slice: &Slice| {
            (slice.begin, slice.end) == (group[0].begin, group[0].end)
                && body.accessed_type(slice.at.user) == Some(&ty)
                && body.is_simple(slice.at.user)
        };
        let has_load = group.iter().any(|slice| body.role(slice.at.user) == Role::Load);
        if has_load && group.iter().all(is_alike) {
            let accesses = group.iter().map(|slice| slice.at.user).collect();
            replaced.extend(forward(body, flow, &mut placer, &ty, accesses));
        }
    }
    replaced
}

/// Finds what a variable holds between blocks.
struct Reaching<'f> {
    flow: &'f Flow,
    last_stores: FxHashMap<Block, Inst>,
    /// For a block with no phi: the nearest dominator that has a store, or else a phi.
    known: FxHashMap<Block, Source>,
}

#[derive(Clone, Copy)]
enum Source {
    Store(Inst),
    Phi(Inst),
    Uninitialized,
    Unreachable,
}

impl Reaching<'_> {
    fn at_start(&mut self, block: Block) -> Source {
        let (mut at, mut path) = (block, Vec::new());
        let source = loop {
            if let Some(&source) = self.known.get(&at) {
                break source;
            }
            path.push(at);
            match self.flow.dominators.idom(at) {
                Some(above) if self.last_stores.contains_key(&above) => break self.at_end(above),
                Some(above) => at = above,
                None if self.flow.cfg.is_reachable(at) => break Source::Uninitialized,
                None => break Source::Unreachable,
            }
        };
        self.known.extend(path.into_iter().map(|block| (block, source)));
        source
    }

    fn at_end(&mut self, block: Block) -> Source {
        match self.last_stores.get(&block) {
            Some(&store) => Source::Store(store),
            None => self.at_start(block),
        }
    }
}

impl Source {
    fn value(self, body: &mut Body, ty: &Type) -> Value {
        match self {
            Self::Store(store) => body[store].operands[0],
            Self::Phi(phi) => phi.into(),
            Self::Uninitialized => body.constant(Constant::undef(ty.clone())),
            Self::Unreachable => body.constant(Constant::poison(ty.clone())),
        }
    }
}

fn forward<'f>(
    body: &mut Body,
    flow: &'f Flow,
    placer: &mut Option<Placer<'f>>,
    ty: &Type,
    mut accesses: Vec<Inst>,
) -> Vec<Inst> {
    let (first, name) = (accesses[0], body.stem(accesses[0]).to_owned());
    accesses.sort_by_key(|&access| (body.home(access), body.position(access)));
    let mut reaching =
        Reaching { flow, last_stores: FxHashMap::default(), known: FxHashMap::default() };
    let mut loads = Vec::new();
    for &access in &accesses {
        let block = body.home(access);
        match body.role(access) {
            Role::Store => _ = reaching.last_stores.insert(block, access),
            _ => loads.push((access, reaching.last_stores.get(&block).copied())),
        }
    }

    let mut blocks = Vec::new();
    if loads.iter().any(|(_, store)| store.is_none()) {
        blocks =
            placer.get_or_insert_with(|| Placer::new(flow)).phi_blocks(body, accesses.into_iter());
        blocks.sort_by_key(|&block| flow.cfg.rpo_number(block));
    }
    let make = |block| empty_phi(body, ty, block, flow.cfg.predecessors(block), first, &name);
    let phis = Vec::from_iter(blocks.iter().copied().map(make));
    reaching.known.extend(blocks.iter().zip(&phis).map(|(&block, &phi)| (block, Source::Phi(phi))));
    for (&block, &phi) in blocks.iter().zip(&phis) {
        for (operand, &from) in flow.cfg.predecessors(block).iter().enumerate() {
            let value = reaching.at_end(from).value(body, ty);
            body.set_operand(Use { user: phi, operand }, value);
        }
    }

    let sources = loads.iter().map(|&(load, store)| {
        store.map_or_else(|| reaching.at_start(body.home(load)), Source::Store)
    });
    for (source, &(load, _)) in Vec::from_iter(sources).into_iter().zip(&loads) {
        let value = source.value(body, ty);
        body.replace_uses(load, value);
        body.erase(load);
    }
    for (block, phi) in blocks.into_iter().zip(phis) {
        let mut value = equivalent(body, phi);
        // In a block that also stores, LLVM simplifies the phi further and gives it a location.
        if reaching.last_stores.contains_key(&block) {
            value = value.or_else(|| sole_value(body, flow, phi));
            let located = body.insts(block).find(|&inst| !body[inst].is_phi());
            body.copy_attachments(located.unwrap_or(phi), phi, &["dbg"]);
        }
        if let Some(value) = value {
            body.replace_uses(phi, value);
            body.erase(phi);
        }
    }
    loads.into_iter().map(|(load, _)| load).collect()
}

/// The one input of a new phi, or a phi that was there already with the same inputs.
fn equivalent(body: &Body, phi: Inst) -> Option<Value> {
    /// Bounds the search in a block with very many phis.
    const MAX_PHIS: usize = 256;
    let inputs = &body[phi].operands;
    if inputs.iter().all(|input| *input == inputs[0]) {
        return Some(inputs[0]);
    }
    let by_block: FxHashMap<Block, Value> =
        body[phi].incoming().map(|(value, from)| (from, value)).collect();
    let is_same = |&other: &Inst| {
        let agrees = |(value, from): (Value, Block)| {
            by_block
                .get(&from)
                .is_some_and(|&ours| ours == value || (ours, value) == (phi.into(), other.into()))
        };
        other != phi && body[other].incoming().all(agrees)
    };
    body.phis(body.home(phi)).take(MAX_PHIS).find(is_same).map(Value::Inst)
}
