//! `cargo xtask intrinsics`: writes the table that `lowerlens_ir::intrinsics` reads. That module
//! describes its format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::oracle::{Oracle, Output, capture};

const TABLE: &str = "compiler/ir/src/intrinsics/table.tsv";

/// TableGen's properties, and the letters that stand for them.
const PROPERTIES: &[(&str, &str)] = &[
    ("IntrArgMemOnly", "a"),
    ("IntrInaccessibleMemOnly", "i"),
    ("IntrInaccessibleMemOrArgMemOnly", "ai"),
    ("IntrHasSideEffects", "e"),
    ("IntrConvergent", "c"),
    ("IntrSpeculatable", "s"),
];

const PARAMETER_MARKS: &[(&str, char)] =
    &[("ImmArg", '!'), ("NoCapture", '^'), ("ReadOnly", '<'), ("WriteOnly", '>')];

/// The classes of types that derive from an overloaded one.
const DERIVATIONS: &[(&str, &str)] = &[
    ("LLVMMatchType", "same"),
    ("LLVMExtendedType", "wide"),
    ("LLVMTruncatedType", "narrow"),
    ("LLVMVectorElementType", "element"),
    ("LLVMSubdivide2VectorType", "halves"),
    ("LLVMSubdivide4VectorType", "quarters"),
    ("LLVMVectorOfBitcastsToInt", "bits"),
    ("LLVMVectorOfAnyPointersToElt", "pointers"),
    ("LLVMOneNthElementsVectorType", "part"),
    ("LLVMScalarOrSameVectorWidth", "lanes"),
];

/// The value types whose names in TableGen are not their names in the table.
const SPELLINGS: &[(&str, &str)] = &[
    ("Any", "any"),
    ("iAny", "anyint"),
    ("fAny", "anyfloat"),
    ("vAny", "anyvector"),
    ("pAny", "anyptr"),
    ("isVoid", "..."),
    ("MetadataVT", "Metadata"),
    ("OtherVT", "sl_s"),
    ("x86mmx", "v1i64"),
    ("externref", "p10"),
    ("funcref", "p20"),
    ("aarch64svcount", "taarch64.svcountt"),
];

pub fn run() -> Result<()> {
    let llvm = Oracle::find()?;
    let tool = |name: &str, args: &[&str], input: &str| -> Result<Output> {
        let output = capture(Command::new(llvm.bin_dir.join(name)).args(args), input)?;
        ensure!(output.succeeded(), "{name} failed: {}", output.stderr);
        Ok(output)
    };
    let include = tool("llvm-config", &["--includedir"], "")?.stdout;
    let source = "include \"llvm/IR/Intrinsics.td\"";
    let dump = tool("llvm-tblgen", &["--dump-json", "-I", include.trim()], source)?;
    let records = Records(serde_json::from_str(&dump.stdout)?);

    let by_name: BTreeMap<String, &Value> =
        records.instances("Intrinsic").map(|record| (name_of(record), record)).collect();
    // The types are wrong, but with the verifier off only the name decides.
    let mut probes = String::from("target triple = \"amdgcn-amd-amdhsa\"\n");
    for name in by_name.keys().filter(|n| n.starts_with("amdgcn.") || n.starts_with("r600.")) {
        writeln!(
            probes,
            "declare ptr @llvm.{name}(ptr)
             define amdgpu_ps void @{name}(ptr inreg %uniform, ptr %divergent) {{
               %from_uniform = call ptr @llvm.{name}(ptr %uniform)
               %from_divergent = call ptr @llvm.{name}(ptr %divergent)
               ret void
             }}"
        )?;
    }
    let flags = ["-disable-verify", "-disable-output", "-passes=print<uniformity>"];
    let report = tool("opt", &flags, &probes)?.stderr;
    let natures = natures(&report);

    let mut table = String::new();
    for (name, record) in &by_name {
        let nature = natures.get(name.as_str()).unwrap_or(&"");
        let row = records.row(record).with_context(|| format!("describing llvm.{name}"))?;
        writeln!(table, "{name}\t{row}\t{nature}")?;
        table.truncate(table.trim_end().len());
        table.push('\n');
    }
    std::fs::write(crate::workspace_root().join(TABLE), table)?;
    println!("wrote {} intrinsics to {TABLE}", by_name.len());
    Ok(())
}

