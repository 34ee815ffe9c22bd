//! Candidates among the module's top-level names and LLVM's intrinsics.

use lowerlens_db::Item;
use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{self, Entry, FunctionType, GlobalEntry, GlobalKind, Resolver, Type};
use lowerlens_syntax::{Name, Source, Space};

use super::{Kind, List, MOST_OF_A_KIND};
use crate::language::help::Topic;
use crate::language::{edit, flow, hover, names, symbols};

/// How many intrinsics are tried against the expected type.
const MOST_TRIED: usize = 150;
/// How many of a module's names are, the closest first.
const MOST_NAMES_TRIED: usize = 2000;

/// The names in `space` that `fits` accepts. It is given what is known of a global.
pub(super) fn named(
    item: Item<'_>,
    space: Space,
    kind: Kind,
    list: &mut List<'_>,
    mut fits: impl FnMut(Option<&GlobalEntry>) -> bool,
) {
    if !list.admits(space.sigil()) {
        return;
    }
    let (module, scope) = (item.module, item.module.scope());
    let stem = list.typed.get(1..).unwrap_or_default();
    let in_space = module.index().symbols().filter(|(symbol, _)| symbol.space == space);
    // Scattered letters would match nearly every mangled name.
    let ranked = in_space.filter_map(|(symbol, id)| match &symbol.name {
        Name::Text(text) => {
            text.contains(stem).then(|| ((!text.starts_with(stem), text.len(), id), symbol))
        }
        Name::Number(number) => {
            number.to_string().starts_with(stem).then_some(((false, 0, id), symbol))
        }
    });
    let mut ranked: Vec<_> = ranked.collect();
    if ranked.len() > MOST_NAMES_TRIED {
        ranked.select_nth_unstable(MOST_NAMES_TRIED);
        ranked.truncate(MOST_NAMES_TRIED);
    }
    ranked.sort_unstable();
    let limit = list.candidates.len() + MOST_OF_A_KIND;
    for (_, symbol) in ranked {
        if list.candidates.len() >= limit {
            break;
        }
        let global = match scope.entry(symbol) {
            Some(Entry::Global(global)) => Some(&**global),
            _ => None,
        };
        let kind = if global.is_some_and(GlobalEntry::is_code) { Kind::Function } else { kind };
        if fits(global)
            && let Some(added) = list.add(kind, symbol.to_string())
        {
            added.detail = match space {
                Space::Attributes => hover::definition(module, symbol)
                    .and_then(|it| Some(hover::clip(it.split_once('=')?.1.trim()))),
                _ => global.map(|global| hover::clip(&symbols::type_of(&global.kind))),
            };
        }
    }
}

/// `written` is the type before the callee: its result's, or its whole type.
pub(super) fn callees(item: Item<'_>, written: &Type, list: &mut List<'_>) {
    let matches = |ty: &FunctionType| match written {
        Type::Function(whole) => **whole == *ty,
        result => ty.result == *result,
    };
    let mut resolver = Resolver::new(item.module.scope());
    named(item, Space::Global, Kind::Function, list, |global| match global.map(|it| &it.kind) {
        Some(GlobalKind::Function(signature))
            if written.is_aggregate() || matches!(written, Type::Function(_)) =>
        {
            matches(&resolver.function_type(&signature.ty))
        }
        Some(GlobalKind::Function(signature)) => matches(&signature.ty),
        _ => global.is_some_and(GlobalEntry::is_code),
    });
    if !list.admits('@') {
        return;
    }
    let typed = list.typed.trim_start_matches('@');
    let may_be_gpu = flow::is_amdgpu(item) || item.module.scope().target().triple.is_empty();
    // Those with help are the everyday ones. The others wait until their name is begun.
    let common = Topic::Intrinsic.entries().map(|(name, _)| format!("llvm.{name}"));
    let common =
        common.filter(|name| list.resembles(name) && (may_be_gpu || !name.contains("amdgcn")));
    let common: Vec<_> = common.filter_map(|name| Intrinsic::find(&name)).collect();
    let begun = Intrinsic::starting_with(typed).take(if typed.len() > "llvm.".len() {
        MOST_TRIED
    } else {
        0
    });
    let limit = list.candidates.len() + MOST_OF_A_KIND;
    for intrinsic in common.into_iter().chain(Intrinsic::find(typed)).chain(begun) {
        if list.candidates.len() >= limit {
            break;
        }
        let Some((name, ty)) = instance(intrinsic, written, matches) else { continue };
        let is_declared = item.module.find(&names::global(&name)).is_some();
        if let Some(added) = list.add(Kind::Function, format!("@{name}")) {
            added.also =
                (!is_declared).then(|| edit::beside_function(item, &ll::declaration(&name, &ty)));
            added.help = Topic::Intrinsic.help(intrinsic.name()).map(|help| help.text);
            added.detail = Some(Type::Function(ty.into()).to_string());
        }
    }
}

/// The intrinsic at overloaded types that give the wanted result.
fn instance(
    intrinsic: Intrinsic,
    written: &Type,
    matches: impl Fn(&FunctionType) -> bool,
) -> Option<(Name, FunctionType)> {
    let example = intrinsic.example_overloads();
    let first = written.as_struct().and_then(|it| it.fields.first()).unwrap_or(written);
    let with_first =
        |ty: &Type| std::iter::once(ty).chain(example.iter().skip(1)).cloned().collect::<Vec<_>>();
    // A reduction is overloaded on its vector, not on its result.
    let lanes =
        (first.is_int() || first.is_float()).then(|| with_first(&Type::vector(first.clone(), 4)));
    let own = (first.is_sized() && !example.is_empty()).then(|| with_first(first));
    own.into_iter().chain([example.clone()]).chain(lanes.filter(|_| !example.is_empty())).find_map(
        |overloads| {
            let ty = intrinsic.function_type(&overloads).filter(&matches)?;
            Some((Name::parse(&intrinsic.mangled_name(&overloads)), ty))
        },
    )
}
