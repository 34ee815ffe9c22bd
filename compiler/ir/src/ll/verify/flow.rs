//! The control-flow graph: the entry block, phis and dominance.

use lowerlens_syntax::{Diagnostic, Place};
use smallvec::SmallVec;

use super::{Site, Verifier};
use crate::analysis::{Cfg, DomTree};
use crate::ll::*;

/// Whether a label names it, rather than only a branch.
fn exists(function: &Function, block: Block) -> bool {
    function[block].name.is_some()
}

/// Whether an error has been reported that may hide where the block leads.
pub(super) fn is_damaged(function: &Function, block: Block) -> bool {
    function.terminator(block).is_none_or(|last| {
        let last = &function[last];
        matches!(last.op, Op::Invalid { .. }) || !last.blocks.iter().all(|&it| exists(function, it))
    })
}

fn label(function: &Function, block: Block) -> String {
    function[block].name.as_ref().map(|name| format!("`%{name}`")).unwrap_or_default()
}

impl Verifier<'_> {
    pub(super) fn flow(&mut self, function: &Function, entry: Block) {
        let cfg = Cfg::new(function.block_bound(), entry, |block| {
            function.successors(block).iter().copied()
        });
        let dominators = DomTree::new(&cfg);
        let has_damage = function.blocks().any(|block| is_damaged(function, block));
        for block in function.blocks() {
            let mut first_other = None;
            for site in function.statements(block).filter_map(|inst| Site::new(function, inst)) {
                match (&site.data.op, first_other) {
                    (Op::Invalid { .. }, _) => continue,
                    (Op::Phi, None) => self.phi(site, cfg.predecessors(block)),
                    (Op::Phi, Some(other)) => {
                        let message = "a phi must come before everything else in its block";
                        let error = Diagnostic::error(codes::PHI, site.source.opcode, message);
                        self.diagnostics
                            .push(error.with_related(Place::Here(other), "move it above this"));
                    }
                    _ => _ = first_other.get_or_insert(site.source.opcode),
                }
                if let Some(index) = site.data.successors().iter().position(|&it| it == entry) {
                    let message =
                        "nothing may branch to the entry block: put a new block before it";
                    self.error(codes::TERMINATOR, site.block(index), message);
                }
                if !site.data.is_debug() && cfg.is_reachable(block) {
                    self.dominance(site, block, &cfg, &dominators, has_damage);
                }
            }
        }
    }

    fn phi(&mut self, site: Site<'_>, predecessors: &[Block]) {
        let Site { function, data, .. } = site;
        let mut edges: SmallVec<Block, 8> = predecessors.into();
        let mut entries: SmallVec<(Block, usize), 8> =
            data.blocks.iter().copied().zip(0..).collect();
        edges.sort_unstable();
        entries.sort_unstable();
        let mut edges = edges.into_iter().peekable();
        let (mut missing, mut extra) = (Vec::new(), Vec::new());
        for group in entries.chunk_by(|a, b| a.0 == b.0) {
            let (block, first) = group[0];
            missing.extend(std::iter::from_fn(|| edges.next_if(|&edge| edge < block)));
            let count = std::iter::from_fn(|| edges.next_if_eq(&block)).count();
            missing.extend(std::iter::repeat_n(block, count.saturating_sub(group.len())));
            if let Some(&(_, index)) = group.get(count) {
                extra.push((block, index, count));
            } else if let Some(&(_, index)) = group.iter().find(|it| differ(site, first, it.1)) {
                let message =
                    format!("every entry for {} must have the same value", label(function, block));
                let error = Diagnostic::error(codes::PHI, site.operand(index).value, message);
                self.diagnostics.push(
                    error.with_related(Place::Here(site.operand(first).value), "the first entry"),
                );
            }
        }
        missing.extend(edges);
        if missing.is_empty() && extra.is_empty() {
            return;
        }
        missing.retain(|block| !is_damaged(function, *block));
        missing.dedup();
        let mut lacks: Vec<_> =
            missing.iter().take(5).map(|&block| label(function, block)).collect();
        lacks.extend((missing.len() > 5).then(|| format!("{} more", missing.len() - 5)));
        let lacks = format!("this phi lacks an entry for an edge from {}", lacks.join(", "));
        let with_missing = |error: Diagnostic| {
            let branches = missing
                .iter()
                .take(5)
                .filter_map(|&block| function[function.terminator(block)?].source);
            branches.fold(error, |error, it| {
                error.with_related(Place::Here(it.opcode), "this leads to the phi")
            })
        };
        if extra.is_empty() && !missing.is_empty() {
            self.diagnostics.push(with_missing(Diagnostic::error(
                codes::PHI,
                site.source.opcode,
                &lacks,
            )));
        }
        for (block, index, count) in extra.into_iter().filter(|it| !is_damaged(function, it.0)) {
            let block = label(function, block);
            let mut message = match count {
                0 => format!("{block} does not branch to this block"),
                _ => format!("there are more entries for {block} than edges from it"),
            };
            if !missing.is_empty() {
                message = format!("{message}, and {lacks}");
            }
            self.diagnostics.push(with_missing(Diagnostic::error(
                codes::PHI,
                site.block(index),
                message,
            )));
        }
    }

    fn dominance(
        &mut self,
        site: Site<'_>,
        block: Block,
        cfg: &Cfg<Block>,
        dominators: &DomTree<Block>,
        has_damage: bool,
    ) {
        let Site { function, data, .. } = site;
        for (index, operand) in data.operands.iter().enumerate() {
            let Value::Inst(definition) = *operand else { continue };
            let Some(home) = function.block_of(definition) else { continue };
            // A phi uses its value at the end of the block that the value comes from.
            let place = if data.is_phi() { data.blocks[index] } else { block };
            let holds = match &function[definition] {
                _ if !cfg.is_reachable(place) => true,
                // A branch that failed to read may be all that hides the path.
                _ if has_damage && !cfg.is_reachable(home) => true,
                InstData { op: Op::Invoke(_), blocks, .. } => {
                    data.is_phi() && (place, block) == (home, blocks[0])
                        || blocks[0] == blocks[1]
                        || is_damaged(function, home)
                        || dominators.edge_dominates(cfg, (home, blocks[0]), place)
                }
                // The reader numbers instructions in their order.
                _ if place == home => data.is_phi() || definition < site.inst,
                _ => dominators.dominates(home, place),
            };
            if !holds {
                self.undominated(site, index, definition);
            }
        }
    }

    #[cold]
    fn undominated(&mut self, site: Site<'_>, index: usize, definition: Inst) {
        let Site { function, data, .. } = site;
        let (Some(home), Some(source), Some(name)) = (
            function.block_of(definition),
            function[definition].source,
            &function[definition].name,
        ) else {
            return;
        };
        let message = if data.is_phi() {
            format!(
                "`%{name}` is not defined on every path through {}",
                label(function, data.blocks[index])
            )
        } else if definition == site.inst {
            "only a phi can use its own result".into()
        } else if function.block_of(site.inst) == Some(home) {
            format!("`%{name}` is used before it is defined")
        } else {
            format!("`%{name}` is not defined on every path to here: it needs a phi")
        };
        let error = Diagnostic::error(codes::DOMINANCE, site.operand(index).value, message);
        self.diagnostics.push(
            error.with_related(Place::Here(source.name.unwrap_or(source.opcode)), "defined here"),
        );
    }
}

/// Whether two operands are surely different values. LLVM folds constants that are spelled apart.
fn differ(site: Site<'_>, first: usize, second: usize) -> bool {
    let is_plain = |index| {
        site.constant(index).is_none_or(|it| {
            matches!(it.kind, ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Global(_))
                || it.is_undef_or_poison() && it.ty.is_int()
        })
    };
    let is_local = |index| site.constant(index).is_none();
    site.data.operands[first] != site.data.operands[second]
        && (is_plain(first) && is_plain(second) || is_local(first) || is_local(second))
        && [first, second]
            .into_iter()
            .all(|at| site.constant(at).is_none_or(|it| it.kind != ConstKind::Invalid))
}
