//! Prepares an alloca's uses for slicing: takes loads and stores of aggregates apart, and moves a
//! `getelementptr` above the phi or select that hides its offset.

use lowerlens_ir::ll::{
    Align, Block, CastOp, Constant, Flags, Inst, InstData, Op, Type, Use, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::debug::{self, Written};
use super::edit::{Body, Builder};
use super::facts::Role;
use super::story::{Blame, Event, Obstacle, Story};
use super::{MAX_PARTS, tags};

pub fn prepare(body: &mut Body, story: &mut Story, alloca: Inst) -> Result<(), Blame> {
    // Most allocas hold a scalar that is loaded and stored directly.
    let is_plain = |user| body.accessed_type(user).is_some_and(Type::is_single_value);
    if body.users(alloca).all(is_plain) {
        return Ok(());
    }
    let (mut seen, mut pending) = (FxHashSet::default(), Vec::<Use>::new());
    let mut pointer = Some(alloca);
    loop {
        let uses = pointer.take().into_iter().flat_map(|pointer| body.uses(pointer));
        pending.extend(uses.filter(|at| seen.insert(at.user)));
        let Some(Use { user: inst, operand }) = pending.pop() else { return Ok(()) };
        match (body.role(inst), operand) {
            (Role::Cast | Role::Phi | Role::Select, _) => pointer = Some(inst),
            (Role::Gep, _) => {
                let unfolded = unfold_select(body, inst).or_else(|| unfold_phi(body, inst));
                if let Some(choice) = unfolded {
                    body.replace_uses(inst, choice);
                    body.erase(inst);
                    story.note(body, inst, Event::Unfolded);
                    seen.extend(choice.as_inst());
                }
                pointer = unfolded.map_or(Some(inst), Value::as_inst);
            }
            (Role::Load, _) | (Role::Store, 1) if body.is_simple(inst) => {
                let ty = body.accessed_type(inst).filter(|ty| ty.is_aggregate()).cloned();
                let Some(ty) = ty else { continue };
                let leaves =
                    leaves(body, &ty).ok_or(Blame { inst, obstacle: Obstacle::Enormous })?;
                story.note(body, inst, Event::TakenApart);
                split(body, inst, &ty, &leaves);
            }
            _ => {}
        }
    }
}

/// A scalar or vector inside an aggregate.
struct Leaf {
    path: SmallVec<u32, 4>,
    ty: Type,
    offset: u64,
}

/// `None` if the aggregate has more than `MAX_PARTS` members in all.
fn leaves(body: &Body, whole: &Type) -> Option<Vec<Leaf>> {
    let (mut found, mut budget) = (Vec::new(), MAX_PARTS as u64);
    let mut pending = vec![Leaf { path: SmallVec::new(), ty: whole.clone(), offset: 0 }];
    while let Some(leaf) = pending.pop() {
        if !leaf.ty.is_aggregate() {
            found.push(leaf);
            continue;
        }
        let count = leaf.ty.member_count()?;
        budget = budget.checked_sub(count)?;
        for index in (0..count).rev() {
            let ty = leaf.ty.member(index)?.clone();
            let start = match leaf.ty.as_struct() {
                Some(fields) => body.layout.struct_layout(fields).offsets[index as usize],
                None => body.layout.alloc_size(&ty).wrapping_mul(index),
            };
            let path = leaf.path.iter().copied().chain([index as u32]).collect();
            pending.push(Leaf { path, ty, offset: leaf.offset.wrapping_add(start) });
        }
    }
    Some(found)
}

/// `%v = load {i32, i8}, ptr %p` becomes a load of each field and a chain of `insertvalue`s.
/// A store becomes an `extractvalue` and a store for each field.
fn split(body: &mut Body, access: Inst, ty: &Type, leaves: &[Leaf]) {
    let (pointer, align) = (body.operand(body.address_use(access)), body.align(access));
    let stored = (body.role(access) == Role::Store).then(|| body[access].operands[0]);
    let stem = body.stem(stored.unwrap_or(access.into())).to_owned();
    let mut whole = body.constant(Constant::poison(ty.clone()));
    let mut loads = Vec::new();
    let mut builder = Builder::before(body, access);
    for leaf in leaves {
        let path: String = leaf.path.iter().map(|index| format!(".{index}")).collect();
        builder.prefix = format!("{stem}.fca{path}.").into();
        let member = stored.map(|stored| {
            let op = Op::ExtractValue(leaf.path.clone());
            builder.value(InstData::new(op, leaf.ty.clone(), [stored]), "extract")
        });
        let address = member_address(&mut builder, ty, pointer, leaf);
        let align: Align = align.at_offset(leaf.offset);
        let part = match member {
            Some(member) => builder.store(member, address, align),
            None => builder.load(&leaf.ty, address, align, "load"),
        };
        tags::narrow_aliasing(builder.body, access, part, leaf.offset);
        if member.is_none() {
            let op = Op::InsertValue(leaf.path.clone());
            whole =
                builder.emit(InstData::new(op, ty.clone(), [whole, part.into()]), "insert").into();
            loads.push(part);
        } else if let Some(alloca) = builder.body.underlying_alloca(pointer) {
            let (size, offset) =
                (builder.body.layout.size_in_bits(&leaf.ty), leaf.offset.wrapping_mul(8));
            let written = Written { alloca, is_split: true, offset, size, value: member };
            debug::move_assignments(builder.body, access, part, written);
        }
    }
    if stored.is_none() {
        let is_fake = |&user: &Inst| body.role(user) == Role::FakeUse;
        for fake in Vec::from_iter(body.users(access).filter(is_fake)) {
            let mut builder = Builder::before(body, fake);
            loads.iter().for_each(|&load| builder.call_like(fake, &[load.into()]));
            body.erase(fake);
        }
        body.replace_uses(access, whole);
    }
    debug::erase_assignments(body, access);
    body.erase(access);
}

fn member_address(builder: &mut Builder, ty: &Type, pointer: Value, leaf: &Leaf) -> Value {
    let pointer_ty = builder.type_of(pointer);
    let indices = [0].iter().chain(&leaf.path).map(|&index| builder.int(32, index.into()));
    let operands = [pointer].into_iter().chain(indices);
    let data = InstData::new(Op::GetElementPtr(ty.clone()), pointer_ty, operands);
    builder.value(InstData { flags: Flags::INBOUNDS, ..data }, "gep")
}

/// The one operand of `gep` that is a choice, if every index but that one is a constant.
fn sole_choice(body: &Body, gep: Inst, is_choice: impl Fn(Inst) -> bool) -> Option<(usize, Inst)> {
    let mut found = None;
    for (position, &operand) in body[gep].operands.iter().enumerate() {
        match operand.as_inst().filter(|&inst| is_choice(inst)) {
            Some(choice) if found.is_none() => found = Some((position, choice)),
            None if position == 0 || body.is_int(operand) => {}
            _ => return None,
        }
    }
    found
}

/// A copy of `gep` with `value` for one operand.
fn with_operand(
    builder: &mut Builder,
    gep: Inst,
    position: usize,
    value: Value,
    stem: &str,
) -> Value {
    let model = &builder.body[gep];
    let mut data = InstData::new(model.op.clone(), model.ty.clone(), model.operands.clone());
    (data.flags, data.operands[position]) = (model.flags, value);
    builder.value(data, format_args!("{stem}.sroa.gep"))
}

/// `gep (select c, p, q), 1` becomes `select c, (gep p, 1), (gep q, 1)`. So does a `gep` whose
/// index is a select of constants or a `zext` of a condition.
fn unfold_select(body: &mut Body, gep: Inst) -> Option<Value> {
    let is_flag = |inst: Inst| {
        body[inst].op == Op::Cast(CastOp::ZExt) && *body.type_of(body[inst].operands[0]) == Type::I1
    };
    let (position, choice) =
        sole_choice(body, gep, |inst| body[inst].op == Op::Select || is_flag(inst))?;
    let (condition, arms, model) = match body[choice].operands[..] {
        [condition, then, other] => (condition, [then, other], Some(choice)),
        ref operands => {
            let (condition, bits) = (operands[0], body[choice].ty.int_bits()?);
            (condition, [1, 0].map(|value| body.constant(Constant::int(bits, value))), None)
        }
    };
    if position > 0 && !arms.iter().all(|&arm| body.is_int(arm)) {
        return None;
    }
    let name = format!("{}.sroa.sel", body.stem(choice));
    let mut builder = Builder::before(body, gep);
    let [then, other] = arms.map(|arm| {
        let stem = builder.body.stem(arm).to_owned();
        with_operand(&mut builder, gep, position, arm, &stem)
    });
    let select = builder.select([condition, then, other], name);
    builder.weigh(select, model);
    Some(select)
}

/// `gep (phi p, q), 1` becomes `phi (gep p, 1), (gep q, 1)`, and likewise for a phi of constant
/// indices. The new `gep`s go to the entry block, so their pointers must be known there.
fn unfold_phi(body: &mut Body, gep: Inst) -> Option<Value> {
    let (position, phi) = sole_choice(body, gep, |inst| body[inst].is_phi())?;
    let is_early =
        |&pointer: &Value| pointer.as_inst().is_none_or(|inst| body.is_static_alloca(inst));
    let inputs = &body[phi].operands;
    let can_hoist = match position {
        0 => inputs.iter().all(is_early),
        _ => is_early(&body[gep].operands[0]) && inputs.iter().all(|&index| body.is_int(index)),
    };
    if !can_hoist {
        return None;
    }
    let (stem, entry_end) = (body.stem(phi).to_owned(), body.terminator(body.entry()?)?);
    let incoming: Vec<(Value, Block)> = body[phi].incoming().collect();
    let mut data = InstData::new(Op::Phi, body[gep].ty.clone(), []);
    let mut builder = Builder::before(body, gep);
    builder.move_before(entry_end);
    let mut by_block = FxHashMap::default();
    for (input, from) in incoming {
        let make = || with_operand(&mut builder, gep, position, input, &stem);
        data.operands.push(*by_block.entry(from).or_insert_with(make));
        data.blocks.push(from);
    }
    builder.move_before(phi);
    Some(builder.emit(data, format_args!("{stem}.sroa.phi")).into())
}
