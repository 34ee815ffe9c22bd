//! Functions of one operation at an odd width, and how two DAGs of one differ.

use std::collections::BTreeMap;
use std::fmt;

use lowerlens_ir::dag::{DagStage, Trace};

/// On both sides of each legal width, and of the first two that expand.
const EDGE_WIDTHS: [u32; 14] = [3, 7, 13, 17, 24, 31, 33, 48, 63, 65, 96, 127, 129, 200];

/// A random case draws one of these ranges, since each legalizes its own way, and then a width.
const RANGES: [(u32, u32); 5] = [(3, 16), (17, 32), (33, 64), (65, 128), (129, 256)];
const GPUS: [&str; 6] = ["gfx700", "gfx803", "gfx90a", "gfx942", "gfx1100", "gfx1201"];
const RANDOM_CASES: usize = 800;

const BINARY: &str = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr";
const COMPARISONS: &str = "eq ne ult uge slt sgt";
const BINARY_INTRINSICS: &str =
    "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat";
const CHECKED: &str = "sadd uadd ssub usub smul umul";

/// Names, the type of the result, and the text. `OP` stands for each name, `T` for the type under
/// test, `K` for a constant of that type and `N` for a number below its width.
type Group = (&'static str, &'static str, &'static str);

const ON_VALUES: &[Group] = &[
    (BINARY, "T", "OP T %a, %b"),
    ("shl lshr ashr mul", "T", "OP T %a, 2"),
    (COMPARISONS, "i1", "icmp OP T %a, %b"),
    (BINARY_INTRINSICS, "T", "call T @llvm.OP.T(T %a, T %b)"),
    (CHECKED, "{T, i1}", "call {T, i1} @llvm.OP.with.overflow.T(T %a, T %b)"),
    ("ctpop bitreverse", "T", "call T @llvm.OP.T(T %a)"),
    ("ctlz cttz abs", "T", "call T @llvm.OP.T(T %a, i1 false)"),
    ("fshl fshr", "T", "call T @llvm.OP.T(T %a, T %b, T %c)"),
    ("zext sext", "i256", "OP T %a to i256"),
    ("trunc", "i2", "OP T %a to i2"),
    ("select", "T", "OP i1 %p, T %a, T %b"),
];

const FURTHER: &[Group] = &[
    ("add sub mul udiv sdiv urem srem and or xor", "T", "OP T %a, K"),
    ("shl lshr ashr", "T", "OP T %a, N"),
    ("eq ugt sle", "i1", "icmp OP T %a, K"),
    ("smin umax", "T", "call T @llvm.OP.T(T %a, T K)"),
    ("fshl fshr", "T", "call T @llvm.OP.T(T %a, T %b, T N)"),
    ("fshl fshr", "T", "call T @llvm.OP.T(T %a, T %a, T %c)"),
    ("ctlz cttz", "T", "call T @llvm.OP.T(T %a, i1 true)"),
    ("scmp ucmp", "i8", "call i8 @llvm.OP.i8.T(T %a, T %b)"),
    ("smul.fix umul.fix smul.fix.sat umul.fix.sat", "T", "call T @llvm.OP.T(T %a, T %b, i32 N)"),
    ("sitofp uitofp", "float", "OP T %a to float"),
    ("fptosi fptoui", "T", "OP float %x to T"),
    ("freeze", "T", "OP T %a"),
    ("load", "T", "OP T, ptr addrspace(1) %m"),
    ("store", "void", "OP T %a, ptr addrspace(1) %m"),
];

pub struct Case {
    pub cpu: &'static str,
    result: String,
    operation: String,
    ty: String,
}

fn operations(groups: &[Group]) -> impl Iterator<Item = (&'static str, String)> {
    groups.iter().flat_map(|&(names, result, text)| {
        names.split(' ').map(move |name| (result, text.replace("OP", name)))
    })
}

impl Case {
    fn new(cpu: &'static str, result: &str, operation: &str, width: u32) -> Self {
        let ty = format!("i{width}");
        Self { cpu, result: result.replace('T', &ty), operation: operation.replace('T', &ty), ty }
    }

    /// Every operation on values, at every edge width.
    pub fn at_edges(cpu: &'static str) -> Vec<Self> {
        let cases = operations(ON_VALUES).flat_map(|(result, operation)| {
            EDGE_WIDTHS.map(|width| Self::new(cpu, result, &operation, width))
        });
        cases.collect()
    }

    /// Any operation, at any width that is no power of two, on any generation.
    pub fn random(seed: u64) -> Vec<Self> {
        let all: Vec<_> = operations(ON_VALUES).chain(operations(FURTHER)).collect();
        let mut rng = fastrand::Rng::with_seed(seed);
        let draw = || {
            let (result, operation) = &all[rng.usize(..all.len())];
            let (from, below) = RANGES[rng.usize(..RANGES.len())];
            let width = Some(rng.u32(from..below)).filter(|width| !width.is_power_of_two())?;
            let most = 1 << (rng.u32(1..width.min(63)));
            let constant = Some(rng.i64(-most / 2..most)).filter(|&constant| constant != 0)?;
            let operation = operation
                .replace('K', &constant.to_string())
                .replace('N', &rng.u32(1..width).to_string());
            Some(Self::new(GPUS[rng.usize(..GPUS.len())], result, &operation, width))
        };
        std::iter::repeat_with(draw).flatten().take(RANDOM_CASES).collect()
    }

    /// A module whose function is `@f`.
    pub fn text(&self) -> String {
        let Self { result, operation, ty, .. } = self;
        let mut parameters = format!("{ty} %a, {ty} %b, {ty} %c, i1 %p");
        for (ty, name) in [("float", "%x"), ("ptr addrspace(1)", "%m")] {
            if operation.contains(name) {
                parameters = format!("{ty} {name}, {parameters}");
            }
        }
        let body = match result.as_str() {
            "void" => format!("{operation}\n  ret void"),
            _ => format!("%r = {operation}\n  ret {result} %r"),
        };
        format!("define {result} @f({parameters}) {{\n  {body}\n}}\n")
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.operation, self.cpu)
    }
}

/// The operations that one `dag-types` has more often than the other, if there are any. An
/// operation is an opcode with its type.
pub fn difference(ours: &Trace, theirs: &Trace) -> Option<String> {
    let mut surplus = BTreeMap::<_, i32>::new();
    for (trace, weight) in [(ours, 1), (theirs, -1)] {
        let nodes = trace.graphs(DagStage::Types).flat_map(|(_, dag)| dag.nodes());
        for (_, node) in nodes.filter(|(_, node)| !node.is_leaf()) {
            *surplus.entry(format!("{}:{}", node.op, node.types[0])).or_default() += weight;
        }
    }
    let [ours, theirs] = [1, -1].map(|sign| {
        let own = surplus.iter().filter(|(_, count)| count.signum() == sign);
        own.map(|(op, count)| format!("{} {op}", count.abs())).collect::<Vec<_>>().join(", ")
    });
    (ours != theirs).then(|| format!("ours [{ours}], LLVM's [{theirs}]"))
}
