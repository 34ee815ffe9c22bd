//! Makes instructions at one place, and folds those whose operands are all constants.

use std::fmt::{Display, Write};
use std::sync::Arc;

use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{
    Align, BinaryOp, Call, CastOp, ConstKind, Constant, Flags, FunctionType, Inst, InstData,
    MemoryAccess, Metadata, NodeBody, Op, Quoted, Type, Value,
};
use lowerlens_syntax::Name;
use smallvec::SmallVec;
use smol_str::{SmolStr, SmolStrBuilder};

use super::{Body, fold};

pub struct Builder<'b, 'a> {
    pub body: &'b mut Body<'a>,
    next: Inst,
    /// The instruction for which the new ones stand.
    origin: Inst,
    location: Option<Metadata>,
    /// Goes before every name that is not empty.
    pub prefix: SmolStr,
}

impl<'b, 'a> Builder<'b, 'a> {
    /// Builds what takes the place of `inst`, before it and with its debug location.
    pub fn before(body: &'b mut Body<'a>, inst: Inst) -> Self {
        let location = body[inst].attachments.get("dbg").cloned();
        Self { body, next: inst, origin: inst, location, prefix: SmolStr::default() }
    }

    /// Builds before the statement `next`, with no debug location, what stands for `origin`.
    pub fn unlocated(body: &'b mut Body<'a>, next: Inst, origin: Inst) -> Self {
        Self { body, next, origin, location: None, prefix: SmolStr::default() }
    }

    /// Goes on before the statement `next`, with the debug location of `located`.
    pub fn move_to(&mut self, next: Inst, located: Inst) {
        self.next = next;
        self.location = self.body[located].attachments.get("dbg").cloned();
    }

    pub fn move_before(&mut self, inst: Inst) {
        self.move_to(inst, inst);
    }

    pub fn emit(&mut self, mut data: InstData, name: impl Display) -> Inst {
        let mut text = SmolStrBuilder::new();
        text.push_str(&self.prefix);
        write!(text, "{name}").expect("a string takes any text");
        let text = text.finish();
        data.name = (text.len() > self.prefix.len()).then_some(Name::Text(text));
        if let Some(location) = &self.location {
            data.attachments.set("dbg", location.clone());
        }
        self.body.insert_before(data, self.next, self.origin)
    }

    /// As `emit`, unless the instruction folds.
    pub fn value(&mut self, data: InstData, name: impl Display) -> Value {
        let operands = data.operands.iter().map(|&operand| self.body.as_constant(operand));
        let operands: Option<SmallVec<&Constant, 3>> = operands.collect();
        match operands.and_then(|operands| fold::instruction(&data, &operands)) {
            Some(constant) => self.body.constant(constant),
            None => self.emit(data, name).into(),
        }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.body.type_of(value).clone()
    }

    pub fn int(&mut self, bits: u32, value: u64) -> Value {
        self.body.constant(Constant::int(bits, value.into()))
    }

    pub fn cast(&mut self, op: CastOp, value: Value, ty: &Type, name: impl Display) -> Value {
        if self.body.type_of(value) == ty {
            return value;
        }
        self.value(InstData::new(Op::Cast(op), ty.clone(), [value]), name)
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value, name: impl Display) -> Value {
        self.value(InstData::new(Op::Binary(op), self.type_of(left), [left, right]), name)
    }

    pub fn select(&mut self, operands: [Value; 3], name: impl Display) -> Value {
        self.value(InstData::new(Op::Select, self.type_of(operands[1]), operands), name)
    }

    /// Gives a new select the branch weights of `model`. With no model it says that they are not
    /// known, in a function that has a profile.
    pub fn weigh(&mut self, select: Value, model: Option<Inst>) {
        let Some(select) = select.as_inst() else { return };
        if let Some(model) = model {
            return self.body.copy_attachments(model, select, &["prof", "unpredictable"]);
        }
        if self.body.has_profile() {
            let words = ["unknown", "sroa"].map(|word| Metadata::String(Quoted::new(word)));
            let unknown = Metadata::node(NodeBody::Tuple(words.into()));
            self.body.data_mut(select).attachments.set("prof", unknown);
        }
    }

