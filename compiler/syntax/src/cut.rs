//! Cuts a document into items, one line at a time.
//!
//! Whether a line starts an item depends on that line and on a few bits of state, never on
//! brackets or quotes further up. So a half-typed function ends where the next entity starts, and
//! after an edit the cutting can resume at an earlier item and stop once it is back in step.

use std::hash::BuildHasher;
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxBuildHasher;

use crate::lines;

/// How many one-line entities share an item, on average.
const GLOBALS_PER_ITEM: u64 = 64;
const METADATA_PER_ITEM: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Ir,
    Mir,
}

impl Language {
    /// The language that a file name stands for, if any.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "ll" | "llir" => Some(Self::Ir),
            "mir" => Some(Self::Mir),
            _ => None,
        }
    }

    /// For text without a telling name: only MIR has YAML's document marker at the start of a line.
    pub fn of_text(text: &str) -> Self {
        let first = lines(text).map(str::trim).find(|line| {
            !line.is_empty() && !line.trim_start_matches('\u{feff}').starts_with([';', '#'])
        });
        match first {
            Some(line) if line.starts_with("---") || line.starts_with("name:") => Self::Mir,
            _ => Self::Ir,
        }
    }
}

/// What an item starts with. An IR item may hold entities of other kinds on the same line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    /// A `define`, and the comments after it.
    Function,
    /// A group of types, variables, declarations and the like, or the comments before the first.
    Globals,
    /// A group of metadata nodes.
    Metadata,
    /// One YAML document of a `.mir` file.
    MachineFunction,
    /// The comments and markers of a `.mir` file that are outside every document.
    Wrapper,
    /// The line that starts a part of a `split-file` test, with the part's language.
    PartHeader(Option<Language>),
    /// The line that starts a dump in a `-print-after-all` log.
    DumpHeader,
    Foreign(Foreign),
}

impl ItemKind {
    /// Whether the item is LLVM IR, on its own or embedded in a `.mir` file.
    pub fn is_ir(self) -> bool {
        matches!(self, Self::Function | Self::Globals | Self::Metadata)
    }
}

/// Text that is neither LLVM IR nor Machine IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Foreign {
    Flex,
    RustMir,
    /// A machine function as `-print-after-all` prints it, which nothing reads back.
    MachineDump,
    /// A part of a `split-file` test in another language.
    Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Ir,
    /// The IR in the block scalar that opens a `.mir` file.
    EmbeddedIr,
    /// In a `.mir` file, before or between documents.
    Yaml,
    MachineFunction,
    Foreign(Foreign),
}

/// The state between two lines. Equal states cut equal text alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cutter {
    language: Language,
    mode: Mode,
    /// The item that the next line would continue.
    current: Option<ItemKind>,
    in_block_comment: bool,
    has_content: bool,
    uses_split_file: bool,
    /// In a part whose name has no extension, before the line that tells its language.
    is_doubtful: bool,
}

impl Cutter {
    pub fn new(language: Language) -> Self {
        Self {
            language,
            mode: Mode::of(language),
            current: None,
            in_block_comment: false,
            has_content: false,
            uses_split_file: false,
            is_doubtful: false,
        }
    }

    /// Takes the next line, and gives the kind of the item that it starts, if it starts one.
    pub fn line(&mut self, line: &str) -> Option<ItemKind> {
        let line = line.trim_start_matches('\u{feff}');
        if let Some(header) = self.header(line) {
            self.current = None;
            self.in_block_comment = false;
            return Some(header);
        }
        if self.mode == Mode::EmbeddedIr && !line.starts_with([' ', '\t', '\r', '\n']) {
            self.mode = Mode::Yaml;
            self.current = None;
            self.in_block_comment = false;
        }
        if !self.has_content && line.contains("split-file") && line.contains("RUN:") {
            self.uses_split_file = true;
        }
        let content = line.trim_ascii();
        if self.is_doubtful && !content.is_empty() && !content.starts_with([';', '#']) {
            self.is_doubtful = false;
            if entity_start(content).is_none() && Language::of_text(content) != Language::Mir {
                (self.mode, self.current) = (Mode::Foreign(Foreign::Part), None);
            }
        }
        // What looked like a log's header was a comment above an ordinary `.mir` file.
        if (self.language, self.mode) == (Language::Mir, Mode::Foreign(Foreign::MachineDump))
            && is_marker(line, "---")
        {
            self.mode = Mode::Yaml;
        }
        let (started, otherwise) = match self.mode {
            Mode::Ir | Mode::EmbeddedIr => (self.ir_line(line), ItemKind::Globals),
            Mode::Yaml | Mode::MachineFunction => (self.yaml_line(line), ItemKind::Wrapper),
            Mode::Foreign(foreign) => (None, ItemKind::Foreign(foreign)),
        };
        let started = started.or_else(|| self.current.is_none().then_some(otherwise));
        if started.is_some() {
            // The line that opens the embedded IR is an item by itself.
            let opens_ir = self.mode == Mode::EmbeddedIr && started == Some(ItemKind::Wrapper);
            self.current = started.filter(|_| !opens_ir);
        }
        started
    }

