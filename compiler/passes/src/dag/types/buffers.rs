//! AMDGPU's buffer intrinsics. The target lowers them as soon as they meet an illegal type, and
//! the 128-bit pointer to a buffer's descriptor is one.

use lowerlens_ir::dag::{Detail, Op, Vt};

use super::{Form, Legalizer, Outcome};
use crate::dag::graph::{Graph, Val, Vals};

/// What the parts of an intrinsic's name say, as in `struct.ptr.buffer.atomic.add`.
struct Buffer {
    indexed: bool,
    typed: bool,
    formatted: bool,
    /// `LOAD`, `STORE` or `ATOMIC_ADD`.
    verb: String,
}

impl Buffer {
    fn named(name: &str) -> Option<Self> {
        let (addressing, rest) = name.strip_prefix("llvm.amdgcn.")?.split_once('.')?;
        let (kind, verb) = rest.split_once("buffer.")?;
        let (typed, plain) = (kind.ends_with('t'), verb.trim_end_matches(".format"));
        let is_known = matches!(plain, "load" | "store") || plain.starts_with("atomic.");
        (matches!(addressing, "raw" | "struct") && is_known).then(|| Self {
            indexed: addressing == "struct",
            typed,
            formatted: typed || plain != verb,
            verb: plain.replace('.', "_").to_uppercase(),
        })
    }

    fn op(&self, suffix: &str) -> Op {
        let (typed, formatted) = (["", "T"][usize::from(self.typed)], self.formatted);
        let format = if formatted { "_FORMAT" } else { "" };
        Op::named(&format!("AMDGPUISD::{typed}BUFFER_{}{format}{suffix}", self.verb))
    }
}

/// An offset, as a register and the part of it that fits in the instruction.
fn split_offset<'g>(g: &'g Graph, offset: Val<'g>) -> [Val<'g>; 2] {
    let room: u32 = if g.gpu.generation() >= 12 { 0x7f_ffff } else { 0xfff };
    let is_sum = offset.is_sum();
    let (base, constant) = match (offset.small(), offset.arg(1).small()) {
        (Some(constant), _) => (None, constant),
        (_, Some(constant)) if is_sum => (Some(offset.arg(0)), constant),
        _ => (Some(offset), 0),
    };
    // The register's part may not be negative, even if the sum is not.
    let immediate = if constant.cast_signed() < 0 { 0 } else { constant & room };
    let rest = offset.like(constant - immediate);
    [base.map_or(rest, |base| base + rest), g.immediate(Vt::I32, immediate)]
}

/// The type in which the instruction moves the bytes of `vt`.
fn in_words(g: &Graph, vt: Vt) -> Vt {
    match vt.bits() {
        _ if g.gpu.is_legal(vt) => vt,
        bits @ ..=32 => Vt::int(bits),
        bits => Vt::I32.vector(bits / 32),
    }
}

/// A load that also reports a fault, in one more word after its data.
fn with_status<'g>(n: Val<'g>, buffer: &Buffer, args: &[Val<'g>]) -> Outcome<Form<'g>> {
    let (g, vt) = (n.g, n.vt());
    let words = vt.bits().div_ceil(32);
    let all = Vt::I32.vector(words + 1);
    let suffix = match vt.bits() {
        _ if buffer.formatted && vt.lane_bits() < 32 => return None,
        8 => "_UBYTE_TFE",
        16 => "_USHORT_TFE",
        _ => "_TFE",
    };
    let access = Detail::Access(Box::new(n.access()?.part(0, all)));
    let loaded = g.node(buffer.op(suffix), &[all, Vt::CHAIN], args, access);
    let data = match words {
        1 => loaded.lane(0).to(Op::Truncate, Vt::int(vt.bits())),
        _ => g.make(Op::ExtractSubvector, Vt::I32.vector(words), &[loaded, g.int(Vt::I32, 0)]),
    };
    let results = bundled(&[data.bitcast(vt), loaded.lane(words), loaded.result(1)]);
    Some((Form::Replaced(results), "becomes AMDGPU's own buffer load, with a status word"))
}

/// Where a conversion follows an access, LLVM bundles its values with the chain, and takes the
/// bundle apart again only if one of them has an illegal type.
fn bundled<'g>(results: &[Val<'g>]) -> Vals<'g> {
    let (g, types) = (results[0].g, results.iter().map(|it| it.vt()).collect::<Vec<_>>());
    match g.gpu.is_legal(types[0]) {
        true => g.node(Op::MergeValues, &types, results, Detail::None).results(),
        false => results.into(),
    }
}

