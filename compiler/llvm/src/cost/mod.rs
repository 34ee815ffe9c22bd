//! The resources that `llc` gives each AMDGPU function.

mod expression;
mod occupancy;
mod remarks;
mod report;
mod stack;

use std::collections::BTreeMap;

use lowerlens_ir::preview::{Engine, Link, Reason};
use lowerlens_syntax::{EntityId, EntityKind, Name, PlainSource, Source, Space, Symbol, unescape};
use rustc_hash::{FxHashMap, FxHashSet};

use self::expression::Symbols;
pub use self::occupancy::{Agprs, Limit, Limiter};
use self::occupancy::{Demand, Gpu};
pub(crate) use self::report::preview;
use crate::code::{asm_functions, is_reload, is_spill, leading_number, link_at};
use crate::session::Session;
use crate::stages::asm;
use crate::target::{function_attribute, generation};
use crate::{Cancel, Failure, Job, Runner};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Costs {
    pub engine: Engine,
    pub target: String,
    /// In the order of the assembly.
    pub functions: Vec<Cost>,
    pub notes: Vec<String>,
}

/// The figures of a function include those of its callees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    pub function: Name,
    pub vgprs: u32,
    pub agprs: u32,
    /// What the two take of the register file.
    pub total_vgprs: u32,
    pub sgprs: u32,
    /// `llc` counts spills, and works out occupancy, only for kernels and shaders.
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    pub occupancy: Option<u32>,
    /// For each lane, spills and stack objects together.
    pub scratch_bytes: u32,
    pub frame: Frame,
    pub has_calls: bool,
    /// Whose count `vgprs` is, where the function's own code needs fewer.
    pub vgprs_of: Option<Callee>,
    pub lds_bytes: u32,
    /// If so, `lds_bytes` is a lower bound and `occupancy` an upper one.
    pub has_dynamic_lds: bool,
    pub code_bytes: u32,
    /// Only where the explanation gives the occupancy that `llc` does.
    pub limit: Option<Limit>,
    /// The loops that spill or reload, in the order of the assembly.
    pub spilling_loops: Vec<SpillingLoop>,
    /// All that goes to or comes from scratch, in loops or not.
    pub spill_code: SpillCode,
    /// The part of it that links to a source line: where a value is made, or where it is used.
    pub spilling_lines: BTreeMap<u32, SpillCode>,
}

/// The scratch of a function itself, without its callees'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The `alloca`s of fixed size that were not promoted.
    pub object_bytes: u32,
    pub spill_bytes: u32,
    /// Whether an `alloca` adds more at run time.
    pub is_dynamic: bool,
}

impl Frame {
    pub fn has_objects(self) -> bool {
        self.object_bytes > 0 || self.is_dynamic
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// By its symbol in the assembly.
    Known(String),
    /// `llc` takes it for the hungriest function of the module.
    Unknown,
}

/// A number of instructions of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SpillCode {
    pub spills: u32,
    pub reloads: u32,
}

impl SpillCode {
    pub fn total(self) -> u32 {
        self.spills + self.reloads
    }

    fn count(&mut self, line: &str) {
        self.spills += u32::from(is_spill(line));
        self.reloads += u32::from(is_reload(line));
    }
}

/// The spill code in a loop, without that in the loops inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpillingLoop {
    /// The first source line in its header, unless only text was wanted.
    pub line: Option<u32>,
    /// Where the file's own debug info puts it: `kernel.cpp:102:3`.
    pub origin: Option<String>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub code: SpillCode,
}

impl Runner {
    /// The figures behind a job that was planned for the stage `cost`.
    pub fn costs(&self, job: &Job, cancel: &Cancel) -> Result<Costs, Failure> {
        Session::drive(&self.tools(cancel)?, &job.plan, costs)
    }

    /// For the same job, why each `alloca` that stays in scratch does.
    pub fn stack_objects(&self, job: &Job, cancel: &Cancel) -> Result<Vec<Reason>, Failure> {
        Session::drive(&self.tools(cancel)?, &job.plan, stack::reasons)
    }
}

fn costs(session: &Session<'_>) -> Result<Costs, Failure> {
    let (output, assembly) = asm::compile(session)?;
    let source = PlainSource::new(&*session.slice.text, session.slice.language);
    let reader = Reader {
        session,
        symbols: Symbols::read(&output.stdout, session.target.generation().unwrap_or_default()),
        spills: remarks::spills(&output.stderr),
        frames: remarks::frames(&output.stderr),
        loop_origins: remarks::loop_origins(&output.stderr),
        dynamic_lds_users: dynamic_lds_users(&source),
        source: &source,
    };
    let (mut functions, mut line, mut counted) = (Vec::new(), 0, 0);
    for (name, text) in asm_functions(&assembly.output.text) {
        let start = text.as_ptr().addr() - assembly.output.text.as_ptr().addr();
        line += crate::slice::count_lines(&assembly.output.text[counted..start]);
        counted = start;
        let cost = reader.cost(name.clone(), text, line, &assembly.output.links).ok_or_else(|| {
            Failure::inapplicable(format!(
                "`llc` gives no resource figures for `@{name}`; see `asm`"
            ))
        });
        functions.push(cost?);
    }
    Ok(Costs { engine: assembly.engine, target: assembly.target, functions, notes: assembly.notes })
}

