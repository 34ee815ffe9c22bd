//! Seeded functions that access their allocas in overlapping pieces, as scalars, vectors and
//! aggregates and through memory intrinsics, under branches and in loops.
//!
//! `@f(ptr %in, ptr %out, i8 %flags)` reads its data from `%in` and reports what it sees in `%out`.
//! It may read undef, but its behaviour is defined and depends on no alloca's address.

use std::fmt::{Arguments, Write};

use fastrand::Rng;

pub const INPUT_BYTES: u64 = 64;
pub const OUTPUT_BYTES: u64 = 1024;
/// Of `%in` and `%out`.
pub const BUFFER_ALIGN: u64 = 16;

/// Each type with its size, which is the same under every one of `LAYOUTS`.
#[rustfmt::skip]
const TYPES: &[(&str, u64)] = &[
    ("i8", 1), ("i16", 2), ("half", 2), ("<2 x i8>", 2), ("i32", 4), ("float", 4), ("<4 x i8>", 4),
    ("<2 x i16>", 4), ("i64", 8), ("double", 8), ("ptr", 8), ("<2 x i32>", 8), ("<2 x float>", 8),
    ("<4 x i16>", 8), ("[2 x i32]", 8), ("{ i8, i32 }", 8), ("<{ i8, i32, i16 }>", 7),
    ("[3 x i8]", 3), ("[3 x float]", 12), ("i128", 16), ("<4 x i32>", 16), ("<4 x float>", 16),
    ("<2 x i64>", 16), ("<2 x ptr>", 16), ("{ ptr, i16, float }", 16), ("[6 x i32]", 24),
    ("{ <4 x i32>, { i64, double } }", 32), ("<8 x i32>", 32),
];

/// Accesses that no alloca's type has, with their store sizes.
const ODD_WIDTHS: &[(&str, u64)] = &[("i24", 3), ("i40", 5), ("i56", 7), ("<3 x i32>", 12)];

const LAYOUTS: &[&str] =
    &["e-i64:64-n8:16:32:64", "E-i64:64-n8:16:32:64", "e-i64:64-n32", "E-i64:64-n32:64"];

const DECLARATIONS: &str = "
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(ptr)
";

pub fn module(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let layout = LAYOUTS[rng.usize(..LAYOUTS.len())];
    let mut builder = Builder {
        text: format!("target datalayout = \"{layout}\"\n"),
        grain: 1 << rng.u32(0..4),
        rng,
        allocas: Vec::new(),
        names: 0,
        block: "entry".into(),
        reported: 0,
    };
    builder.text += "define void @f(ptr %in, ptr %out, i8 %flags) {\nentry:\n";
    for position in 0..builder.rng.usize(1..4) {
        let (ty, size) = TYPES[builder.rng.usize(4..TYPES.len())];
        let align = 1 << builder.rng.u32(0..5);
        let name = builder.value(format_args!("alloca {ty}, align {align}"));
        builder.allocas.push(Object { name, size, align, alloca: Some(position) });
    }
    for alloca in builder.allocas.clone() {
        if builder.rng.bool() {
            let (to, from) = (builder.at(&alloca, 0), builder.input(alloca.size));
            builder.transfer("memcpy", &to, &from, alloca.size);
        }
    }
    builder.statements(2);
    for alloca in builder.allocas.clone() {
        if builder.rng.bool() {
            let (to, from) = (builder.output(alloca.size), builder.at(&alloca, 0));
            builder.transfer("memcpy", &to, &from, alloca.size);
        }
    }
    builder.text + "  ret void\n}\n" + DECLARATIONS
}

/// A pointer, with the bytes that follow it and its known alignment.
#[derive(Clone)]
struct Object {
    name: String,
    size: u64,
    align: u64,
    /// The position of the one alloca that it points into.
    alloca: Option<usize>,
}

impl Object {
    fn buffer(name: &str, size: u64) -> Self {
        Self { name: name.into(), size, align: BUFFER_ALIGN, alloca: None }
    }
}

struct Builder {
    rng: Rng,
    text: String,
    /// Offsets are multiples of this. Coarse ones let vector promotion succeed.
    grain: u64,
    allocas: Vec<Object>,
    names: u32,
    block: String,
    reported: u64,
}