impl<'g> Legalizer<'g> {
    pub(super) fn buffer_access(&self, n: Val<'g>) -> Outcome<Form<'g>> {
        let Op::Other(name) = n.op() else { return None };
        let (g, buffer) = (self.g, Buffer::named(name.as_str())?);
        let (is_load, is_store) = (buffer.verb == "LOAD", buffer.verb == "STORE");
        let operands = n.args();
        let data_count = if is_load { 0 } else { 1 + usize::from(buffer.verb == "ATOMIC_CMPSWAP") };
        let (data, rest) = operands.get(2..)?.split_at_checked(data_count)?;
        let (address, rest) = rest.split_at_checked(1 + usize::from(buffer.indexed))?;
        let &[offset, scalar_offset, ref modes @ ..] = rest else { return None };

        let mut args: Vals = [n.arg(0)].iter().chain(data).copied().collect();
        let [offset, immediate] = split_offset(g, offset);
        let scalar_offset = match g.gpu.generation() >= 12 && scalar_offset.is_zero() {
            true => g.register(Vt::I32, "$sgpr_null"),
            false => scalar_offset,
        };
        let index = address.get(1).copied().unwrap_or_else(|| g.int(Vt::I32, 0));
        args.extend([
            address[0].bitcast(Vt::I32.vector(4)),
            index,
            offset,
            scalar_offset,
            immediate,
        ]);
        args.extend(modes.iter().copied().chain([g.immediate(Vt::I1, u8::from(buffer.indexed))]));

        let vt = if is_store { data[0].vt() } else { n.vt() };
        let emit = |suffix: &str, result: Vt, args: &[Val<'g>]| {
            let types = &[result, Vt::CHAIN][usize::from(is_store)..];
            n.remake_as(buffer.op(suffix), types, args)
        };
        let half_lanes = buffer.formatted && vt.lane_bits() == 16;
        let narrow = !vt.is_vector() && vt.bits() < 32 && !half_lanes && (is_load || is_store);
        let unpacked = Vt::I32.vector(vt.lane_count());
        let (loaded, value) = if n.results().len() > 2 {
            return with_status(n, &buffer, &args);
        } else if is_store {
            let as_int = args[1].bitcast(vt.with_element(Vt::int(vt.lane_bits())));
            let (suffix, stored) = match vt.bits() {
                _ if half_lanes && vt.is_vector() && g.gpu.has_unpacked_d16() => (
                    "_D16",
                    g.vector(unpacked, as_int.lanes().map(|v| v.to(Op::ZeroExtend, Vt::I32))),
                ),
                _ if half_lanes => ("_D16", args[1]),
                16 if narrow => ("_SHORT", as_int.to(Op::AnyExtend, Vt::I32)),
                _ if narrow => ("_BYTE", as_int.to(Op::AnyExtend, Vt::I32)),
                _ => ("", args[1].bitcast(in_words(g, vt))),
            };
            args[1] = stored;
            let chain = emit(suffix, vt, &args);
            return Some((Form::Replaced([chain][..].into()), "becomes AMDGPU's own buffer store"));
        } else if half_lanes && vt.is_vector() && g.gpu.has_unpacked_d16() {
            let loaded = emit("_D16", unpacked, &args);
            let lanes = loaded.lanes().map(|lane| lane.to(Op::Truncate, Vt::I16));
            (loaded, g.vector(vt.with_element(Vt::I16), lanes).bitcast(vt))
        } else if half_lanes {
            let loaded = emit("_D16", vt, &args);
            g.gpu.is_legal(vt).then_some((loaded, loaded))?
        } else if narrow {
            let loaded = emit(if vt.bits() == 16 { "_USHORT" } else { "_UBYTE" }, Vt::I32, &args);
            (loaded, loaded.to(Op::Truncate, Vt::int(vt.bits())).bitcast(vt))
        } else {
            let loaded = emit("", in_words(g, vt), &args);
            (loaded, loaded.bitcast(vt))
        };
        let results = [value, loaded.result(1)];
        let results = if half_lanes || narrow { bundled(&results) } else { results[..].into() };
        Some((Form::Replaced(results), "becomes AMDGPU's own buffer access"))
    }
}
