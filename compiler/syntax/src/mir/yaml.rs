//! The subset of YAML that wraps a machine function, with byte offsets.
//!
//! It covers block and flow collections, plain and quoted scalars and `|` blocks. Anchors, tags
//! and complex keys are read as plain text.

use std::borrow::Cow;

use text_size::TextRange;

use super::token::{line_end, run, span};

const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Mapping,
    Sequence,
    /// Unquoted text, which is empty where a key has no value.
    Plain,
    Quoted,
    /// The lines after a `|`.
    Block,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct NodeData {
    kind: NodeKind,
    key: Option<TextRange>,
    range: TextRange,
    /// The index after the node's last descendant.
    end: u32,
}

/// One document, as nodes in preorder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Yaml {
    nodes: Vec<NodeData>,
    pub comments: Vec<TextRange>,
    pub errors: Vec<(TextRange, &'static str)>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    nodes: &'a [NodeData],
    text: &'a str,
    index: usize,
}

impl Yaml {
    pub(super) fn new(text: &str) -> Self {
        let yaml = Self { nodes: Vec::new(), comments: Vec::new(), errors: Vec::new() };
        let at = text.len() - text.trim_start_matches('\u{feff}').len();
        let mut reader = Reader { bytes: text.as_bytes(), at, line: at, depth: 0, yaml };
        reader.document();
        reader.yaml
    }

    pub fn root<'a>(&'a self, text: &'a str) -> Node<'a> {
        Node { nodes: &self.nodes, text, index: 0 }
    }

    /// Every node, in the order of the text.
    pub fn nodes<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Node<'a>> {
        (0..self.nodes.len()).map(move |index| Node { nodes: &self.nodes, text, index })
    }
}

impl<'a> Node<'a> {
    pub fn kind(self) -> NodeKind {
        self.nodes[self.index].kind
    }

    /// The value as written, with its quotes or brackets.
    pub fn range(self) -> TextRange {
        self.nodes[self.index].range
    }

    pub fn key_range(self) -> Option<TextRange> {
        self.nodes[self.index].key
    }

    /// The node's key in its mapping, or nothing in a sequence.
    pub fn key(self) -> &'a str {
        let key = self.key_range().map_or("", |key| &self.text[key]);
        if key.starts_with(['\'', '"']) { key.trim_matches(['\'', '"']) } else { key }
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> {
        let end = self.nodes[self.index].end as usize;
        let within = move |index: usize| (index < end).then_some(Node { index, ..self });
        std::iter::successors(within(self.index + 1), move |child| {
            within(self.nodes[child.index].end as usize)
        })
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.children().find(|child| child.key() == key)
    }

    /// A scalar's text inside its quotes.
    pub fn content(self) -> Option<TextRange> {
        let range = self.range();
        match self.kind() {
            NodeKind::Mapping | NodeKind::Sequence => None,
            NodeKind::Plain | NodeKind::Block => Some(range),
            NodeKind::Quoted => {
                Some(span(usize::from(range.start()) + 1, usize::from(range.end()) - 1))
            }
        }
    }

    /// A scalar's value, with its escaped quotes undone.
    pub fn value(self) -> Option<Cow<'a, str>> {
        let content = &self.text[self.content()?];
        Some(match self.text[self.range()].as_bytes().first() {
            Some(b'\'') if content.contains('\'') => content.replace("''", "'").into(),
            Some(b'"') if content.contains('\\') => unescape(content).into(),
            _ => content.into(),
        })
    }
}

fn unescape(content: &str) -> String {
    let mut value = String::new();
    let mut rest = content.chars();
    while let Some(next) = rest.next() {
        value.extend(match next {
            '\\' => match rest.next() {
                Some('x') => {
                    let digits: String = rest.by_ref().take(2).collect();
                    u8::from_str_radix(&digits, 16).ok().map(char::from)
                }
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                other => other,
            },
            _ => Some(next),
        });
    }
    value
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Where the line that holds `at` starts.
    line: usize,
    depth: usize,
    yaml: Yaml,
}

