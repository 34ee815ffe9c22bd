//! A line of help for instructions, attributes, keywords, intrinsics and machine opcodes.
//!
//! Each line of a table has three columns: the words that it explains, where LLVM's documentation
//! says more, and the help. A word that ends in `*` is a prefix, and a link that starts with `#` is
//! into the language reference.

use crate::markup::Block;

const DOCUMENTATION: &str = "https://llvm.org/docs/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Instruction,
    Keyword,
    Attribute,
    /// Without `llvm.` and mangled types.
    Intrinsic,
    Machine,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Help {
    link: &'static str,
    pub text: &'static str,
}

/// The generic opcodes whose namesakes in the IR are spelled otherwise.
const NAMESAKES: [(&str, &str); 8] = [
    ("addrspace_cast", "addrspacecast"),
    ("extract_vector_elt", "extractelement"),
    ("insert_vector_elt", "insertelement"),
    ("shuffle_vector", "shufflevector"),
    ("saddsat", "sadd.sat"),
    ("uaddsat", "uadd.sat"),
    ("ssubsat", "ssub.sat"),
    ("usubsat", "usub.sat"),
];

impl Topic {
    /// Each word with its help.
    pub fn entries(self) -> impl Iterator<Item = (&'static str, Help)> {
        let table = match self {
            Self::Instruction => include_str!("instructions.tsv"),
            Self::Keyword => include_str!("keywords.tsv"),
            Self::Attribute => include_str!("attributes.tsv"),
            Self::Intrinsic => include_str!("intrinsics.tsv"),
            Self::Machine => include_str!("opcodes.tsv"),
        };
        let row = |line: &'static str| {
            let (words, rest) = line.split_once('\t')?;
            let (link, text) = rest.split_once('\t')?;
            Some(words.split(' ').map(move |word| (word, Help { link, text })))
        };
        table.lines().filter_map(row).flatten()
    }

    pub fn help(self, word: &str) -> Option<Help> {
        let is_it =
            |known: &str| known.strip_suffix('*').map_or(known == word, |it| word.starts_with(it));
        let own = self.entries().find(|(known, _)| is_it(known)).map(|(_, help)| help);
        own.or_else(|| namesake(word).filter(|_| self == Self::Machine))
    }
}

/// Most generic opcodes do what the instruction or intrinsic of their name does.
fn namesake(opcode: &str) -> Option<Help> {
    let name = opcode.strip_prefix("G_")?.to_ascii_lowercase();
    let name = NAMESAKES.iter().find(|(own, _)| *own == name).map_or(&*name, |(_, name)| name);
    let intrinsic = name.replace("vecreduce_", "vector.reduce.").replace('_', ".");
    let stems = ["", "f", "intrinsic."].map(|prefix| intrinsic.strip_prefix(prefix));
    let intrinsic = || stems.into_iter().find_map(|stem| Topic::Intrinsic.help(stem?));
    Topic::Instruction.help(name).or_else(intrinsic)
}

impl Help {
    pub fn blocks(self) -> [Block; 2] {
        let link = match self.link.split(['#', '.']).next() {
            Some("") | None => ("LangRef", format!("{DOCUMENTATION}LangRef.html{}", self.link)),
            Some(page) => (page, format!("{DOCUMENTATION}{}", self.link)),
        };
        [Block::Prose(self.text.into()), Block::Link(link.0.into(), link.1)]
    }
}

#[cfg(test)]
mod tests {
    use lowerlens_ir::intrinsics::Intrinsic;
    use lowerlens_ir::ll::AttrKind;
    use lowerlens_syntax::ll::is_opcode;
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_attribute_has_help() {
        let lacking = AttrKind::iter().filter(|it| Topic::Attribute.help(it.into()).is_none());
        assert_eq!(lacking.collect::<Vec<_>>(), []);
    }

    #[test]
    fn the_tables_name_what_exists() {
        for (opcode, _) in Topic::Instruction.entries() {
            assert!(is_opcode(opcode), "{opcode}");
        }
        for (name, _) in Topic::Intrinsic.entries() {
            let prefix = format!("llvm.{}", name.trim_end_matches('*'));
            assert!(Intrinsic::starting_with(&prefix).next().is_some(), "{name}");
        }
    }

    #[test]
    fn generic_opcodes_borrow_their_namesakes_help() {
        let text = |topic: Topic, word| topic.help(word).unwrap().text;
        assert_eq!(text(Topic::Machine, "G_SHL"), text(Topic::Instruction, "shl"));
        assert_eq!(text(Topic::Machine, "G_FSQRT"), text(Topic::Intrinsic, "sqrt"));
        assert_eq!(text(Topic::Machine, "G_INTRINSIC_TRUNC"), text(Topic::Intrinsic, "trunc"));
        assert!(Topic::Machine.help("V_ADD_U32_e32").is_none());
    }
}
