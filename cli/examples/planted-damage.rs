//! `planted-damage DUMP COUNT`: how often an audit blames planted damage on the right pass.

#[path = "../tests/audit/planting.rs"]
mod planting;

fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [dump, count] = &args[..] else {
        anyhow::bail!("usage: planted-damage DUMP COUNT");
    };
    let outcomes = planting::plant(&std::fs::read(dump)?, count.parse()?, 1);
    outcomes
        .misplaced
        .iter()
        .chain(&outcomes.missed)
        .for_each(|miss| eprintln!("{miss}"));
    println!(
        "{} blamed, {} suspected, {} blamed on a later pass, {} missed",
        outcomes.blamed,
        outcomes.suspected,
        outcomes.misplaced.len(),
        outcomes.missed.len()
    );
    Ok(())
}
