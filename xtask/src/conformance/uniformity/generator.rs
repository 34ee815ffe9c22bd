//! Seeded AMDGPU kernels whose branches are uniform or divergent and whose phis often have
//! undefined inputs.

use std::ops::Range;

use fastrand::Rng;

const PRELUDE: &str = "target triple = \"amdgcn-amd-amdhsa\"
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
";

/// A module of nested conditionals, switches and loops.
pub fn structured(seeds: Range<u64>) -> String {
    module(seeds, |kernel| kernel.region(3))
}

/// A module of arbitrary control-flow graphs, most of them irreducible.
pub fn unstructured(seeds: Range<u64>) -> String {
    module(seeds, Kernel::tangle)
}

fn module(seeds: Range<u64>, body: fn(&mut Kernel)) -> String {
    let kernels = seeds.map(|seed| {
        let mut kernel = Kernel {
            rng: Rng::with_seed(seed),
            lines: vec!["entry:\n  %id = call i32 @llvm.amdgcn.workitem.id.x()".into()],
            block: "entry".into(),
            available: ["%id", "%a", "%b", "7"].map(String::from).into(),
            names: 0,
        };
        body(&mut kernel);
        let header = format!("amdgpu_kernel void @f{seed}(i32 %a, i32 %b, ptr addrspace(1) %out)");
        format!("define {header} {{\n{}\n  ret void\n}}\n", kernel.lines.join("\n  "))
    });
    std::iter::once(PRELUDE.into()).chain(kernels).collect()
}

struct Kernel {
    rng: Rng,
    lines: Vec<String>,
    block: String,
    /// The values that dominate the current position.
    available: Vec<String>,
    names: u32,
}

/// An edge into a join: its block, and a value that is available at its end.
type Edge = (String, String);

impl Kernel {
    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn pick(&mut self) -> String {
        self.available[self.rng.usize(..self.available.len())].clone()
    }

