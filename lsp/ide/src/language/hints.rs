//! Inlay hints, only for what the line does not already say.

use lowerlens_db::{Item, Snapshot};
use lowerlens_ir::ll::{Function, InstData, Metadata, Op, Type};
use lowerlens_syntax::{ItemKind, TextRange, TextSize};

use super::{flow, origin};

const LONGEST_TYPE: usize = 32;
/// Some clients ask about the whole document.
const MOST_HINTS: usize = 5000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub at: TextSize,
    pub label: String,
    /// A type follows its value's name without a space.
    pub is_type: bool,
}

pub fn hints(snapshot: &Snapshot, range: TextRange) -> Vec<Hint> {
    let mut hints = Hints { range, found: Vec::new() };
    for item in snapshot.items_in(range) {
        match item.kind() {
            _ if hints.found.len() >= MOST_HINTS => break,
            ItemKind::Function => {
                let entities = item.reading().into_iter().flat_map(|it| &it.entities);
                entities.filter_map(|it| it.as_function()).for_each(|it| hints.function(item, it));
            }
            ItemKind::MachineFunction => {
                let locations = origin::machine_locations(item);
                hints.origins(item, locations.map(|(range, node)| (range, Metadata::Ref(node))));
            }
            _ => {}
        }
    }
    hints.found.retain(|hint| range.contains_inclusive(hint.at));
    hints.found.sort_by_key(|hint| hint.at);
    hints.found
}

struct Hints {
    range: TextRange,
    found: Vec<Hint>,
}

impl Hints {
    fn is_wanted(&self, item: Item<'_>, statement: TextRange) -> bool {
        self.range.intersect(item.absolute(statement)).is_some()
    }

    fn function(&mut self, item: Item<'_>, function: &Function) {
        for inst in function.all_insts() {
            let data = &function[inst];
            let Some(source) = data.source.filter(|it| self.is_wanted(item, it.range)) else {
                continue;
            };
            if let Some(name) =
                source.name.filter(|_| hides_its_type(function, data) && data.ty.is_known())
            {
                let mut label = format!(": {}", data.ty);
                if label.len() > LONGEST_TYPE {
                    label.replace_range(label.floor_char_boundary(LONGEST_TYPE).., "…");
                }
                self.found.push(Hint { at: item.start() + name.end(), label, is_type: true });
            }
            if data.op != Op::GetElementPtr(Type::Int(8))
                && let Some(bytes) = flow::constant_offset(item, function, inst)
                && let Some(last) = function.operand_source(inst, data.operands.len() - 1)
            {
                let label = format!(
                    "{bytes:+} {}",
                    if bytes.unsigned_abs() == 1 { "byte" } else { "bytes" }
                );
                self.found.push(Hint {
                    at: item.start() + last.whole.end(),
                    label,
                    is_type: false,
                });
            }
        }
        for block in function.blocks() {
            let location = |inst| {
                let data: &InstData = &function[inst];
                Some((data.source?.range, data.attachments.get("dbg")?.clone()))
            };
            self.origins(item, function.insts(block).filter_map(location));
        }
    }

    /// A hint wherever the source line differs from the one before.
    fn origins(&mut self, item: Item<'_>, locations: impl Iterator<Item = (TextRange, Metadata)>) {
        let label = |node: &Metadata| origin::of_metadata(item.module, node).map(|it| it.label());
        let mut previous = None;
        for (range, node) in locations {
            if self.is_wanted(item, range)
                && previous.as_ref() != Some(&node)
                && let Some(label) = label(&node)
                    .filter(|own| previous.as_ref().and_then(label).as_ref() != Some(own))
            {
                self.found.push(Hint { at: item.start() + range.end(), label, is_type: false });
            }
            previous = Some(node);
        }
    }
}

fn hides_its_type(function: &Function, data: &InstData) -> bool {
    match data.op {
        Op::ICmp(_) | Op::FCmp(_) | Op::CmpXchg(..) => true,
        Op::ExtractValue(_) | Op::ExtractElement | Op::ShuffleVector => true,
        Op::GetElementPtr(_) => {
            data.operands.first().is_some_and(|&base| *function.type_of(base) != data.ty)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::edit::Edit;
    use crate::language::fixture::{DEBUG_INFO, Fixture};

    fn render(source: &str) -> String {
        let fixture = Fixture::new(source);
        let all = hints(&fixture.snapshot, TextRange::up_to(fixture.snapshot.text().end()));
        let edits: Vec<_> =
            all.iter().map(|it| Edit::insert(it.at, format!("«{}»", it.label))).collect();
        fixture.changes(&edits)
    }

    #[test]
    fn types_offsets_and_source_lines() {
        let source = "
define void @f(ptr %p, <2 x i32> %v, { i8, i64 } %s, i64 %i) {
  %sum = add <2 x i32> %v, %v
  %less = icmp ult <2 x i32> %v, %sum
  %second = extractvalue { i8, i64 } %s, 1
  %field = getelementptr { i8, i32 }, ptr %p, i64 -2, i32 1
  %plain = getelementptr i8, ptr %p, i64 4
  %varying = getelementptr i32, ptr %p, i64 %i
  ret void
}
";
        expect![[r#"
            -  %less = icmp ult <2 x i32> %v, %sum
            -  %second = extractvalue { i8, i64 } %s, 1
            -  %field = getelementptr { i8, i32 }, ptr %p, i64 -2, i32 1
            +  %less«: <2 x i1>» = icmp ult <2 x i32> %v, %sum
            +  %second«: i64» = extractvalue { i8, i64 } %s, 1
            +  %field = getelementptr { i8, i32 }, ptr %p, i64 -2, i32 1«-12 bytes»
            -  %a = add i32 0, 1, !dbg !4
            -  ret i32 %b, !dbg !5
            +  %a = add i32 0, 1, !dbg !4«a.c:7»
            +  ret i32 %b, !dbg !5«a.c:8»
        "#]]
        .assert_eq(&(render(source) + &render(DEBUG_INFO)));
    }
}