impl Reader<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn column(&self) -> usize {
        self.at - self.line
    }

    fn is_blank(&self, at: usize) -> bool {
        self.bytes.get(at).is_none_or(u8::is_ascii_whitespace)
    }

    fn at_marker(&self, marker: &[u8]) -> bool {
        self.column() == 0 && self.bytes[self.at..].starts_with(marker)
    }

    fn at_end(&self) -> bool {
        self.peek().is_none() || self.at_marker(b"...")
    }

    fn at_dash(&self) -> bool {
        self.peek() == Some(b'-') && self.is_blank(self.at + 1)
    }

    /// Moves to the next content, past blanks, comments and line ends.
    fn skip(&mut self) {
        while let Some(byte) = self.peek() {
            match byte {
                b'\n' => self.line = self.at + 1,
                b' ' | b'\t' | b'\r' => {}
                b'#' => {
                    let end = line_end(self.bytes, self.at);
                    self.yaml.comments.push(span(self.at, end));
                    self.at = end;
                    continue;
                }
                _ => return,
            }
            self.at += 1;
        }
    }

    /// Reports the rest of the line, and moves past it.
    fn reject_line(&mut self, message: &'static str) {
        let end = line_end(self.bytes, self.at);
        self.yaml.errors.push((span(self.at, end), message));
        self.at = end;
        self.skip();
    }

    fn push(&mut self, kind: NodeKind, key: Option<TextRange>, range: TextRange) -> usize {
        let index = self.yaml.nodes.len();
        self.yaml.nodes.push(NodeData { kind, key, range, end: index as u32 + 1 });
        index
    }

    /// Adds a collection around the nodes that `entries` reads.
    fn collect(&mut self, kind: NodeKind, key: Option<TextRange>, entries: impl FnOnce(&mut Self)) {
        let index = self.push(kind, key, span(self.at, self.at));
        if self.depth == MAX_DEPTH {
            self.reject_line("this YAML nests more than 64 levels deep; flatten it");
            return;
        }
        self.depth += 1;
        entries(self);
        self.depth -= 1;
        let nodes = &mut self.yaml.nodes;
        nodes[index].end = nodes.len() as u32;
        let mut child = index + 1;
        while let Some(node) = nodes.get(child) {
            let (range, next) = (node.range, node.end as usize);
            nodes[index].range = nodes[index].range.cover(range);
            child = next;
        }
    }

    fn document(&mut self) {
        self.skip();
        if self.at_marker(b"---") {
            self.at += 3;
            self.skip();
        }
        if self.peek() == Some(b'{') {
            self.flow(None);
            self.skip();
        } else {
            let column = if self.at_end() { 0 } else { self.column() };
            self.collect(NodeKind::Mapping, None, |reader| {
                reader.entries(column);
                while !reader.at_end() {
                    reader.reject_line("this line is indented less than the keys above it");
                    reader.entries(column);
                }
            });
        }
        // LLVM reads nothing that follows the end marker without a `---`.
        while self.peek().is_some() {
            self.at = line_end(self.bytes, self.at);
            self.skip();
        }
    }

    /// The end of the quoted scalar at `from`. It may span lines, but not reach a top-level one.
    fn quoted_end(&self, from: usize) -> Option<usize> {
        let quote = self.bytes[from];
        let mut at = from + 1;
        loop {
            at += match (*self.bytes.get(at)?, self.bytes.get(at + 1)) {
                (b'\'', Some(b'\'')) if quote == b'\'' => 2,
                (b'\\', _) if quote == b'"' => 2,
                (byte, _) if byte == quote => return Some(at + 1),
                (b'\n', _) if !self.is_blank(at + 1) => return None,
                _ => 1,
            };
        }
    }

    /// The end of the plain scalar at the cursor, without trailing blanks.
    fn plain_end(&self, in_flow: bool) -> usize {
        let mut end = self.at;
        for (at, &byte) in (self.at..).zip(&self.bytes[self.at..]) {
            let ends_flow = |byte: u8| in_flow && matches!(byte, b',' | b'[' | b']' | b'{' | b'}');
            match byte {
                b'a'..=b'z' | b'-' | b'0'..=b'9' => end = at + 1,
                b'\n' | b'\r' => break,
                b' ' | b'\t' => continue,
                b'#' if at > end => break,
                b':' if self.is_blank(at + 1) || ends_flow(self.bytes[at + 1]) => break,
                _ if ends_flow(byte) => break,
                _ => end = at + 1,
            }
        }
        end
    }

    /// The key at the cursor, and the offset after its colon.
    fn key(&self, in_flow: bool) -> Option<(TextRange, usize)> {
        let end = match self.peek()? {
            b'\'' | b'"' => self.quoted_end(self.at)?,
            b'[' | b'{' => return None,
            _ => self.plain_end(in_flow),
        };
        let colon = run(self.bytes, end, |byte| matches!(byte, b' ' | b'\t'));
        (self.bytes.get(colon) == Some(&b':')).then(|| (span(self.at, end), colon + 1))
    }

    /// The entries of a block mapping whose keys stand at `column`.
    fn entries(&mut self, column: usize) {
        while !self.at_end() && self.column() >= column {
            match self.key(false) {
                Some((key, after)) if self.column() == column => {
                    self.at = after;
                    self.value(Some(key), column);
                }
                Some(_) => self.reject_line("this key is not aligned with the keys above it"),
                None => self.reject_line("expected `key: value`"),
            }
        }
    }

    /// The value after a key or dash at `parent`. Leaves the cursor on the next content.
    fn value(&mut self, key: Option<TextRange>, parent: usize) {
        let (start, line) = (self.at, self.line);
        self.skip();
        let column = self.column();
        let inline = self.line == line;
        let nested = column > parent || (column == parent && key.is_some() && self.at_dash());
        let may_be_block = !inline || key.is_none();
        if self.at_end() || !(inline || nested) {
            self.push(NodeKind::Plain, key, span(start, start));
        } else if may_be_block && self.at_dash() {
            self.collect(NodeKind::Sequence, key, |reader| {
                while reader.at_dash() && reader.column() == column {
                    reader.at += 1;
                    reader.value(None, column);
                }
            });
        } else if may_be_block && self.key(false).is_some() {
            self.collect(NodeKind::Mapping, key, |reader| reader.entries(column));
        } else {
            match self.peek() {
                Some(b'|' | b'>') => self.block(key, parent),
                Some(b'[' | b'{') => self.flow(key),
                _ => self.scalar(key, false),
            }
            self.skip();
        }
    }

    fn scalar(&mut self, key: Option<TextRange>, in_flow: bool) {
        let start = self.at;
        let (kind, end) = match self.peek() {
            Some(b'\'' | b'"') => match self.quoted_end(start) {
                Some(end) => (NodeKind::Quoted, end),
                None => {
                    let end = line_end(self.bytes, start);
                    self.yaml.errors.push((span(start, end), "this quote is never closed"));
                    (NodeKind::Plain, end)
                }
            },
            _ => (NodeKind::Plain, self.plain_end(in_flow)),
        };
        self.push(kind, key, span(start, end));
        self.at = end;
    }

    /// A `|` block: the following lines that are indented at least as far as the first of them.
    fn block(&mut self, key: Option<TextRange>, parent: usize) {
        let bytes = self.bytes;
        let next_line =
            |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |n| at + n + 1);
        let start = next_line(self.at);
        let (mut line, mut end, mut first) = (start, start, None);
        while line < bytes.len() {
            let content = run(bytes, line, |byte| matches!(byte, b' ' | b'\t'));
            let next = next_line(content);
            if !matches!(bytes.get(content), None | Some(b'\n' | b'\r')) {
                let column = content - line;
                let outdented = column < *first.get_or_insert(column);
                if column <= parent || (outdented && bytes[content] == b'#') {
                    break;
                }
                if outdented && !bytes[line..content].contains(&b'\t') {
                    let message = "this line is indented less than the first line of its block";
                    self.yaml.errors.push((span(content, line_end(bytes, content)), message));
                }
                end = next;
            }
            line = next;
        }
        self.push(NodeKind::Block, key, span(start, end));
        (self.at, self.line) = (line, line);
    }

    fn flow(&mut self, key: Option<TextRange>) {
        let (open, index) = (self.at, self.yaml.nodes.len());
        let (kind, close) = match self.peek() {
            Some(b'[') => (NodeKind::Sequence, b']'),
            _ => (NodeKind::Mapping, b'}'),
        };
        self.collect(kind, key, |reader| {
            reader.at += 1;
            if reader.flow_entries(close) {
                reader.at += 1;
                reader.yaml.nodes[index].range = span(open, reader.at);
            } else {
                reader.yaml.errors.push((span(open, open + 1), "this bracket is never closed"));
            }
        });
    }

    /// Returns whether it stopped at `close`.
    fn flow_entries(&mut self, close: u8) -> bool {
        let mut separated = true;
        loop {
            self.skip();
            let start = self.at;
            let leaves = self.at_dash() || (self.column() == 0 && self.key(true).is_some());
            match self.peek() {
                Some(byte) if byte == close => return true,
                _ if self.at_end() || leaves => return false,
                Some(b',') => {
                    self.at += 1;
                    separated = true;
                    continue;
                }
                Some(b']' | b'}' | b':') => {
                    self.reject_line("expected a value or the bracket that closes this list");
                    continue;
                }
                _ => {}
            }
            let key = self.key(true).map(|(key, after)| {
                self.at = after;
                self.skip();
                key
            });
            match self.peek() {
                Some(b'[' | b'{') => self.flow(key),
                _ => self.scalar(key, true),
            }
            if !std::mem::take(&mut separated) {
                self.yaml.errors.push((span(start, self.at), "expected `,` before this entry"));
            }
        }
    }
}
