use std::sync::{Arc, Mutex};

use lowerlens_ir::preview::{Lines, NamedStage};
use lowerlens_syntax::{Language, TextRange, offset};
use salsa::plumbing::AsId;
use salsa::{Cancelled, Database as _, DatabaseKeyIndex, EventKind};

use crate::inputs::Database;
use crate::{Document, Encoding, Item, Position, Processor, Snapshot, Superseded};

const MODULE: &str = "\
%T = type { i32 }
define i32 @edited(i32 %a) {
  %sum = add i32 %a, 1
  ret i32 %sum
}
define i32 @caller() {
  %slot = alloca %T
  %result = call i32 @edited(i32 2), !note !0
  ret i32 %result
}
!0 = !{}
";

/// A document that records which queries run.
struct Watched {
    document: Document,
    ran: Arc<Mutex<Vec<DatabaseKeyIndex>>>,
}

impl Watched {
    fn new(text: &str, language: Language) -> Self {
        let ran = Arc::<Mutex<Vec<_>>>::default();
        let log = ran.clone();
        let record = move |event: salsa::Event| {
            if let EventKind::WillExecute { database_key } = event.kind {
                log.lock().unwrap().push(database_key);
            }
        };
        let document =
            Document::with_database(Database::new(Some(Box::new(record))), text, language);
        let mut watched = Self { document: document.unwrap(), ran };
        watched.ask_everything();
        watched
    }

    /// The queries that had to run, each with the line on which its item starts.
    fn ask_everything(&mut self) -> Vec<String> {
        let snapshot = self.document.snapshot();
        let items: Vec<_> = snapshot.modules().flat_map(|module| module.items()).collect();
        for item in &items {
            item.diagnostics();
            item.outline();
            item.reading();
            item.machine_reading();
            _ = item.preview(NamedStage::Sroa, Processor::default(), Lines::All);
        }
        let describe = |key: DatabaseKeyIndex| {
            let query = items[0].db().ingredient_debug_name(key.ingredient_index());
            match items.iter().find(|item| item.slot().input.as_id() == key.key_index()) {
                Some(item) => format!("{query} {}", item.line()),
                None => query.into(),
            }
        };
        let mut ran: Vec<_> = self.ran.lock().unwrap().drain(..).map(describe).collect();
        ran.sort();
        ran
    }

    fn replace(&mut self, old: &str, new: &str) -> Vec<String> {
        let start = whole(&self.document.snapshot()).find(old).unwrap();
        self.document.edit(TextRange::at(offset(start), offset(old.len())), new).unwrap();
        self.ask_everything()
    }
}

fn whole(snapshot: &Snapshot) -> String {
    snapshot.text().slice(TextRange::up_to(snapshot.text().end()))
}

#[test]
fn a_body_edit_reruns_only_that_functions_queries() {
    let mut watched = Watched::new(MODULE, Language::Ir);
    let ran = watched.replace("%a, 1\n", "%a, 1\n  %more = mul i32 %a, %a\n");
    assert_eq!(
        ran,
        ["diagnostics 1", "exports 1", "kept_tree 1", "outline 1", "preview", "reading 1"]
    );
}

#[test]
fn an_edit_to_one_machine_function_leaves_the_others_alone() {
    let function = |name| {
        format!("---\nname: {name}\nbody: |\n  bb.0:\n    %0:_(s32) = G_CONSTANT i32 1\n...\n")
    };
    let mut watched = Watched::new(&(function("f") + &function("g")), Language::Mir);
    let ran = watched.replace("i32 1", "i32 2");
    assert_eq!(
        ran,
        [
            "diagnostics 0",
            "exports 0",
            "kept_machine_tree 0",
            "machine_reading 0",
            "outline 0",
            "preview"
        ]
    );
}

#[test]
fn a_signature_edit_reaches_the_callers() {
    let mut watched = Watched::new(MODULE, Language::Ir);
    watched.replace("@edited(i32 %a)", "@renamed(i32 %a)");
    let snapshot = watched.document.snapshot();
    let errors = snapshot.flat_map_items(|item| item.diagnostics().to_vec());
    assert!(matches!(&errors[..], [error] if error.message.contains("@edited")), "{errors:?}");
}

#[test]
fn columns_count_in_each_encoding_and_clamp() {
    let document = Document::new("; é𝄞x\r\nb", Language::Ir).unwrap();
    let text = document.text();
    for (encoding, column) in [(Encoding::Utf8, 8), (Encoding::Utf16, 5), (Encoding::Utf32, 4)] {
        assert_eq!(text.position(offset(8), encoding), Position { line: 0, column });
        assert_eq!(text.offset(Position { line: 0, column }, encoding), offset(8));
        assert_eq!(text.offset(Position { line: 0, column: 99 }, encoding), offset(9));
        assert_eq!(text.offset(Position { line: 7, column: 0 }, encoding), offset(12));
    }
    assert_eq!(text.offset(Position { line: 0, column: 4 }, Encoding::Utf16), offset(4));
}

/// Every item with its module, place and diagnostics.
fn contents(snapshot: &Snapshot) -> Vec<String> {
    snapshot.flat_map_items(|item| {
        let role = item.module.role();
        [format!(
            "{role:?} {:?} {:?} {:?} {:?}",
            item.kind(),
            item.range(),
            item.text(),
            item.diagnostics()
        )]
    })
}

#[test]
fn any_edits_leave_what_a_fresh_document_has() {
    const PIECES: [&str; 24] = [
        ";--- b\n",
        "# *** IR Dump After y ***:\n",
        "\n",
        "\r",
        "\r\n",
        " ",
        "é",
        "\"",
        "{",
        "}",
        "/*",
        "*/",
        "define void @f() {\n",
        "define",
        "ret void\n",
        "!256 = !{!1}\n",
        "@g = global i8 0\n",
        "---\n",
        "--- |\n",
        "...\n",
        "name: f\n",
        ";--- a.mir\n",
        "; RUN: split-file\n",
        "; *** IR Dump After x ***\n",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..60 {
        let language = [Language::Ir, Language::Mir][round % 2];
        let mut text = MODULE.to_owned();
        let mut document = Document::new(&text, language).unwrap();
        for _ in 0..25 {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let longest = [0, 3, 40, 400][random.usize(..4)];
            let end = text.floor_char_boundary(start + random.usize(..=longest));
            let new: String =
                (0..random.usize(..4)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
            text.replace_range(start..end, &new);
            let (range, new) = match random.bool() {
                true => (TextRange::new(offset(start), offset(end)), new.as_str()),
                false => document.text().difference(&text),
            };
            document.edit(range, new).unwrap();
            let fresh = Document::new(&text, language).unwrap();
            assert_eq!(whole(&document.snapshot()), text);
            assert_eq!(contents(&document.snapshot()), contents(&fresh.snapshot()), "{text:?}");
        }
    }
}

#[test]
fn a_read_that_waited_for_a_cancelled_one_is_superseded_too() {
    let mut document = Document::new(MODULE, Language::Ir).unwrap();
    let snapshot = document.snapshot();
    let reader = std::thread::spawn(move || {
        while snapshot.unless_edited(|| snapshot.item_at(offset(0)).map(Item::outline)).is_ok() {
            std::thread::yield_now();
        }
        // How salsa wakes a thread that was blocked on another's query.
        snapshot.unless_edited(|| std::panic::resume_unwind(Box::new(Cancelled::PropagatedPanic)))
    });
    document.edit(TextRange::empty(offset(0)), " ").unwrap();
    assert_eq!(reader.join().unwrap(), Err::<(), _>(Superseded));
}
