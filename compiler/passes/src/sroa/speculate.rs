//! Moves accesses above the phi or select that chooses their address, so that each names its
//! alloca directly.

use lowerlens_ir::ll::{Block, CastOp, Inst, InstData, Op, Type, Use, Value};
use lowerlens_syntax::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Body, Builder};
use super::facts::{MAX_STEPS, Role};
use super::story::{Blame, Event, Obstacle, Story};
use super::tags;

/// How to remove one phi or select of pointers.
pub enum Speculation {
    Phi,
    /// Each access, and whether it is safe to do unconditionally on either arm.
    Select(Vec<(Inst, [bool; 2])>),
}

pub fn plan(body: &Body, choice: Inst) -> Result<Speculation, Blame> {
    if body[choice].is_phi() { plan_phi(body, choice) } else { plan_select(body, choice) }
}

pub fn apply(body: &mut Body, story: &mut Story, choice: Inst, speculation: Speculation) {
    match speculation {
        Speculation::Phi => {
            Vec::from_iter(body.users(choice))
                .into_iter()
                .for_each(|load| story.note(body, load, Event::Speculated));
            load_in_predecessors(body, choice);
        }
        Speculation::Select(accesses) => {
            for (access, safe) in accesses {
                if !body.is_live(access) {
                    continue;
                }
                if safe == [true; 2] {
                    story.note(body, access, Event::Speculated);
                    load_both_arms(body, choice, access);
                } else {
                    story.note(body, access, Event::Predicated);
                    branch_around(body, choice, access, safe);
                }
                body.erase(access);
            }
            Vec::from_iter(body.users(choice)).into_iter().for_each(|cast| body.erase(cast));
        }
    }
    body.erase(choice);
}

fn plan_phi(body: &Body, phi: Inst) -> Result<Speculation, Blame> {
    let blame = |inst, obstacle| Blame { inst, obstacle };
    let first = body.users(phi).next().ok_or(blame(phi, Obstacle::NotPlainLoad))?;
    let is_like_first = |&user: &Inst| {
        let is_load = body.role(user) == Role::Load && body.is_simple(user);
        is_load && body.home(user) == body.home(phi) && body[user].ty == body[first].ty
    };
    if let Some(user) = body.users(phi).find(|user| !is_like_first(user)) {
        return Err(blame(user, Obstacle::NotPlainLoad));
    }
    let mut loads: FxHashSet<Inst> = body.users(phi).collect();
    let (mut at, mut steps) = (phi, 0..MAX_STEPS);
    while let Some(next) = body.next_instruction(at).filter(|_| !loads.is_empty()) {
        if !loads.remove(&next) && body.may_write(next) {
            return Err(blame(next, Obstacle::WriteBeforeLoad));
        }
        steps.next().ok_or(blame(phi, Obstacle::DistantLoad))?;
        at = next;
    }
    let align = body.users(phi).map(|load| body.align(load)).fold(body.align(first), Ord::max);
    let can_load = |(pointer, from): (Value, Block)| {
        let Some(last) = body.terminator(from) else { return false };
        let is_sure = body.successors(from).len() == 1;
        pointer != last.into()
            && !body.has_side_effects(last)
            && (is_sure || body.is_safe_to_load(pointer, &body[first].ty, align, last))
    };
    body[phi]
        .incoming()
        .all(can_load)
        .then_some(Speculation::Phi)
        .ok_or(blame(phi, Obstacle::MayTrap))
}

fn plan_select(body: &Body, select: Inst) -> Result<Speculation, Blame> {
    let accesses = body.users(select).map(|mut inst| {
        if body[inst].op == Op::Cast(CastOp::BitCast) {
            inst = body.sole_user(inst).unwrap_or(inst);
        }
        let Some(ty) = body.accessed_type(inst) else {
            return Err(Blame { inst, obstacle: Obstacle::UsedAfterChoice });
        };
        if body.is_volatile(inst) {
            return Err(Blame { inst, obstacle: Obstacle::Volatile });
        }
        let is_plain_load = body.role(inst) == Role::Load && body.is_simple(inst);
        let arms = [1, 2].map(|arm| body[select].operands[arm]);
        let [then, other] =
            arms.map(|arm| is_plain_load && body.is_safe_to_load(arm, ty, body.align(inst), inst));
        // When both arms are one pointer, LLVM counts only the first as safe.
        Ok((inst, [then, other && arms[0] != arms[1]]))
    });
    accesses.collect::<Result<_, _>>().map(Speculation::Select)
}