struct Reader<'a> {
    session: &'a Session<'a>,
    source: &'a dyn Source,
    symbols: Symbols<'a>,
    spills: FxHashMap<&'a [u8], (Option<u32>, Option<u32>)>,
    frames: FxHashMap<&'a [u8], Frame>,
    loop_origins: FxHashMap<(&'a [u8], SpillCode), &'a str>,
    dynamic_lds_users: FxHashSet<EntityId>,
}

impl Reader<'_> {
    /// `text` starts on line `first` of the listing that has these links.
    fn cost(&self, function: Name, text: &str, first: u32, links: &[Link]) -> Option<Cost> {
        let figures = &text[text.rfind("-- End function")?..];
        let figure = |key: &str| {
            let value =
                figures.lines().find_map(|line| line.strip_prefix("; ")?.strip_prefix(key))?;
            u32::try_from(self.symbols.evaluate(value.trim_start_matches([':', '=', ' ']))?).ok()
        };
        let id = self.source.find(&Symbol::new(Space::Global, function.clone()));
        let name = unescape(function.as_text().unwrap_or_default());
        let (vgpr_spills, sgpr_spills) = self.spills.get(&*name).copied().unwrap_or_default();
        let frame = self.frames.get(&*name).copied().unwrap_or_default();
        let mut spilling_loops = spilling_loops(text, first, links);
        for spilling in &mut spilling_loops {
            let origin = self.loop_origins.get(&(&*name, spilling.code));
            spilling.origin = origin.map(|&it| it.to_owned()).or(spilling.origin.take());
        }
        let vgprs = figure("NumVgprs")?;
        let mut cost = Cost {
            function,
            vgprs,
            agprs: figure("NumAgprs").unwrap_or(0),
            total_vgprs: figure("TotalNumVgprs").unwrap_or(vgprs),
            sgprs: figure("TotalNumSgprs").or_else(|| figure("NumSgprs"))?,
            vgpr_spills,
            sgpr_spills,
            occupancy: figure("Occupancy"),
            scratch_bytes: figure("ScratchSize")?,
            frame,
            // A tail call looks like a return, and shows only in the sum for the scratch.
            has_calls: ["\ts_swappc", "\ts_swap_pc", "+max("].iter().any(|it| text.contains(it)),
            vgprs_of: self.hungriest_callee(figures),
            lds_bytes: figure("LDSByteSize").unwrap_or(0),
            has_dynamic_lds: id.is_some_and(|id| self.dynamic_lds_users.contains(&id)),
            code_bytes: figure("codeLenInByte")?,
            limit: None,
            spilling_loops,
            spill_code: SpillCode::default(),
            spilling_lines: BTreeMap::new(),
        };
        for (number, line) in (first..).zip(text.lines()) {
            cost.spill_code.count(line);
            if let Some(link) = link_at(links, number).filter(|_| is_spill(line) || is_reload(line))
            {
                cost.spilling_lines.entry(link.source).or_default().count(line);
            }
        }
        let limit = |lds_bytes| id.map(|id| self.limit(id, &cost, lds_bytes));
        let extra = self.session.options.dynamic_lds_bytes;
        let explained = limit(cost.lds_bytes).filter(|limit| Some(limit.waves) == cost.occupancy);
        match explained.and(extra).map(|extra| cost.lds_bytes.saturating_add(extra)) {
            Some(lds_bytes) => {
                // The allocator knows nothing of what the launch adds.
                cost.limit = limit(lds_bytes).zip(explained).map(|(launched, compiled)| {
                    let Limit { vgpr_budget, budget_cause, .. } = compiled;
                    Limit { vgpr_budget, budget_cause, ..launched }
                });
                cost.occupancy = cost.limit.map(|limit| limit.waves);
                (cost.lds_bytes, cost.has_dynamic_lds) = (lds_bytes, false);
            }
            None => cost.limit = explained,
        }
        Some(cost)
    }

    /// From `.set f.num_vgpr, max(32, g.num_vgpr)`, which LLVM 19 does not print.
    fn hungriest_callee(&self, figures: &str) -> Option<Callee> {
        let mut sets = figures.lines().filter_map(|line| line.strip_prefix("\t.set "));
        let (_, terms) = sets.find_map(|set| {
            set.split_once(".num_vgpr, max(").or_else(|| set.split_once(".num_vgpr\", max("))
        })?;
        // Of equal terms the first counts, which is the function's own.
        let terms = terms.strip_suffix(')')?.rsplit(", ");
        let greatest = terms.max_by_key(|term| self.symbols.evaluate(term))?.trim_matches('"');
        match greatest.trim_start_matches(".L").strip_suffix(".num_vgpr") {
            Some(callee) => Some(Callee::Known(callee.into())),
            None => (greatest == "amdgpu.max_num_vgpr").then_some(Callee::Unknown),
        }
    }

    fn limit(&self, function: EntityId, cost: &Cost, lds_bytes: u32) -> Limit {
        let attribute = |key| function_attribute(self.source, function, key);
        let numbers = |key| {
            let mut numbers =
                attribute(key).unwrap_or_default().split(',').map(|it| it.trim().parse().ok());
            (numbers.next().flatten(), numbers.next().flatten())
        };
        let target = self.session.target;
        let cpu = attribute("target-cpu").or(target.mcpu.as_deref()).unwrap_or_default();
        let generation = generation(cpu, &target.triple);
        let features = [target.features.as_deref(), attribute("target-features")];
        let has = |feature| features.iter().flatten().any(|list| list.contains(feature));
        let is_wave32 = generation >= 10 && !has("+wavefrontsize64");
        let is_graphics = crate::target::is_graphics(self.source.entity_text(function));
        let group_sizes = match numbers("amdgpu-flat-work-group-size") {
            (Some(least), Some(most)) if (1..=most).contains(&least) && most <= 1024 => {
                (least, most)
            }
            _ if is_graphics => (1, if is_wave32 { 32 } else { 64 }),
            _ => (1, 1024),
        };
        let demand = Demand {
            vgprs: cost.total_vgprs,
            sgprs: cost.sgprs,
            lds_bytes,
            group_sizes,
            waves: numbers("amdgpu-waves-per-eu"),
            most_vgprs: numbers("amdgpu-num-vgpr").0.filter(|&it| it > 0),
        };
        Limit::new(&Gpu::new(cpu, generation, is_wave32, has("+cumode")), &demand)
    }
}