    fn header(&mut self, line: &str) -> Option<ItemKind> {
        if self.uses_split_file
            && let Some(name) = part_name(line)
        {
            let path = Path::new(name);
            let language =
                Language::of_path(path).or(path.extension().is_none().then_some(self.language));
            self.is_doubtful = path.extension().is_none();
            self.mode = language.map_or(Mode::Foreign(Foreign::Part), Mode::of);
            return Some(ItemKind::PartHeader(language));
        }
        let may_be_log = matches!(self.mode, Mode::Ir | Mode::Foreign(Foreign::MachineDump))
            || self.mode == Mode::Yaml && !self.has_content;
        if may_be_log && !self.in_block_comment && dump_title(line).is_some() {
            let is_machine = line.starts_with('#');
            self.mode = if is_machine { Mode::Foreign(Foreign::MachineDump) } else { Mode::Ir };
            return Some(ItemKind::DumpHeader);
        }
        None
    }

    fn ir_line(&mut self, line: &str) -> Option<ItemKind> {
        let starts_in_comment = self.in_block_comment;
        self.in_block_comment = ends_in_block_comment(line, starts_in_comment);
        if starts_in_comment {
            return None;
        }
        if !self.has_content && ["%{", "%%", "%option", "%top"].iter().any(|m| is_marker(line, m)) {
            return self.give_up(Foreign::Flex);
        }
        if line.starts_with("# Machine code for function") {
            return self.give_up(Foreign::MachineDump);
        }
        let (kind, name) = entity_start(line.trim_ascii_start())?;
        self.has_content = true;
        // Groups end where a name says so, so that an edit moves no boundary but its own.
        let ends_group = |size: u64| match name.parse::<u64>() {
            Ok(number) => number.is_multiple_of(size),
            Err(_) => (FxBuildHasher.hash_one(name) >> 8).is_multiple_of(size),
        };
        let starts = match kind {
            _ if self.current != Some(kind) => true,
            ItemKind::Globals => ends_group(GLOBALS_PER_ITEM),
            ItemKind::Metadata => ends_group(METADATA_PER_ITEM),
            _ => true,
        };
        starts.then_some(kind)
    }

    fn yaml_line(&mut self, line: &str) -> Option<ItemKind> {
        if is_marker(line, "...") {
            self.mode = Mode::Yaml;
            return None;
        }
        if is_marker(line, "---") {
            if line[3..].trim_start().starts_with('|') {
                self.has_content = true;
                self.mode = Mode::EmbeddedIr;
                return Some(ItemKind::Wrapper);
            }
        } else {
            let content = line.trim_ascii();
            if self.mode == Mode::MachineFunction
                || content.is_empty()
                || content.starts_with(['#', '%'])
            {
                return None;
            }
            let is_rust = ["//", "fn ", "const ", "static "].iter().any(|s| line.starts_with(s));
            if is_rust && !self.has_content && !self.uses_split_file {
                return self.give_up(Foreign::RustMir);
            }
        }
        self.has_content = true;
        self.mode = Mode::MachineFunction;
        Some(ItemKind::MachineFunction)
    }

    fn give_up(&mut self, foreign: Foreign) -> Option<ItemKind> {
        self.mode = Mode::Foreign(foreign);
        Some(ItemKind::Foreign(foreign))
    }
}

