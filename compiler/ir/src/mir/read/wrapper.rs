//! The YAML around the body.

use lowerlens_syntax::mir::{Node, NodeKind, TokenKind, Tree, tokens};
use lowerlens_syntax::{Code, Diagnostic, Name, Severity, Space, Symbol, TextRange};

use super::names::plain_name;
use super::{IrLocal, Reader, Role, Target};
use crate::mir::{Properties, Section, SlotData, SlotKind};

const UNKNOWN_KEY: Code = Code("unknown-key");

#[derive(Clone, Copy)]
enum Shape {
    Bool,
    Number,
    Text,
    List,
    Map,
}

/// The keys of LLVM 19 to 22, beside those of [`Properties`].
const KEYS: [(&str, Shape); 29] = [
    ("name", Shape::Text),
    ("body", Shape::Text),
    ("alignment", Shape::Number),
    ("exposesReturnsTwice", Shape::Bool),
    ("hasWinCFI", Shape::Bool),
    ("hasFakeUses", Shape::Bool),
    ("callsEHReturn", Shape::Bool),
    ("callsUnwindInit", Shape::Bool),
    ("hasEHCatchret", Shape::Bool),
    ("hasEHContTarget", Shape::Bool),
    ("hasEHScopes", Shape::Bool),
    ("hasEHFunclets", Shape::Bool),
    ("isOutlined", Shape::Bool),
    ("debugInstrRef", Shape::Bool),
    ("tracksDebugUserValues", Shape::Bool),
    ("registers", Shape::List),
    ("liveins", Shape::List),
    ("calleeSavedRegisters", Shape::List),
    ("fixedStack", Shape::List),
    ("stack", Shape::List),
    ("entry_values", Shape::List),
    ("callSites", Shape::List),
    ("debugValueSubstitutions", Shape::List),
    ("constants", Shape::List),
    ("machineMetadataNodes", Shape::List),
    ("calledGlobals", Shape::List),
    ("frameInfo", Shape::Map),
    ("machineFunctionInfo", Shape::Map),
    ("jumpTable", Shape::Map),
];

fn boolean(node: Node<'_>) -> Option<bool> {
    match node.value()?.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "y" => Some(true),
        "false" | "no" | "off" | "n" => Some(false),
        _ => None,
    }
}

/// Where to report a node: its value, or its key if it has no value.
fn place(node: Node<'_>) -> TextRange {
    node.key_range().filter(|_| node.range().is_empty()).unwrap_or(node.range())
}