impl Builder {
    fn line(&mut self, line: Arguments<'_>) {
        writeln!(self.text, "  {line}").expect("a string takes any text");
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn value(&mut self, instruction: Arguments<'_>) -> String {
        let name = self.fresh("%v");
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    /// Ends the current block with `terminator`, and gives that block's name.
    fn continue_in(&mut self, block: &str, terminator: Arguments<'_>) -> String {
        self.line(format_args!("{terminator}\n{block}:"));
        std::mem::replace(&mut self.block, block.into())
    }

    fn at(&mut self, object: &Object, offset: u64) -> Object {
        if offset == 0 {
            return object.clone();
        }
        let name = self
            .value(format_args!("getelementptr inbounds i8, ptr {}, i64 {offset}", object.name));
        let align = object.align.min(1 << offset.trailing_zeros());
        Object { name, size: object.size - offset, align, ..*object }
    }

    fn within(&mut self, object: &Object, size: u64) -> Object {
        let offset = self.rng.u64(..=object.size - size) / self.grain * self.grain;
        self.at(object, offset)
    }

    fn input(&mut self, size: u64) -> Object {
        self.within(&Object::buffer("%in", INPUT_BYTES), size)
    }

    fn output(&mut self, size: u64) -> Object {
        let offset = if self.reported + size <= OUTPUT_BYTES { self.reported } else { 0 };
        self.reported = offset + size;
        self.at(&Object::buffer("%out", OUTPUT_BYTES), offset)
    }

    /// `size` bytes somewhere in an alloca.
    fn local(&mut self, size: u64) -> Object {
        let roomy: Vec<_> = self.allocas.iter().filter(|a| a.size >= size).cloned().collect();
        let alloca = self.rng.choice(roomy).expect("the size fits some alloca");
        self.within(&alloca, size)
    }

    /// As `local`, but at times one of two places, through a select or a phi.
    fn place(&mut self, size: u64) -> Object {
        let (first, kind) = (self.local(size), self.rng.u8(..12));
        if kind > 1 {
            return first;
        }
        let (second, condition) = (self.local(size), self.condition());
        let (a, b) = (&first.name, &second.name);
        let name = if kind == 0 {
            self.value(format_args!("select i1 {condition}, ptr {a}, ptr {b}"))
        } else {
            let [then, otherwise] = self.diamond(&condition, |_| {});
            self.value(format_args!("phi ptr [ {a}, %{then} ], [ {b}, %{otherwise} ]"))
        };
        Object { name, size, align: first.align.min(second.align), alloca: None }
    }

    fn condition(&mut self) -> String {
        let mask = 1 << self.rng.u32(..7);
        let bit = self.value(format_args!("and i8 %flags, {mask}"));
        self.value(format_args!("icmp ne i8 {bit}, 0"))
    }

    /// Gives the last block of each arm.
    fn diamond(&mut self, condition: &str, arm: impl Fn(&mut Self)) -> [String; 2] {
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.fresh(prefix));
        self.continue_in(
            &then,
            format_args!("br i1 {condition}, label %{then}, label %{otherwise}"),
        );
        [&otherwise, &join].map(|next| {
            arm(self);
            self.continue_in(next, format_args!("br label %{join}"))
        })
    }

    fn twice(&mut self, depth: u32) {
        let [body, after, next] = ["loop", "after", "%next"].map(|prefix| self.fresh(prefix));
        let latch = self.fresh("latch");
        let before = self.continue_in(&body, format_args!("br label %{body}"));
        let first = self.value(format_args!("phi i1 [ true, %{before} ], [ {next}, %{latch} ]"));
        self.statements(depth);
        self.continue_in(&latch, format_args!("br label %{latch}"));
        self.line(format_args!("{next} = xor i1 {first}, true"));
        self.continue_in(&after, format_args!("br i1 {first}, label %{body}, label %{after}"));
    }

    fn volatile(&mut self) -> bool {
        self.rng.u8(..24) == 0
    }

    fn copy(&mut self, ty: &str, to: &Object, from: &Object) {
        let [load, store] = [(); 2].map(|()| if self.volatile() { " volatile" } else { "" });
        let value =
            self.value(format_args!("load{load} {ty}, ptr {}, align {}", from.name, from.align));
        self.line(format_args!("store{store} {ty} {value}, ptr {}, align {}", to.name, to.align));
    }

    fn transfer(&mut self, intrinsic: &str, to: &Object, from: &Object, size: u64) {
        let volatile = self.volatile();
        self.line(format_args!(
            "call void @llvm.{intrinsic}.p0.p0.i64(ptr align {} {}, ptr align {} {}, i64 {size}, i1 {volatile})",
            to.align, to.name, from.align, from.name,
        ));
    }

    fn memset(&mut self, size: u64) {
        let (to, volatile) = (self.place(size), self.volatile());
        let byte = if self.rng.bool() { "%flags".into() } else { self.rng.i8(..).to_string() };
        self.line(format_args!(
            "call void @llvm.memset.p0.i64(ptr align {} {}, i8 {byte}, i64 {size}, i1 {volatile})",
            to.align, to.name,
        ));
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(1..4 + 3 * depth) {
            let largest = self.allocas.iter().map(|alloca| alloca.size).max().unwrap_or(1);
            let types = TYPES.iter().chain(ODD_WIDTHS).filter(|ty| ty.1 <= largest);
            let &(ty, size) = self.rng.choice(types.collect::<Vec<_>>()).expect("an i8 fits");
            match self.rng.u8(..20) {
                0 | 1 if depth > 0 => {
                    let condition = self.condition();
                    self.diamond(&condition, |arm| arm.statements(depth - 1));
                }
                2 if depth > 0 => self.twice(depth - 1),
                3 if self.rng.u8(..4) == 0 => {
                    let alloca = self.allocas[0].name.clone();
                    self.line(format_args!("call void @llvm.lifetime.start.p0(ptr {alloca})"));
                }
                3 | 4 => self.memset(size),
                _ => self.movement(ty, size),
            }
        }
    }

    /// Moves data into, out of or between allocas.
    fn movement(&mut self, ty: &str, size: u64) {
        let (to, from, may_overlap) = match self.rng.u8(..5) {
            0 | 1 => (self.place(size), self.input(size), false),
            2 | 3 => (self.output(size), self.place(size), false),
            _ => (self.place(size), self.place(size), true),
        };
        let is_apart = !may_overlap || to.alloca.zip(from.alloca).is_some_and(|(a, b)| a != b);
        match self.rng.u8(..8) {
            0 | 1 if is_apart => self.transfer("memcpy", &to, &from, size),
            0..3 => self.transfer("memmove", &to, &from, size),
            _ => self.copy(ty, &to, &from),
        }
    }
}