    /// Lanes of `left` and then of `right`; `None` gives a poison lane.
    pub fn shuffle(
        &mut self,
        left: Value,
        right: Option<Value>,
        lanes: impl Iterator<Item = Option<u32>>,
        name: impl Display,
    ) -> Value {
        let index = |lane: u32| Constant::int(32, lane.into());
        let mask: Vec<_> =
            lanes.map(|lane| lane.map_or(Constant::poison(Type::I32), index)).collect();
        let ty = Type::vector(self.body.type_of(left).scalar().clone(), mask.len() as u32);
        let mask = self.vector(mask);
        let right = right.unwrap_or_else(|| self.body.poison_like(left));
        self.value(InstData::new(Op::ShuffleVector, ty, [left, right, mask]), name)
    }

    pub fn vector(&mut self, lanes: Vec<Constant>) -> Value {
        self.body.constant(fold::vector(lanes))
    }

    pub fn load(&mut self, ty: &Type, pointer: Value, align: Align, name: impl Display) -> Inst {
        let op = Op::Load(MemoryAccess { align, atomic: None });
        self.emit(InstData::new(op, ty.clone(), [pointer]), name)
    }

    pub fn store(&mut self, value: Value, pointer: Value, align: Align) -> Inst {
        let op = Op::Store(MemoryAccess { align, atomic: None });
        self.emit(InstData::new(op, Type::Void, [value, pointer]), "")
    }

    /// `pointer` moved by `offset` bytes, as a pointer of type `ty`.
    pub fn offset(&mut self, mut pointer: Value, offset: u64, ty: &Type, stem: &str) -> Value {
        if offset != 0 {
            let bits = self.body.layout.index_bits(ty.address_space().unwrap_or(0));
            let operands = [pointer, self.int(bits, offset)];
            let data = InstData::new(Op::GetElementPtr(Type::I8), self.type_of(pointer), operands);
            let data = InstData { flags: Flags::INBOUNDS, ..data };
            pointer = self.value(data, format_args!("{stem}sroa_idx"));
        }
        self.cast(CastOp::AddrSpaceCast, pointer, ty, format_args!("{stem}sroa_cast"))
    }

    /// As `offset`, for a pointer that keeps its type and lends its name.
    pub fn advance(&mut self, pointer: Value, offset: u64) -> Value {
        if offset == 0 {
            return pointer;
        }
        let stem = format!("{}.", self.body.stem(pointer));
        self.offset(pointer, offset, &self.type_of(pointer), &stem)
    }

    /// Calls the intrinsic `name`, to which the types that it is overloaded on are added.
    pub fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[Type],
        result: Type,
        args: &[Value],
    ) -> Inst {
        let params = args.iter().map(|&arg| self.type_of(arg)).collect();
        let ty = Arc::new(FunctionType { result: result.clone(), params, variadic: false });
        let name = Intrinsic::find(name).expect("LLVM has the intrinsic").mangled_name(overloads);
        let kind = ConstKind::Global(Name::Text(name.into()));
        let callee = Constant { ty: Type::Ptr(self.body.layout.program_space), kind };
        let operands = args.iter().copied().chain([self.body.constant(callee)]);
        self.emit(InstData::new(Op::Call(Box::new(Call::new(ty))), result, operands), "")
    }

    /// Calls what `model` calls, with no attributes.
    pub fn call_like(&mut self, model: Inst, args: &[Value]) {
        let data = &self.body[model];
        let Some(call) = data.op.call() else { return };
        let op = Op::Call(Box::new(Call::new(call.ty.clone())));
        let data = InstData::new(op, data.ty.clone(), args.iter().copied().chain(data.callee()));
        self.emit(data, "");
    }
}