impl Reader<'_> {
    pub(super) fn wrapper(&mut self, tree: &Tree) {
        for &(range, message) in &tree.yaml.errors {
            self.error(Code::SYNTAX, range, message);
        }
        let root = tree.yaml.root(self.text);
        self.function_name(tree, root);
        let mut seen = rustc_hash::FxHashMap::default();
        for node in root.children() {
            let Some(key) = node.key_range() else { continue };
            if let Some(first) = seen.insert(node.key(), key) {
                let error = Diagnostic::error(
                    Code::DUPLICATE,
                    key,
                    "this key is given twice; a new function starts with `---`",
                );
                let first = lowerlens_syntax::Place::Here(first);
                self.diagnostics.push(error.with_related(first, "the first one"));
            } else {
                self.section(node, key);
            }
        }
        self.machine_metadata.sort_unstable();
        // The wrapper names blocks, which a body that was not read may have.
        let has_unread_body = tree.body.is_none() && root.get("body").is_some();
        for node in tree.yaml.nodes(self.text).filter(|_| !has_unread_body) {
            self.scalar_mentions(node);
        }
    }

    fn function_name(&mut self, tree: &Tree, root: Node<'_>) {
        let Some((name, range)) = &tree.name else {
            if let Some(key) = root.children().find_map(Node::key_range) {
                self.error(Code::SYNTAX, key, "this machine function has no `name:`");
            }
            return;
        };
        let symbol = Symbol::new(Space::Global, self.ir_name.clone());
        if self.ir.exists() && !self.ir.defines(&symbol) {
            let message = format!(
                "the IR at the top of this file has no function `@{name}`; define it there"
            );
            self.error(Code::UNDEFINED_SYMBOL, *range, message);
        }
        self.occur(*range, 0, Role::Declaration, Target::Module(symbol));
    }

    fn section(&mut self, node: Node<'_>, key: TextRange) {
        if let Some(&(_, property)) = Properties::KEYS.iter().find(|(key, _)| *key == node.key()) {
            self.check_shape(node, Shape::Bool);
            match boolean(node) {
                Some(true) => self.function.properties |= property,
                _ => self.function.denied |= property,
            }
            return;
        }
        match KEYS.iter().find(|(key, _)| *key == node.key()) {
            Some(&(_, shape)) => self.check_shape(node, shape),
            None => self.unknown_key(node.key(), key),
        }
        match node.key() {
            "name" | "body" => return,
            "registers" => return node.children().for_each(|entry| self.declare_register(entry)),
            "frameInfo" => {
                let points =
                    node.children().filter(|it| matches!(it.key(), "savePoint" | "restorePoint"));
                points.filter(|point| point.kind() == NodeKind::Quoted).for_each(|point| {
                    let message = "since LLVM 22 this is a list: `[]` or `[ { point: '%bb.1' } ]`";
                    self.error(Code::SYNTAX, point.range(), message);
                });
            }
            "stack" => self.declare_slots(SlotKind::Stack, Some(node)),
            "fixedStack" => self.declare_slots(SlotKind::FixedStack, Some(node)),
            "constants" => self.declare_slots(SlotKind::Const, Some(node)),
            "jumpTable" => self.declare_slots(SlotKind::JumpTable, node.get("entries")),
            "machineMetadataNodes" => node.children().for_each(|it| self.declare_metadata(it)),
            _ => {}
        }
        let text = self.text[key.cover(node.range())].trim_end().replace('\r', "");
        self.function.sections.push(Section { key: node.key().into(), text });
    }

    fn check_shape(&mut self, node: Node<'_>, shape: Shape) {
        let is_null = node.value().is_some_and(|it| matches!(&*it, "" | "~" | "null" | "<none>"));
        let (fits, what) = match shape {
            Shape::Bool => (boolean(node).is_some(), "`true` or `false`"),
            Shape::Number => (node.value().is_some_and(|it| it.parse::<u64>().is_ok()), "a number"),
            Shape::Text => (node.content().is_some(), "text; a body starts with `body: |`"),
            Shape::List => (node.kind() == NodeKind::Sequence, "a list"),
            Shape::Map => (node.kind() == NodeKind::Mapping, "a mapping"),
        };
        if !fits && !is_null {
            let range =
                node.key_range().filter(|_| node.content().is_none()).unwrap_or(place(node));
            self.error(Code::SYNTAX, range, format!("`{}:` takes {what}", node.key()));
        }
    }

    /// A key close to a known one is a slip. Any other may be a newer LLVM's.
    fn unknown_key(&mut self, key: &str, range: TextRange) {
        let known = KEYS.iter().map(|(key, _)| *key).chain(Properties::KEYS.map(|(key, _)| key));
        let near = |known: &&str| key.len() < 40 && strsim::osa_distance(key, known) <= 2;
        let (severity, message) = match known.into_iter().find(near) {
            Some(known) => {
                (Severity::Error, format!("unknown key `{key}`; did you mean `{known}`?"))
            }
            None => (Severity::Warning, format!("LLVM 22 does not know the key `{key}`")),
        };
        self.diagnostics.push(Diagnostic::new(severity, UNKNOWN_KEY, range, message));
    }

    fn required(&mut self, entry: Node<'_>, key: &str) -> Option<TextRange> {
        let content = entry.get(key).and_then(Node::content);
        if content.is_none() {
            self.error(Code::SYNTAX, entry.range(), format!("this entry needs `{key}:`"));
        }
        content
    }

    fn id(&mut self, entry: Node<'_>) -> Option<(u32, TextRange)> {
        let range = self.required(entry, "id")?;
        let id = self.text[range].parse().ok();
        if id.is_none() {
            self.error(Code::SYNTAX, range, "`id:` takes a number");
        }
        Some((id?, range))
    }

    fn declare_register(&mut self, entry: Node<'_>) {
        let Some((id, range)) = self.id(entry) else { return };
        let vreg = self.vreg(Name::Number(id), range);
        self.occur(range, 0, Role::Declaration, Target::Register(vreg));
        let mut fields = String::new();
        for field in entry.children().filter(|field| !matches!(field.key(), "id" | "class")) {
            if field.content().map_or(field.children().next().is_none(), TextRange::is_empty) {
                continue;
            }
            let items: Vec<_> = field.children().map(|item| &self.text[item.range()]).collect();
            fields += &match field.value() {
                Some(value) => format!(", {}: '{value}'", field.key()),
                None => format!(", {}: [ {} ]", field.key(), items.join(", ")),
            };
        }
        let fields = self.function.words.intern(&fields);
        let register = &mut self.function.registers[vreg];
        if register.declaration.replace(fields).is_some() {
            let first = register.range;
            return self.duplicate(&format!("`%{id}`"), range, first);
        }
        match self.required(entry, "class") {
            Some(class) => self.constrain(vreg, class),
            None => self.function.registers[vreg].doubtful = true,
        }
    }

    fn declare_slots(&mut self, kind: SlotKind, list: Option<Node<'_>>) {
        for entry in list.into_iter().flat_map(Node::children) {
            let Some((id, range)) = self.id(entry) else { continue };
            if let Some(&first) = self.slots.get(&(kind, id)) {
                self.duplicate(&format!("`%{kind}.{id}`"), range, self.function.slots[first].range);
                continue;
            }
            let name = entry.get("name").and_then(|name| Some((name.value()?, name.content()?)));
            let name = name.filter(|(name, _)| !name.is_empty()).map(|(name, range)| {
                self.local(IrLocal::Value, plain_name(&name), range, 0);
                self.function.words.intern(&name)
            });
            let slot = self.function.slots.push(SlotData { kind, id, name, range: entry.range() });
            self.slots.insert((kind, id), slot);
            self.occur(range, 0, Role::Definition, Target::Slot(slot));
        }
    }

    fn declare_metadata(&mut self, entry: Node<'_>) {
        let first = entry.content().and_then(|content| tokens(self.text, content).next());
        if let Some(token) = first.filter(|token| token.kind == TokenKind::Metadata)
            && let Ok(number) = self.text[token.range][1..].parse()
        {
            self.machine_metadata.push(number);
            self.occur(token.range, 1, Role::Definition, Target::MachineMetadata(number));
        }
    }

    /// Resolves the names in a scalar such as `'%bb.1'` or `'!12'`.
    fn scalar_mentions(&mut self, node: Node<'_>) {
        let Some(content) = node.content().filter(|content| !content.is_empty()) else { return };
        match (node.key(), node.kind()) {
            ("name" | "body", _) | (_, NodeKind::Block) => {}
            ("callee", _) => {
                let name = plain_name(&self.text[content]);
                self.module_symbol(Space::Global, name, content, 0);
            }
            // A constant is written in IR, where `%x` is a type.
            ("value", _) => tokens(self.text, content)
                .filter(|token| token.kind == TokenKind::Global)
                .for_each(|token| self.mention(token)),
            _ if !self.text[content].contains(['%', '$', '!', '@']) => {}
            _ => tokens(self.text, content).for_each(|token| self.mention(token)),
        }
    }
}
