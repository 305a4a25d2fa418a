//! The cases in seeds/llvm are well-formed and distinct, and docs/findings.md lists them.
//!
//! `MIRFUZZ_BLESS=1 cargo test catalogue` rewrites the table of that page.

use std::collections::BTreeMap;
use std::path::Path;

use mirfuzz_campaign::finding;
use mirfuzz_ir::Module;
use mirfuzz_subject::{Header, Machine, Recorded, RunLine, Signature, files};
use mirfuzz_verify as verify;
use mirfuzz_verify::contract::unusual::Census;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const TABLE_HEAD: &str = "| Kind | Pass | Target | Detail | Instructions | Fails on | Needs |
|---|---|---|---|--:|---|---|
";

struct Case {
    /// From the project's root.
    path: String,
    target: String,
    signature: Signature,
    fails_on: Vec<u32>,
    module: Module,
    unusual: Vec<String>,
}

fn cases() -> Vec<Case> {
    let read = |path: std::path::PathBuf| {
        let text = files::read_text(&path).unwrap();
        let (header, machine) = (
            Header::read(&text).unwrap().unwrap(),
            Machine::default().for_file(&text),
        );
        let Recorded::Llc { release } = header.subject else {
            panic!("{} is no finding in LLVM", path.display());
        };
        let mut fails_on = [header.fails_on, vec![release]].concat();
        fails_on.sort_unstable();
        let module = mirfuzz_ir::parse(&text, machine.target()).unwrap();
        let passes = RunLine::all(&text).remove(0).passes;
        Case {
            unusual: Census::of(&module, passes.names().first().map(String::as_str)).names(),
            path: path.strip_prefix(ROOT).unwrap().display().to_string(),
            target: mirfuzz_subject::target_name(&machine),
            signature: header.signature.unwrap(),
            fails_on,
            module,
        }
    };
    let paths = files::below(&Path::new(ROOT).join("seeds/llvm")).unwrap();
    paths.into_iter().map(read).collect()
}

fn row(case: &Case) -> String {
    let Signature { kind, pass, detail } = &case.signature;
    let releases: Vec<_> = case.fails_on.iter().map(u32::to_string).collect();
    let needs = &case.unusual;
    format!(
        "| [{}](../{}) | `{pass}` | {} | {detail} | {} | {} | {} |\n",
        kind.name(),
        case.path,
        case.target,
        mirfuzz_reducer::instruction_count(&case.module),
        releases.join(", "),
        needs.join(", ")
    )
}

#[test]
fn every_case_is_well_formed_and_has_a_shape_of_its_own() {
    let mut shapes = BTreeMap::new();
    for case in cases() {
        for function in &case.module.functions {
            let broken = verify::broken_rules(function, &verify::Options::STRICT);
            assert!(broken.is_empty(), "{}: {broken:?}", case.path);
        }
        let earlier = shapes.insert(finding::shape(&case.module), case.path.clone());
        assert_eq!(earlier, None, "has the shape of {}", case.path);
    }
}

#[test]
fn the_page_lists_every_case() {
    let mut cases = cases();
    cases.sort_by(|a, b| (&a.signature, &a.target).cmp(&(&b.signature, &b.target)));
    let path = Path::new(ROOT).join("docs/findings.md");
    let page = files::read_text(&path).unwrap();
    let (text, table) = page.split_once(TABLE_HEAD).unwrap();
    let rows: String = cases.iter().map(row).collect();
    if std::env::var_os("MIRFUZZ_BLESS").is_some() {
        files::write(&path, format!("{text}{TABLE_HEAD}{rows}")).unwrap();
    } else {
        assert_eq!(table, rows);
    }
}
