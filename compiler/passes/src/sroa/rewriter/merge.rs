//! A vector that is stored in pieces and loaded once is joined by a balanced tree of shuffles,
//! which is shorter than a chain of blends.

use lowerlens_ir::ll::{CastOp, Inst, Type, Value};

use super::Target;
use crate::sroa::driver::Pass;
use crate::sroa::edit::{Body, Builder};
use crate::sroa::facts::Role;

impl Pass<'_> {
    /// Rewrites the whole partition if it has this form.
    pub(super) fn merge_vector_stores(&mut self, target: &Target) -> bool {
        let Some((load, stores)) = pieces(&self.body, target) else { return false };
        let (body, ty) = (&mut self.body, &target.shape.ty);
        let mut values: Vec<Value> = stores.iter().map(|&store| body[store].operands[0]).collect();

        // LLVM joins them at the store of the last piece, even when a value is not there yet.
        let mut place = stores[stores.len() - 1];
        let is_late = |def: Inst| body.home(def) == body.home(place) && body.precedes(place, def);
        if values.iter().filter_map(|value| value.as_inst()).any(is_late) {
            place =
                stores.iter().copied().max_by_key(|&store| body.position(store)).unwrap_or(place);
        }
        let (alloca, align) = (target.new.into(), body.align(target.new));
        let mut builder = Builder::before(body, place);
        while values.len() > 1 {
            let join = |pair: &[Value]| match *pair {
                [low, high] => concatenate(&mut builder, [low, high], ty.scalar()),
                _ => pair[0],
            };
            values = values.chunks(2).map(join).collect();
        }
        builder.store(values[0], alloca, align);

        let (name, loaded) = (format!("{}.sroa.new.load", body.stem(load)), body[load].ty.clone());
        let mut builder = Builder::before(body, load);
        let whole = builder.load(ty, alloca, align, name);
        let whole = builder.convert(whole.into(), &loaded);
        body.replace_uses(load, whole);
        self.dead.extend(stores.into_iter().chain([load]));
        true
    }
}

/// The one load of the partition, and the stores that tile it in order of offset.
fn pieces(body: &Body, target: &Target) -> Option<(Inst, Vec<Inst>)> {
    let partition = target.partition;
    let has_byte_lanes = |ty: &Type| {
        let lane_bits = ty.as_vector().and_then(|vector| vector.element.primitive_bits());
        lane_bits.is_some_and(|bits| bits % 8 == 0) && !ty.is_scalable()
    };
    if !has_byte_lanes(&target.shape.ty) || !partition.tails.is_empty() {
        return None;
    }
    let lane_bits = target.shape.ty.scalar().primitive_bits()?;
    let (mut load, mut stores, mut end) = (None, Vec::new(), partition.begin);
    for slice in partition.slices {
        let inst = slice.at.user;
        let ty =
            body.accessed_type(inst).filter(|ty| has_byte_lanes(ty) && !body.is_volatile(inst))?;
        let fits = match body.role(inst) {
            Role::Load => partition.is_exactly(slice) && load.replace(inst).is_none(),
            _ => {
                stores.push(inst);
                ty.primitive_bits()? % lane_bits == 0
                    && std::mem::replace(&mut end, slice.end) == slice.begin
            }
        };
        if !fits {
            return None;
        }
    }
    let (load, block) = (load?, body.home(*stores.get(1)?));
    let is_ready = |&store: &Inst| {
        body.home(store) == block && (body.home(load) != block || body.precedes(store, load))
    };
    let fills = body.layout.size_in_bits(&target.shape.ty) == 8 * partition.size();
    (fills && end == partition.end && stores.iter().all(is_ready)).then_some((load, stores))
}

/// The lanes of both vectors, as lanes of type `lane`.
fn concatenate(builder: &mut Builder, halves: [Value; 2], lane: &Type) -> Value {
    let lane_bits = builder.body.layout.size_in_bits(lane);
    let halves = halves.map(|half| {
        let count =
            (builder.body.layout.size_in_bits(builder.body.type_of(half)) / lane_bits) as u32;
        (builder.cast(CastOp::BitCast, half, &Type::vector(lane.clone(), count), ""), count)
    });
    // A shuffle's operands have one type.
    let [(_, low_count), (_, high_count)] = halves;
    let width = low_count.max(high_count);
    let [low, high] = halves.map(|(half, count)| match count < width {
        true => builder.shuffle(half, None, (0..width).map(|at| (at < count).then_some(at)), ""),
        false => half,
    });
    let lanes = (0..low_count).chain(width..width + high_count);
    builder.shuffle(low, Some(high), lanes.map(Some), "")
}