    fn define(&mut self, instruction: String) -> String {
        let name = self.fresh("%v");
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    fn selector(&mut self) -> String {
        if self.rng.u8(..3) == 0 { "%id".into() } else { self.pick() }
    }

    fn branch(&mut self, then: &str, otherwise: &str) -> String {
        let selector = self.selector();
        let condition = self.define(format!("icmp ult i32 {selector}, 9"));
        format!("br i1 {condition}, label %{then}, label %{otherwise}")
    }

    fn switch(&mut self, targets: &[&str]) -> String {
        let cases = (1..).zip(&targets[1..]).map(|(case, to)| format!("i32 {case}, label %{to} "));
        let cases: String = cases.collect();
        format!("switch i32 {}, label %{} [ {cases}]", self.selector(), targets[0])
    }

    /// Ends the current block and starts `next`.
    fn leave(&mut self, terminator: &str, next: &str) -> Edge {
        self.lines.push(format!("{terminator}\n{next}:"));
        (std::mem::replace(&mut self.block, next.into()), self.pick())
    }

    fn compute(&mut self) {
        let (left, right) = (self.pick(), self.pick());
        let value = match self.rng.u8(..6) {
            0 => self.define(format!("call i32 @llvm.amdgcn.readfirstlane.i32(i32 {left})")),
            _ => self.define(format!("add i32 {left}, {right}")),
        };
        self.lines.push(format!("store i32 {value}, ptr addrspace(1) %out"));
        self.available.push(value);
    }

    /// `common` is available on every edge.
    fn phi(&mut self, name: &str, common: &str, edges: &[Edge]) -> String {
        let inputs = edges.iter().map(|(block, own)| {
            let choices = ["undef", "undef", "poison", common, common, common, own];
            format!("[ {}, %{block} ]", choices[self.rng.usize(..choices.len())])
        });
        format!("{name} = phi i32 {}", inputs.collect::<Vec<_>>().join(", "))
    }

    fn join(&mut self, edges: &[Edge]) {
        let commons: Vec<_> = (0..self.rng.u8(1..4)).map(|_| self.pick()).collect();
        for common in commons {
            let name = self.fresh("%p");
            let phi = self.phi(&name, &common, edges);
            self.lines.push(phi);
            self.available.push(name);
        }
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..self.rng.u8(1..3) {
            match self.rng.u8(..7) {
                _ if depth == 0 => {}
                0..4 => self.conditional(1, depth - 1),
                4 => self.conditional(2, depth - 1),
                _ => self.repeat(depth - 1),
            }
            self.compute();
        }
    }

    /// Branches to `count` arms, and perhaps straight to their join.
    fn conditional(&mut self, count: usize, depth: u32) {
        let mut blocks: Vec<_> = (0..count).map(|_| self.fresh("arm")).collect();
        blocks.push(self.fresh("join"));
        let skips = count == 1 || self.rng.bool();
        let mut targets: Vec<&str> =
            blocks[..count + usize::from(skips)].iter().map(|b| &**b).collect();
        self.rng.shuffle(&mut targets);
        let terminator = match targets[..] {
            [then, otherwise] => self.branch(then, otherwise),
            _ => self.switch(&targets),
        };
        let skipping = self.leave(&terminator, &blocks[0]);
        let mut edges = Vec::from_iter(skips.then_some(skipping));
        let outer = self.available.len();
        for next in &blocks[1..] {
            let depth = self.rng.u32(..=depth);
            self.region(depth);
            edges.push(self.leave(&format!("br label %{}", blocks[count]), next));
            self.available.truncate(outer);
        }
        self.rng.shuffle(&mut edges);
        self.join(&edges);
    }

    /// A loop that is entered on one or two edges and left on one or two.
    fn repeat(&mut self, depth: u32) {
        let [side, header, body, exit, carried] =
            ["side", "loop", "body", "exit", "%p"].map(|prefix| self.fresh(prefix));
        let (mut edges, common) = (Vec::new(), self.pick());
        if self.rng.bool() {
            let terminator = self.branch(&header, &side);
            edges.push(self.leave(&terminator, &side));
        }
        edges.push(self.leave(&format!("br label %{header}"), &header));
        let phi_position = self.lines.len();
        self.available.push(carried.clone());
        let mut exits = Vec::new();
        if self.rng.bool() {
            let terminator = self.branch(&body, &exit);
            exits.push(self.leave(&terminator, &body));
        }
        let outer = self.available.len();
        self.region(depth);
        let terminator = self.branch(&header, &exit);
        let (latch, value) = self.leave(&terminator, &exit);
        edges.push((latch.clone(), if self.rng.bool() { carried.clone() } else { value.clone() }));
        let phi = self.phi(&carried, &common, &edges);
        self.lines.insert(phi_position, phi);
        if !exits.is_empty() {
            self.available.truncate(outer);
        }
        exits.push((latch, value));
        self.join(&exits);
    }

    /// Each block has a phi of its predecessors' phis, or of constants.
    fn tangle(&mut self) {
        let count = self.rng.usize(3..12);
        let successors: Vec<Vec<usize>> = (0..count)
            .map(|block| {
                let mut targets =
                    vec![block + 1, self.rng.usize(1..=count), self.rng.usize(1..=count)];
                targets.truncate([1, 2, 2, 2, 3][self.rng.usize(..5)]);
                self.rng.shuffle(&mut targets);
                targets
            })
            .collect();
        self.leave("br label %b0", "b0");
        self.available = ["%a", "%b", "%a", "%b"].map(String::from).into();
        for (block, targets) in successors.iter().enumerate() {
            let names: Vec<_> = targets.iter().map(|target| format!("b{target}")).collect();
            let terminator = self.switch(&names.iter().map(|name| &**name).collect::<Vec<_>>());
            self.leave(&terminator, &format!("b{}", block + 1));
            let carries = self.rng.u8(..3) == 0;
            let edges = successors.iter().enumerate().flat_map(|(from, targets)| {
                let value =
                    if carries && from > 0 { format!("%p{from}") } else { from.to_string() };
                let count = targets.iter().filter(|&&target| target == block + 1).count();
                std::iter::repeat_n(format!("[ {value}, %b{from} ]"), count)
            });
            let own = format!("%p{}", block + 1);
            self.lines.push(format!("{own} = phi i32 {}", edges.collect::<Vec<_>>().join(", ")));
            self.available[0] = own;
        }
    }
}
