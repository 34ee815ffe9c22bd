//! Types as they are spelled in the names of overloaded intrinsics.

use std::sync::Arc;

use lowerlens_syntax::Name;

use crate::ll::{FloatKind, Quoted, TargetType, Type};

static SIMPLE: [(&str, Type); 12] = [
    ("f16", Type::Float(FloatKind::Half)),
    ("bf16", Type::Float(FloatKind::BFloat)),
    ("f32", Type::Float(FloatKind::Float)),
    ("f64", Type::Float(FloatKind::Double)),
    ("f80", Type::Float(FloatKind::X86Fp80)),
    ("f128", Type::Float(FloatKind::Fp128)),
    ("ppcf128", Type::Float(FloatKind::PpcFp128)),
    ("isVoid", Type::Void),
    ("Metadata", Type::Metadata),
    ("x86amx", Type::X86Amx),
    ("token", Type::Token),
    ("label", Type::Label),
];

pub(super) fn mangle(ty: &Type, out: &mut String) {
    // What comes before the member types, those types, and what closes them.
    let (head, members, tail): (String, Vec<&Type>, String) = match ty {
        Type::Int(bits) => (format!("i{bits}"), vec![], String::new()),
        Type::Ptr(space) => (format!("p{space}"), vec![], String::new()),
        Type::Array(array) => (format!("a{}", array.len), vec![&array.element], String::new()),
        Type::Vector(vector) => {
            let scalable = if vector.scalable { "nx" } else { "" };
            (format!("{scalable}v{}", vector.len), vec![&vector.element], String::new())
        }
        Type::Struct(ty) => match &ty.name {
            None => ("sl_".into(), ty.fields.iter().collect(), "s".into()),
            Some(Name::Text(name)) => (format!("s_{name}"), vec![], "s".into()),
            Some(Name::Number(_)) => ("s_".into(), vec![], "s".into()),
        },
        Type::Function(ty) => {
            let members = [&ty.result].into_iter().chain(&ty.params).collect();
            ("f_".into(), members, if ty.variadic { "varargf" } else { "f" }.into())
        }
        Type::Target(target) => {
            let ints = target.ints.iter().map(|int| format!("_{int}"));
            let head = format!("t{}", target.name.as_written());
            (head, target.types.iter().collect(), ints.chain(["t".into()]).collect())
        }
        _ => return out.extend(SIMPLE.iter().filter(|row| row.1 == *ty).map(|row| row.0)),
    };
    out.push_str(&head);
    for member in members {
        out.extend(matches!(ty, Type::Target(_)).then_some('_'));
        mangle(member, out);
    }
    out.push_str(&tail);
}

/// Reads the fixed types that the table has.
pub(super) fn demangle(text: &str) -> Option<Type> {
    if let Some((_, ty)) = SIMPLE.iter().find(|row| row.0 == text) {
        return Some(ty.clone());
    }
    let (kind, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
    let (number, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some(match kind {
        "i" => Type::Int(number.parse().ok()?),
        "p" => Type::Ptr(number.parse().ok()?),
        "v" => Type::vector(demangle(rest)?, number.parse().ok()?),
        "nxv" => Type::scalable_vector(demangle(rest)?, number.parse().ok()?),
        "sl_s" => Type::literal_struct([], false),
        _ => {
            let name = Quoted::new(text.strip_prefix('t')?.strip_suffix('t')?);
            Type::Target(Arc::new(TargetType { name, types: [].into(), ints: [].into() }))
        }
    })
}
