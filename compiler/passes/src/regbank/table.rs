//! Reads `rules.txt`, whose first lines describe its format.

use std::str::FromStr;
use std::sync::LazyLock;

use lowerlens_ir::mir::Llt;
use rustc_hash::FxHashMap;
use strum::EnumString;

use super::conditions::Condition;
use super::gpu::bits;
use super::lower::Lowering;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    Table::parse(include_str!("rules.txt")).unwrap_or_else(|line| panic!("bad bank rule: {line}"))
});

/// The rules of an opcode or an intrinsic, in the order in which to try them.
pub(super) fn rules_for(name: &str) -> &'static [Rule] {
    let name = name.strip_prefix("llvm.amdgcn.").unwrap_or(name);
    let family =
        || name.rmatch_indices(['.', '_']).find_map(|(at, _)| TABLE.families.get(&name[..=at]));
    TABLE.names.get(name).or_else(family).map_or(&[], |&group| &TABLE.groups[group])
}

#[derive(Default)]
struct Table {
    groups: Vec<Vec<Rule>>,
    names: FxHashMap<&'static str, usize>,
    /// By what precedes the `*`.
    families: FxHashMap<&'static str, usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Rule {
    /// LLVM 22 has no such rule.
    pub is_ours: bool,
    /// For the first register operands, results included.
    pub patterns: Vec<Pattern>,
    /// Each with the answer that the rule needs.
    pub conditions: Vec<(Condition, bool)>,
    pub results: Actions,
    pub inputs: Actions,
    pub lowering: Option<Lowering>,
}

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    pub divergent: Option<bool>,
    /// Any type fits if there are none.
    /// Each with whether LLVM 22 lacks the rule for it.
    types: Vec<(TypePattern, bool)>,
}

#[derive(Clone, Copy, Debug)]
enum TypePattern {
    Exact(Llt),
    /// Any type of this width whose elements have at least 16 bits.
    Width(u32),
    Pointer,
}

/// What to do with one register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Action {
    Keep,
    Sgpr,
    Vgpr,
    Trunc,
    Anyext,
    Sext,
    Zext,
    Bool,
    Waterfall,
    FirstLane,
}

/// Actions for a list of operands. One of them may repeat.
#[derive(Clone, Debug)]
pub(super) struct Actions {
    actions: Vec<Action>,
    repeats: Option<usize>,
}

impl Actions {
    /// The action for the operand at `position`, of `count`.
    pub fn get(&self, position: usize, count: usize) -> Action {
        let index = match self.repeats {
            Some(repeats) if position >= repeats => {
                self.actions.len().saturating_sub(count - position).max(repeats)
            }
            _ => position,
        };
        self.actions.get(index).copied().unwrap_or(Action::Keep)
    }

    fn parse(text: &str) -> Option<Self> {
        let words = text.split_whitespace();
        let actions = words.clone().map(|word| word.trim_end_matches('*').parse().ok());
        let repeats = words.clone().position(|word| word.ends_with('*'));
        Some(Self { actions: actions.collect::<Option<_>>()?, repeats })
    }
}

impl Pattern {
    /// If the operand fits, whether LLVM 22 lacks the rule for its type.
    pub fn admits(&self, ty: Llt, divergent: bool) -> Option<bool> {
        let fits = |(pattern, _): &&(TypePattern, bool)| match *pattern {
            TypePattern::Exact(exact) => ty == exact,
            TypePattern::Width(width) => bits(ty) == width && bits(ty.element_type()) >= 16,
            TypePattern::Pointer => ty.is_pointer(),
        };
        if self.divergent.is_some_and(|wanted| wanted != divergent) {
            return None;
        }
        self.types
            .iter()
            .find(fits)
            .map(|&(_, is_ours)| is_ours)
            .or(self.types.is_empty().then_some(false))
    }

    fn parse(word: &str) -> Option<Self> {
        let (divergent, types) = match word.split_once(':').unwrap_or((word, "_")) {
            ("uni", types) => (Some(false), types),
            ("div", types) => (Some(true), types),
            _ => (None, word),
        };
        let types = types
            .split(',')
            .filter(|ty| *ty != "_")
            .map(|ty| Some((TypePattern::parse(ty.trim_start_matches('+'))?, ty.starts_with('+'))));
        Some(Self { divergent, types: types.collect::<Option<_>>()? })
    }
}

impl TypePattern {
    fn parse(word: &str) -> Option<Self> {
        Some(match word.split_at_checked(1)? {
            ("p", "tr") => Self::Pointer,
            ("p", space) => Self::Exact(Llt::pointer(space.parse().ok()?)),
            ("s", width) => Self::Exact(Llt::scalar(width.parse().ok()?)),
            ("b", width) => Self::Width(width.parse().ok()?),
            ("v", shape) => {
                let (lanes, width) = shape.split_once('s')?;
                Self::Exact(Llt::scalar(width.parse().ok()?).with_lanes(lanes.parse().ok()?))
            }
            _ => return None,
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let mut columns = line.trim_start_matches("+ ").split('|');
        let (conditions, patterns): (Vec<_>, Vec<_>) =
            columns.next()?.split_whitespace().partition(|word| word.starts_with(['?', '!']));
        let condition = |word: &&str| Some((Condition::parse(&word[1..])?, word.starts_with('?')));
        let (results, inputs) = columns.next()?.split_once('=')?;
        Some(Self {
            is_ours: line.starts_with("+ "),
            patterns: patterns.into_iter().map(Pattern::parse).collect::<Option<_>>()?,
            conditions: conditions.iter().map(condition).collect::<Option<_>>()?,
            results: Actions::parse(results)?,
            inputs: Actions::parse(inputs)?,
            lowering: columns
                .next()
                .map(|name| Lowering::from_str(name.trim()))
                .transpose()
                .ok()?,
        })
    }
}

impl Table {
    /// Returns the first bad line, if any.
    fn parse(text: &'static str) -> Result<Self, &'static str> {
        let mut table = Self::default();
        for line in text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'))
        {
            if line.contains('|') {
                table.groups.last_mut().ok_or(line)?.push(Rule::parse(line).ok_or(line)?);
                continue;
            }
            if table.groups.last().is_none_or(|rules| !rules.is_empty()) {
                table.groups.push(Vec::new());
            }
            let group = table.groups.len() - 1;
            for name in line.split_whitespace() {
                let earlier = match name.strip_suffix('*') {
                    Some(family) => table.families.insert(family, group),
                    None => table.names.insert(name, group),
                };
                if earlier.is_some() {
                    return Err(line);
                }
            }
        }
        Ok(table)
    }
}
