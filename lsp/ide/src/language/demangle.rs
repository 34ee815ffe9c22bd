//! Linker names as their source language writes them.

use std::fmt::{self, Write};

/// Substitutions let a short name stand for an enormous one.
const LONGEST: usize = 2000;

/// Nothing for a name that is neither Rust's nor the Itanium C++ ABI's.
pub(super) fn demangle(name: &str) -> Option<String> {
    let mut text = Bounded(String::new());
    match rustc_demangle::try_demangle(name) {
        Ok(rust) if name.starts_with('_') => write!(text, "{rust:#}").ok()?,
        _ if name.starts_with("_Z") || name.starts_with("__Z") => {
            let symbol = cpp_demangle::Symbol::new(name).ok()?;
            symbol.structured_demangle(&mut text, &Default::default()).ok()?;
        }
        _ => return None,
    }
    Some(text.0)
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn knows_cpp_and_rust() {
        assert_eq!(demangle("_ZN2ns3addEif").as_deref(), Some("ns::add(int, float)"));
        assert_eq!(demangle("_ZN4core3mem4swap17h0123456789abcdefE").unwrap(), "core::mem::swap");
        assert_eq!(demangle("f"), None);
        assert_eq!(demangle("_Z"), None);
    }
}
