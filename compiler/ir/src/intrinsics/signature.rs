//! Matches function types against the table's patterns, and builds them from overloaded types.
//!
//! A pattern is one of:
//!
//! - a fixed type, as it is mangled: `i32`, `v4f16`, `p3`;
//! - an overloaded type: `any`, `anyint`, `anyfloat`, `anyvector` or `anyptr`, numbered from 0 in
//!   order, results first;
//! - `how:N`, a type derived from overloaded type `N`, as [`derive`] defines;
//! - `pointers:N`, a vector of any pointers as long as `N`, which is mangled but not numbered;
//! - `...`, for any further arguments.

use super::mangling::{demangle, mangle};
use super::{Intrinsic, PARAMETER_MARKS, PREFIX};
use crate::ll::{FloatKind, FunctionType, Type};

/// How a declared type relates to an intrinsic's signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    /// With the overloaded types, in the order in which they are mangled.
    Exact(Vec<Type>),
    /// It differs, but LLVM may upgrade it as an older form. Nothing in the table applies to it.
    Uncertain,
    /// LLVM rejects every call to it. It accepts the declaration alone.
    Rejected(Mismatch),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Result(Expected),
    Parameter(usize, Expected),
    /// What the intrinsic takes.
    Arity {
        parameters: usize,
        variadic: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expected {
    Type(Type),
    /// Such as "a pointer".
    Kind(&'static str),
}

/// The names whose older signatures LLVM upgrades, with the older number of parameters where that
/// tells them apart. A name too many here only leaves a real error to LLVM's own verdict.
#[rustfmt::skip]
const UPGRADED: &[(&str, Option<usize>)] = &[
    ("aarch64.", None), ("arm.", None), ("nvvm.", None), ("ppc.", None), ("riscv.", None),
    ("wasm.", None), ("x86.", None), ("amdgcn.atomic.", None), ("amdgcn.ds.f", None),
    ("amdgcn.flat.atomic.", None), ("amdgcn.global.atomic.", None), ("amdgcn.swmmac.", None),
    ("amdgcn.wmma.", None), ("coro.end", None), ("dbg.", None), ("experimental.vector.", None),
    ("vector.splice", None), ("ctlz", Some(1)), ("cttz", Some(1)), ("lifetime.", Some(2)),
    ("masked.", Some(4)), ("memcpy", Some(5)), ("memmove", Some(5)), ("memset", Some(5)),
    ("objectsize", Some(2)), ("objectsize", Some(3)), ("ptr.annotation", Some(4)),
    ("var.annotation", Some(4)),
];

struct Overload {
    pattern: &'static str,
    description: &'static str,
    admits: fn(&Type) -> bool,
    example: &'static str,
}

#[rustfmt::skip]
const OVERLOADS: &[Overload] = &[
    Overload { pattern: "any", description: "any type", admits: |_| true, example: "i32" },
    Overload { pattern: "anyint", description: "an integer or a vector of integers",
        admits: |ty| ty.scalar().is_int(), example: "i32" },
    Overload { pattern: "anyfloat", description: "a floating-point number or a vector of them",
        admits: |ty| ty.scalar().is_float(), example: "f32" },
    Overload { pattern: "anyvector", description: "a vector", admits: Type::is_vector, example: "v4i32" },
    Overload { pattern: "anyptr", description: "a pointer", admits: Type::is_ptr, example: "p0" },
];

fn overload(pattern: &str) -> Option<&'static Overload> {
    OVERLOADS.iter().find(|overload| overload.pattern == pattern)
}

fn is_mangled(pattern: &str) -> bool {
    pattern.starts_with("any") || pattern.starts_with("pointers:")
}

impl Intrinsic {
    /// The patterns of the results and then the parameters, without marks and without `...`.
    fn slots(self) -> impl Iterator<Item = &'static str> {
        let all = self.patterns(1).chain(self.patterns(2)).filter(|&pattern| pattern != "...");
        all.map(|pattern| pattern.trim_end_matches(|mark| PARAMETER_MARKS.contains(mark)))
    }

    fn is_variadic(self) -> bool {
        self.column(2).ends_with("...")
    }

    pub fn fit(self, ty: &FunctionType) -> Fit {
        let is_upgraded = |&(prefix, count): &(&str, Option<usize>)| {
            self.name().starts_with(prefix) && count.is_none_or(|count| count == ty.params.len())
        };
        match self.compare(ty) {
            Fit::Rejected(_) if UPGRADED.iter().any(is_upgraded) => Fit::Uncertain,
            fit => fit,
        }
    }

    fn compare(self, ty: &FunctionType) -> Fit {
        let (results, variadic) = (self.patterns(1).count(), self.is_variadic());
        let parameters = self.slots().count() - results;
        if !ty.params.iter().chain([&ty.result]).all(Type::is_known) {
            return Fit::Uncertain;
        }
        if (ty.params.len(), ty.variadic) != (parameters, variadic) {
            return Fit::Rejected(Mismatch::Arity { parameters, variadic });
        }
        // LLVM turns a named or packed struct of results into a literal one.
        let returned = match (results, &ty.result) {
            (0, Type::Void) => &[],
            (0, _) => return Fit::Rejected(Mismatch::Result(Expected::Type(Type::Void))),
            (1, result) => std::slice::from_ref(result),
            (_, Type::Struct(result)) if result.fields.len() == results => &*result.fields,
            _ => return Fit::Rejected(Mismatch::Result(Expected::Kind(OTHER_FIELDS))),
        };
        let slots = || self.slots().zip(returned.iter().chain(&ty.params));
        let rejected = |slot: usize, expected| {
            Fit::Rejected(match slot.checked_sub(results) {
                Some(parameter) => Mismatch::Parameter(parameter, expected),
                None if results == 1 => Mismatch::Result(expected),
                None => Mismatch::Result(Expected::Kind(OTHER_FIELDS)),
            })
        };
        let mut numbered = Vec::new();
        for (slot, (pattern, actual)) in slots().enumerate() {
            match overload(pattern) {
                Some(overload) if (overload.admits)(actual) => numbered.push(actual),
                Some(overload) => return rejected(slot, Expected::Kind(overload.description)),
                None => {}
            }
        }
        for (slot, (pattern, actual)) in slots().enumerate() {
            if overload(pattern).is_none() {
                match resolve(pattern, &numbered, actual.address_space().unwrap_or(0)) {
                    Some(expected) if expected == *actual => {}
                    Some(expected) => return rejected(slot, Expected::Type(expected)),
                    None => return Fit::Uncertain,
                }
            }
        }
        Fit::Exact(slots().filter(|slot| is_mangled(slot.0)).map(|slot| slot.1.clone()).collect())
    }

    /// The function's name for these overloaded types: `llvm.umax.i32`.
    pub fn mangled_name(self, overloads: &[Type]) -> String {
        let mut name = format!("{PREFIX}{}", self.name());
        for ty in overloads {
            name.push('.');
            mangle(ty, &mut name);
        }
        name
    }

    /// The type to declare for these overloaded types, if they are what the intrinsic admits.
    pub fn function_type(self, overloads: &[Type]) -> Option<FunctionType> {
        let chosen = self.slots().filter(|pattern| is_mangled(pattern)).zip(overloads);
        let numbered: Vec<_> = chosen.filter_map(|(p, ty)| overload(p).and(Some(ty))).collect();
        let mut unused = overloads.iter().cloned();
        let slots = self.slots().map(|pattern| {
            if is_mangled(pattern) { unused.next() } else { resolve(pattern, &numbered, 0) }
        });
        let mut results = slots.collect::<Option<Vec<_>>>()?;
        let params = results.split_off(self.patterns(1).count()).into();
        let result = match results.len() {
            0 | 1 => results.pop().unwrap_or(Type::Void),
            _ => Type::literal_struct(results, false),
        };
        let ty = FunctionType { result, params, variadic: self.is_variadic() };
        matches!(self.compare(&ty), Fit::Exact(found) if found == overloads).then_some(ty)
    }

    /// Everyday overloaded types, for a declaration that the user then edits.
    pub fn example_overloads(self) -> Vec<Type> {
        let mangled = self.slots().filter(|pattern| is_mangled(pattern));
        let plain: Vec<_> =
            mangled.filter_map(|p| demangle(overload(p).map_or("v4p0", |o| o.example))).collect();
        // Some patterns imply a vector, or one whose length has a certain factor.
        let as_vectors =
            |len| plain.iter().map(|ty| Type::vector(ty.scalar().clone(), len)).collect();
        let mut choices = std::iter::once(plain.clone()).chain((4..=8).map(as_vectors));
        choices.find(|overloads| self.function_type(overloads).is_some()).unwrap_or_default()
    }
}