/// `load (phi p, q)` becomes `phi (load p), (load q)`.
fn load_in_predecessors(body: &mut Body, phi: Inst) {
    let loads = Vec::from_iter(body.users(phi));
    let Some(&model) = loads.first() else { return };
    let (stem, align) = (body.stem(phi).to_owned(), body.align(model));
    let incoming: Vec<(Value, Block)> = body[phi].incoming().collect();
    let mut data = InstData::new(Op::Phi, body[model].ty.clone(), []);
    let mut builder = Builder::before(body, model);
    let mut by_block = FxHashMap::default();
    for (pointer, from) in incoming {
        let load = *by_block.entry(from).or_insert_with(|| {
            builder.move_before(builder.body.terminator(from).unwrap_or(phi));
            let name = format!("{stem}.sroa.speculate.load.{}", builder.body.block_stem(from));
            let load = builder.load(&data.ty, pointer, align, name);
            builder.body.copy_attachments(model, load, tags::ALIASING_KINDS);
            load
        });
        data.operands.push(load.into());
        data.blocks.push(from);
    }
    builder.move_before(phi);
    let merged = builder.emit(data, format_args!("{stem}.sroa.speculated"));
    for load in loads {
        body.replace_uses(load, merged.into());
        body.erase(load);
    }
}

/// `load (select c, p, q)` becomes `select c, (load p), (load q)`.
fn load_both_arms(body: &mut Body, select: Inst, load: Inst) {
    let (stem, ty, align) = (body.stem(load).to_owned(), body[load].ty.clone(), body.align(load));
    let operands = body[select].operands.clone();
    let mut builder = Builder::before(body, load);
    let [then, other] = [(operands[1], true), (operands[2], false)].map(|(pointer, arm)| {
        let new =
            builder.load(&ty, pointer, align, format_args!("{stem}.sroa.speculate.load.{arm}"));
        builder.body.copy_attachments(load, new, tags::ALIASING_KINDS);
        new.into()
    });
    let value = builder.select([operands[0], then, other], format_args!("{stem}.sroa.speculated"));
    builder.weigh(value, Some(select));
    body.replace_uses(load, value);
}

/// Turns the select into a branch, with a copy of the access on each arm. An arm that is `safe`
/// needs no block of its own.
fn branch_around(body: &mut Body, select: Inst, access: Inst, safe: [bool; 2]) {
    let (head, model) = (body.home(access), body[access].clone());
    let (block_stem, stem) = (body.block_stem(head).to_owned(), body.stem(access).to_owned());
    let tail = body.split_block(access, format!("{block_stem}.cont"));
    let branch = |operands: &[Value], targets: &[Block]| {
        let mut data = InstData::new(Op::Br, Type::Void, operands.iter().copied());
        data.blocks.extend(targets);
        if let Some(location) = model.attachments.get("dbg") {
            data.attachments.set("dbg", location.clone());
        }
        data
    };
    let (mut last, words) = (head, ["then", "else"]);
    let targets = [0, 1].map(|arm| {
        if safe[arm] {
            return tail;
        }
        last = body.add_block(
            format!("{block_stem}.{}", words[arm]),
            last,
            branch(&[], &[tail]),
            access,
        );
        last
    });
    let mut choice = branch(&body[select].operands[..1], &targets);
    if let Some(weights) = body[select].attachments.get("prof") {
        let weights = if safe[0] { tags::swapped_weights(body, weights) } else { weights.clone() };
        choice.attachments.set("prof", weights);
    }
    body.append(choice, head, access);

    let Use { operand: address, .. } = body.address_use(access);
    let mut phi = InstData::new(Op::Phi, model.ty.clone(), []);
    for arm in [0, 1] {
        let mut copy = model.clone();
        copy.operands[address] = body[select].operands[1 + arm];
        copy.name = copy
            .ty
            .is_first_class()
            .then(|| Name::Text(format!("{stem}.{}.val", words[arm]).into()));
        if safe[arm] {
            copy.attachments.0.retain(|(kind, _)| tags::HARMLESS_KINDS.contains(&kind.as_str()));
        }
        let block = if safe[arm] { head } else { targets[arm] };
        let end = body.terminator(block).unwrap_or(access);
        phi.operands.push(body.insert_before(copy, end, access).into());
        phi.blocks.push(block);
    }
    if body.role(access) == Role::Load {
        phi.name = model.name.filter(|name| name.as_text().is_some());
        let phi = body.insert_before(phi, access, access);
        body.replace_uses(access, phi.into());
    }
}
