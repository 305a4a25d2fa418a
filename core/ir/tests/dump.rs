//! The reader of pass dumps, without a table.

use mirfuzz_ir::dump::{Event, History, Moment, Snapshot, Splitter};
use mirfuzz_ir::{Function, Unknown};

/// One of everything, with messages between.
const DUMP: &str = include_str!("everything.dump");
const AS_MIR: &str = include_str!("everything.dump.mir");

/// The snapshots and the messages, of a dump that comes `piece` bytes at a time.
fn split(dump: &str, piece: usize) -> (Vec<Snapshot>, String) {
    let (mut snapshots, mut messages) = (Vec::new(), String::new());
    let mut sink = |event: Event<'_>| match event {
        Event::Snapshot(snapshot) => snapshots.push(snapshot),
        Event::Other(line) => messages += &String::from_utf8_lossy(line),
        Event::Ir { .. } => {}
    };
    let mut splitter = Splitter::default();
    for bytes in dump.as_bytes().chunks(piece) {
        splitter.push(bytes, &mut sink);
    }
    splitter.finish(&mut sink);
    (snapshots, messages)
}

fn functions(dump: &str) -> Vec<Result<Function, String>> {
    let mut history = History::new(None);
    let read = |snapshot: &Snapshot| {
        let spills = snapshot.banner.name.as_deref() == Some("greedy");
        history
            .read(snapshot, spills)
            .map_err(|error| error.to_string())
    };
    split(dump, usize::MAX).0.iter().map(read).collect()
}

#[test]
fn a_snapshot_says_in_mir_what_it_says_as_a_dump() {
    let last = functions(DUMP).pop().unwrap().unwrap();
    assert_eq!(last.to_string(), AS_MIR);
    assert_eq!(
        last.unknown,
        Unknown::IMMUTABLE_OBJECTS | Unknown::RESERVED_REGISTERS | Unknown::REGISTER_MASKS
    );
}

#[test]
fn banners_give_title_and_name_in_both_styles() {
    let (snapshots, _) = split(DUMP, usize::MAX);
    let banners: Vec<_> = (snapshots.iter().map(|snapshot| &snapshot.banner))
        .map(|banner| (banner.moment, banner.title.as_str(), banner.name.as_deref()))
        .collect();
    assert_eq!(
        banners,
        [
            (Moment::Before, "Injection (LVI) Hardening on Loads", None),
            (Moment::After, "Greedy Register Allocator", Some("greedy")),
        ]
    );
    assert_eq!(snapshots[0].function, "-[A b:]");
}

#[test]
fn only_the_compilers_messages_are_passed_on_however_the_dump_is_cut_up() {
    let whole = split(DUMP, usize::MAX);
    assert_eq!(
        whole.1,
        "a.c:1:2: warning: unused\n    1 | int x;\n1 warning generated.\n"
    );
    for piece in [1, 2, 7, 100] {
        assert_eq!(split(DUMP, piece), whole);
    }
}

#[test]
fn an_object_that_came_before_the_dump_may_be_a_spill_slot() {
    let late = &DUMP[DUMP.find("# *** IR Dump After Greedy").unwrap()..];
    let function = functions(late).pop().unwrap().unwrap();
    assert!(function.unknown.contains(Unknown::SPILL_SLOTS));
    assert!(function.stack.iter().all(|object| !object.is_spill_slot()));
}

#[test]
fn pasting_changes_nothing() {
    let each_line = |change: fn(&str) -> String| DUMP.lines().map(change).collect::<String>();
    for pasted in [
        DUMP.replace('\n', "\r\n"),
        format!("\u{feff}It fails:\n```text\n{DUMP}```\nWhy?"),
        DUMP.replace('\t', "    "),
        DUMP.replace(' ', "\u{a0}"),
        each_line(|line| format!("\x1b[1;31m{line}\x1b[0m\n")),
        DUMP.replace("***:\n", "***:\nb.c:3:4: remark: spilled\n"),
        DUMP.replace('\n', "  \n\n"),
        each_line(|line| format!("    {line}\n")),
        each_line(|line| format!("> {line}\n")),
        each_line(|line| format!("{}\n", line.trim())),
        DUMP.replace("\n\n0B", "\nb.c:3:4: remark: spilled\n0B"),
        DUMP.replace("48B\t  BUNDLE", "b.c:3:4: remark: spilled\n48B\t  BUNDLE"),
    ] {
        assert_eq!(functions(&pasted), functions(DUMP), "{pasted}");
    }
}

#[test]
fn a_damaged_snapshot_is_refused_with_its_line() {
    let line_of = |text| DUMP[..DUMP.find(text).unwrap()].lines().count() + 1;
    let line = line_of("48B");
    for (from, to, expected) in [
        (
            "48B",
            "Done\n48B",
            format!("{line}:1: other text stands in the function"),
        ),
        (
            "BUNDLE implicit-def",
            "BUNDLE\nimplicit-def",
            format!("{}:1: other text", line + 1),
        ),
        (
            "48B",
            "\t  ...\n48B",
            format!("{line}:1: expected an opcode"),
        ),
        (
            "48B",
            "```\n48B",
            format!("{}:1: the function is cut short", line - 1),
        ),
    ] {
        let error = functions(&DUMP.replace(from, to))
            .pop()
            .unwrap()
            .unwrap_err();
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn a_snapshot_whose_first_lines_are_damaged_is_not_passed_over() {
    let headless = DUMP.replace(
        "# Machine code for function -[A b:]: NoPHIs",
        "Machine code",
    );
    assert!(functions(&headless)[1].is_err());
    let (snapshots, _) = split(
        &DUMP.replace("# *** IR Dump After Greedy", "# IR Dump After"),
        1,
    );
    assert_eq!(snapshots[1].banner.title, "Unknown pass");
}

#[test]
fn a_dump_cut_anywhere_gives_no_function_that_the_whole_does_not() {
    let whole = functions(DUMP);
    for (end, _) in DUMP.char_indices() {
        for (part, whole) in functions(&DUMP[..end]).iter().zip(&whole) {
            assert!(part.is_err() || part == whole);
        }
        functions(&DUMP[end..]);
    }
}

#[test]
fn an_instruction_has_the_source_line_of_its_location() {
    let snapshot = split(DUMP, usize::MAX).0.pop().unwrap();
    assert_eq!(snapshot.source_of("NOP debug-location !1"), Some("a.c:3:4"));
    assert_eq!(
        snapshot.source_of("NOP debug-location !12"),
        Some("b.h:7:1")
    );
    assert_eq!(snapshot.source_of("NOP debug-location !2"), None);
}
