//! What a GPU says about single arguments and instructions.

use std::fmt;

use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{AttrKind, Attributes, Definitions, Function, Inst, Metadata, Scope};

/// A target whose threads can diverge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    pub(super) family: Family,
    triple: String,
    pub(super) cpu: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Amdgcn,
    Nvptx,
}

impl Gpu {
    /// `None` unless the triple is for `amdgcn` or `nvptx`. As with `-mcpu`, a function's own
    /// `target-cpu` wins over `cpu`, which may be empty.
    pub fn new(triple: &str, cpu: &str) -> Option<Self> {
        let family = match triple.split('-').next()? {
            "amdgcn" => Family::Amdgcn,
            "nvptx" | "nvptx64" => Family::Nvptx,
            _ => return None,
        };
        Some(Self { family, triple: triple.into(), cpu: cpu.into() })
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.triple, self.cpu).trim_end())
    }
}

/// A rule's answer, with a clause that says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Source(&'static str),
    AlwaysUniform(&'static str),
    Inherited,
}

pub(super) const THREAD_INDEX: Verdict = Verdict::Source("each thread has its own index");
pub(super) const PRIVATE_LOAD: Verdict =
    Verdict::Source("it loads from private memory, of which each thread has its own");
pub(super) const FLAT_LOAD: Verdict =
    Verdict::Source("it loads through a generic pointer, which may lead to private memory");
pub(super) const ATOMIC: Verdict =
    Verdict::Source("threads perform an atomic operation one after another");
pub(super) const CALL: Verdict = Verdict::Source("a call may return another value to each thread");

/// A function in its module.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub function: &'a Function,
    pub module: &'a dyn Definitions,
}

impl<'a> Context<'a> {
    /// A string attribute of the function.
    pub fn attribute(self, key: &str) -> Option<&'a str> {
        let scope: &dyn Scope = self.module;
        let all = scope.expand(&self.function.signature.attributes.function);
        all.filter_map(|attribute| attribute.value_of(key)).last().map(|value| value.as_written())
    }

    /// The keyword of the function's calling convention. LLVM reads an old `!nvvm.annotations`
    /// entry for a kernel as `ptx_kernel`, on any target.
    pub fn convention(self) -> &'static str {
        let marks_kernel = |annotation: &Metadata| {
            let (subject, pairs) = self.module.follow(annotation)?.as_tuple()?.split_first()?;
            (*subject.as_const()?.as_global()? == self.function.name).then_some(())?;
            let [_, flag] =
                pairs.as_chunks().0.iter().find(|[key, _]| key.as_str() == Some("kernel"))?;
            Some(!flag.as_const()?.is_zero())
        };
        match self.module.named_metadata("nvvm.annotations").iter().find_map(marks_kernel) {
            Some(true) => "ptx_kernel",
            _ => self.function.signature.calling_conv.keyword().unwrap_or_default(),
        }
    }

    /// The name of a callee that starts with `llvm.`, without that. The table may not know it.
    pub fn reserved_callee(self, inst: Inst) -> Option<&'a str> {
        self.function.callee_name(inst)?.as_text()?.strip_prefix("llvm.")
    }

    pub fn intrinsic(self, inst: Inst) -> Option<Intrinsic> {
        Intrinsic::find(self.function.callee_name(inst)?.as_text()?)
    }

    /// The rule that all targets share.
    pub fn promises_uniform_result(self, inst: Inst) -> bool {
        let scope: &dyn Scope = self.module;
        let promises = |attributes: &Attributes| {
            scope.expand(attributes).any(|a| a.arg_of(AttrKind::NoDivergenceSource).is_some())
        };
        let Some(call) = self.function[inst].op.call() else { return false };
        let callee = self.function.callee_name(inst).and_then(|name| scope.signature(name));
        promises(&call.attributes.function)
            || callee.is_some_and(|callee| promises(&callee.attributes.function))
    }
}