fn natures(report: &str) -> BTreeMap<&str, &'static str> {
    let probes = report.split("UniformityInfo for function '").filter_map(|part| {
        let (name, marks) = part.split_once('\'')?;
        let divergent = |value| marks.contains(&format!("DIVERGENT:   %{value}"));
        match (divergent("from_uniform"), divergent("from_divergent")) {
            (true, _) => Some((name, "divergent")),
            (false, false) => Some((name, "uniform")),
            (false, true) => None,
        }
    });
    probes.collect()
}

/// Without `llvm.`.
fn name_of(intrinsic: &Value) -> String {
    match text(&intrinsic["LLVMName"]).strip_prefix("llvm.") {
        Some(name) => name.into(),
        None => text(&intrinsic["!name"]).trim_start_matches("int_").replace('_', "."),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn class_of(record: &Value) -> &str {
    list(&record["!superclasses"]).last().map_or("", text)
}

struct Records(Value);

impl Records {
    fn instances(&self, class: &str) -> impl Iterator<Item = &Value> {
        list(&self.0["!instanceof"][class]).iter().map(|name| &self.0[text(name)])
    }

    fn members<'a>(&'a self, field: &'a Value) -> impl Iterator<Item = &'a Value> {
        list(field).iter().map(|member| &self.0[text(&member["def"])])
    }

    /// The columns for results, parameters and properties.
    fn row(&self, intrinsic: &Value) -> Result<String> {
        let properties: Vec<_> = self.members(&intrinsic["IntrProperties"]).collect();
        let has = |name: &str| properties.iter().any(|property| property["!name"] == name);
        let patterns = |field| -> Result<Vec<String>> {
            self.members(&intrinsic[field]).map(|ty| self.pattern(ty)).collect()
        };
        let mut parameters = patterns("ParamTypes")?;
        for (number, parameter) in (1..).zip(&mut parameters) {
            let marked =
                |class| properties.iter().any(|p| class_of(p) == class && p["ArgNo"] == number);
            parameter
                .extend(PARAMETER_MARKS.iter().filter(|mark| marked(mark.0)).map(|mark| mark.1));
        }
        let mut letters = String::new();
        for (excluded_by, letter) in [("IntrWriteMem", 'r'), ("IntrReadMem", 'w')] {
            letters.extend((!has("IntrNoMem") && !has(excluded_by)).then_some(letter));
        }
        letters.extend(PROPERTIES.iter().filter(|row| has(row.0)).map(|row| row.1));
        let mut results = patterns("RetTypes")?;
        // A result of type `isVoid` is no result, while such a parameter stands for any number.
        results.retain(|result| result != "...");
        Ok(format!("{}\t{}\t{letters}", with_repeats(&results), with_repeats(&parameters)))
    }

    fn pattern(&self, ty: &Value) -> Result<String> {
        let (class, encoding) = (class_of(ty), list(&ty["Sig"]));
        if let Some((_, derivation)) = DERIVATIONS.iter().find(|row| row.0 == class) {
            let extra = match *derivation {
                "part" => format!(":{}", encoding[2]),
                "lanes" => {
                    let mut types = self.instances("LLVMType");
                    let element = types.find(|other| list(&other["Sig"]) == &encoding[2..]);
                    format!(":{}", self.pattern(element.context("unknown element type")?)?)
                }
                _ => String::new(),
            };
            return Ok(format!("{derivation}:{}{extra}", ty["Number"]));
        }
        let name = text(&ty["VT"]["def"]);
        Ok(match class {
            "LLVMQualPointerType" => format!("p{}", encoding.get(1).unwrap_or(&0.into())),
            "LLVMType" | "LLVMAnyType" | "LLVMAnyPointerType" => {
                SPELLINGS.iter().find(|row| row.0 == name).map_or(name, |row| row.1).into()
            }
            _ => bail!("the class {class} is new; add it to DERIVATIONS and to the table's reader"),
        })
    }
}

fn with_repeats(patterns: &[String]) -> String {
    let runs = patterns.chunk_by(|a, b| a == b).map(|run| match run.len() {
        1 => run[0].clone(),
        count => format!("{}*{count}", run[0]),
    });
    runs.collect::<Vec<_>>().join(" ")
}