impl Mode {
    fn of(language: Language) -> Self {
        match language {
            Language::Ir => Self::Ir,
            Language::Mir => Self::Yaml,
        }
    }
}

/// An item's place in the text that was cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub kind: ItemKind,
    pub bytes: Range<usize>,
}

/// Cuts a whole document. The pieces cover it; an empty document has none.
pub fn cut(text: &str, language: Language) -> Vec<Piece> {
    let mut cutter = Cutter::new(language);
    let mut pieces: Vec<Piece> = Vec::new();
    let mut at = 0;
    for line in lines(text) {
        if let Some(kind) = cutter.line(line) {
            pieces.push(Piece { kind, bytes: at..at });
        }
        at += line.len();
        if let Some(piece) = pieces.last_mut() {
            piece.bytes.end = at;
        }
    }
    pieces
}

/// The name in a `split-file` header such as `;--- a.ll`.
pub fn part_name(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("//").or_else(|| line.get(1..))?;
    Some(rest.strip_prefix("--- ")?.trim())
}

/// The words between the stars in `; *** IR Dump After SROAPass on f ***`.
pub(crate) fn dump_title(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("; ").or_else(|| line.strip_prefix("# ")).unwrap_or(line);
    let (title, _) = rest.strip_prefix("*** IR ")?.split_once("***")?;
    Some(title.strip_prefix("Dump ").unwrap_or(title).trim())
}

fn is_marker(line: &str, marker: &str) -> bool {
    line.strip_prefix(marker)
        .is_some_and(|rest| rest.chars().next().is_none_or(|c| c.is_whitespace() || c == '{'))
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_' | b'\\')
}

/// What follows `word`, if `text` starts with it as a keyword and not as a label.
fn after_keyword<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(word)?;
    let goes_on = rest.bytes().next().is_some_and(|byte| is_name_byte(byte) || byte == b':');
    (!goes_on).then(|| rest.trim_ascii_start())
}

/// Whether only a top-level entity can start with `line`; if so, its item's kind and its name.
fn entity_start(line: &str) -> Option<(ItemKind, &str)> {
    let globals = |name| Some((ItemKind::Globals, name));
    match *line.as_bytes().first()? {
        sigil @ (b'@' | b'%' | b'!' | b'$' | b'^') => {
            let rest = &line[1..];
            let length = match rest.strip_prefix('"') {
                Some(quoted) => quoted.find('"')? + 2,
                None => rest.bytes().take_while(|&byte| is_name_byte(byte)).count(),
            };
            let (name, rest) = rest.split_at(length);
            let rest = rest.trim_ascii_start().strip_prefix('=')?.trim_ascii_start();
            match sigil {
                b'!' => Some((ItemKind::Metadata, name)),
                b'%' => after_keyword(rest, "type").and(globals(name)),
                _ => globals(name),
            }
        }
        b'd' if after_keyword(line, "define").is_some() => Some((ItemKind::Function, "")),
        b'd' => {
            let name = after_keyword(line, "declare")?.split('@').nth(1).unwrap_or_default();
            globals(name.split('(').next()?)
        }
        b'a' => globals(after_keyword(line, "attributes")?.strip_prefix('#')?.split(' ').next()?),
        b't' => {
            after_keyword(line, "target").filter(|rest| !rest.starts_with('(')).and(globals("t"))
        }
        b's' => after_keyword(line, "source_filename").and(globals("s")),
        b'm' => after_keyword(line, "module").and(globals("m")),
        _ => None,
    }
}

/// Whether a `/* */` comment is open at the end of `line`.
fn ends_in_block_comment(line: &str, mut open: bool) -> bool {
    let mut rest = line.as_bytes();
    if memchr::memchr(b'*', rest).is_none() {
        return open;
    }
    loop {
        rest = match (open, rest) {
            (_, []) | (false, [b';', ..]) => return open,
            (true, [b'*', b'/', rest @ ..]) | (false, [b'/', b'*', rest @ ..]) => {
                open = !open;
                rest
            }
            (false, [b'"', rest @ ..]) => {
                memchr::memchr(b'"', rest).map_or(&[], |i| &rest[i + 1..])
            }
            (_, [_, rest @ ..]) => rest,
        };
    }
}