const OTHER_FIELDS: &str = "a struct with other fields";

/// The type for a pattern that is not overloaded itself, given the numbered overloaded types.
fn resolve(pattern: &str, numbered: &[&Type], address_space: u32) -> Option<Type> {
    let mut parts = pattern.splitn(3, ':');
    let (how, Some(number)) = (parts.next()?, parts.next()) else { return demangle(pattern) };
    let base = *numbered.get(number.parse::<usize>().ok()?)?;
    match how {
        "pointers" => base.is_vector().then(|| base.with_scalar(Type::Ptr(address_space))),
        "lanes" => Some(base.with_scalar(resolve(parts.next()?, numbered, address_space)?)),
        _ => derive(how, base, parts.next()),
    }
}

fn derive(how: &str, base: &Type, argument: Option<&str>) -> Option<Type> {
    let resized = |ty: &Type, times: u32, parts: u32| {
        let vector = ty.as_vector()?;
        let len = vector.len.checked_mul(times).filter(|len| len.is_multiple_of(parts))? / parts;
        let make = if vector.scalable { Type::scalable_vector } else { Type::vector };
        Some(make(vector.element.clone(), len))
    };
    let scalar = match (how, base.scalar()) {
        ("same", _) => return Some(base.clone()),
        ("element", element) => return base.is_vector().then(|| element.clone()),
        ("part", _) => return resized(base, 1, argument?.parse().ok()?),
        ("halves", _) => return resized(&derive("narrow", base, None)?, 2, 1),
        ("quarters", _) => return derive("halves", &derive("halves", base, None)?, None),
        ("bits", element) => Type::Int(element.primitive_bits()?.try_into().ok()?),
        ("wide", Type::Int(bits)) => Type::Int(bits.checked_mul(2)?),
        ("narrow", Type::Int(bits)) if bits.is_multiple_of(2) => Type::Int(bits / 2),
        ("narrow", Type::Float(FloatKind::Double)) => Type::Float(FloatKind::Float),
        ("narrow", Type::Float(FloatKind::Float)) => Type::Float(FloatKind::Half),
        _ => return None,
    };
    Some(base.with_scalar(scalar))
}
