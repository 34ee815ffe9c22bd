//! The reader, verifier and printer of LLVM IR.
#![no_main]

use lowerlens_ir::ll::{Module, print_module};
use lowerlens_syntax::{Language, Severity};

libfuzzer_sys::fuzz_target!(|text: &str| {
    lowerlens_fuzz::read(text, Language::Ir);
    let module = Module::read(text);
    if module.diagnostics.iter().all(|it| it.severity != Severity::Error) {
        print_module(&module);
    }
});