/// Whatever mentions, directly or not, an LDS array whose size the launch decides, and each kernel
/// that is passed one, as in OpenCL.
fn dynamic_lds_users(source: &dyn Source) -> FxHashSet<EntityId> {
    let entities = || source.items().flat_map(|item| source.entities(item));
    let is_dynamic = |id| {
        let text = source.entity_text(id);
        text.contains(" addrspace(3) global [0 x")
            || text.contains("external") && text.contains(" addrspace(3) global {}")
    };
    let globals =
        entities().filter(|&(id, entity)| entity.kind == EntityKind::Global && is_dynamic(id));
    let mut pending: Vec<_> = globals.map(|(id, _)| id).collect();
    let mut users: FxHashMap<EntityId, Vec<EntityId>> = FxHashMap::default();
    for (id, entity) in
        entities().filter(|(_, it)| it.kind == EntityKind::Function && !pending.is_empty())
    {
        for used in entity.mentions.iter().filter_map(|symbol| source.find(symbol)) {
            users.entry(used).or_default().push(id);
        }
    }
    let takes_lds = |&id: &EntityId| {
        let text = source.entity_text(id);
        text.split('@').next().is_some_and(|it| it.contains(" amdgpu_kernel "))
            && crate::slice::header(text).contains("addrspace(3)")
    };
    let functions = entities().filter(|(_, it)| it.kind == EntityKind::Function);
    let mut found: FxHashSet<_> = functions.map(|(id, _)| id).filter(takes_lds).collect();
    while let Some(id) = pending.pop() {
        pending.extend(users.remove(&id).into_iter().flatten().filter(|&user| found.insert(user)));
    }
    found
}

/// Reads the loops from the comments on a function's blocks. It starts on line `first` of a listing.
fn spilling_loops(text: &str, first: u32, links: &[Link]) -> Vec<SpillingLoop> {
    let mut loops: Vec<SpillingLoop> = Vec::new();
    let mut by_header = FxHashMap::default();
    let (mut block, mut current, mut is_header) = ("", None, false);
    for (number, line) in (first..).zip(text.lines()) {
        if line.starts_with(".LBB") || line.starts_with("; %bb.") {
            block = line.split(':').next().unwrap_or_default().trim_start_matches(".L");
            (current, is_header) = (None, false);
        }
        let header =
            line.split_once("in Loop: Header=").and_then(|(_, rest)| rest.split(' ').next());
        is_header |= line.contains("Loop Header: Depth=");
        if let Some(header) = header.or(line.contains("Loop Header: Depth=").then_some(block)) {
            let index = *by_header.entry(header).or_insert(loops.len());
            loops.resize(loops.len().max(index + 1), SpillingLoop::default());
            loops[index].depth = line.rsplit('=').next().and_then(leading_number).unwrap_or(1);
            current = Some(index);
        }
        let Some(current) = current.map(|index| &mut loops[index]) else { continue };
        current.code.count(line);
        if is_header {
            let own = link_at(links, number).filter(|link| !link.inferred && link.source > 0);
            current.line = current.line.into_iter().chain(own.map(|link| link.source)).min();
            // Of inlined code, the outermost call is the place that the user knows.
            let place = line
                .strip_prefix("\t.loc")
                .and_then(|it| it.split_once("; ")?.1.rsplit("@[ ").next());
            let place =
                place.map(|it| it.trim_end_matches([' ', ']'])).filter(|it| !it.contains(":0:"));
            current.origin = current.origin.take().or(place.map(str::to_owned));
        }
    }
    loops.retain(|it| it.code.total() > 0);
    loops
}
