//! `planted-damage DUMP COUNT`: how often an audit blames planted damage on the right pass.
//! Prints how many were blamed, suspected, blamed on a later pass, missed, and proved harmless.

#[path = "../tests/audit/planting.rs"]
mod planting;

fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [dump, count] = &args[..] else {
        anyhow::bail!("usage: planted-damage DUMP COUNT");
    };
    let outcomes = planting::plant(&std::fs::read(dump)?, count.parse()?, 1);
    let lists = [
        &outcomes.suspected,
        &outcomes.misplaced,
        &outcomes.missed,
        &outcomes.proved,
    ];
    lists
        .into_iter()
        .flatten()
        .for_each(|miss| eprintln!("{miss}"));
    let [suspected, misplaced, missed, proved] = lists.map(Vec::len);
    println!(
        "{} {suspected} {misplaced} {missed} {proved}",
        outcomes.blamed
    );
    Ok(())
}
