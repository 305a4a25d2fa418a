//! A campaign's `index.html`, which needs no other file and no script.

use minijinja::{Environment, Value, context};

use crate::Folder;
use crate::finding::Finding;

const PLOT_WIDTH: f64 = 640.0;
const PLOT_HEIGHT: f64 = 160.0;

/// The corners of a line that rises by one at each of `times`.
fn staircase(mut times: Vec<f64>, end: f64) -> String {
    times.sort_by(f64::total_cmp);
    let point = |time: f64, count: usize| {
        let rise = count as f64 / times.len().max(1) as f64;
        format!(
            "{:.1},{:.1}",
            time / end.max(1e-3) * PLOT_WIDTH,
            (1.0 - rise) * PLOT_HEIGHT
        )
    };
    let steps = times
        .iter()
        .enumerate()
        .flat_map(|(before, &time)| [point(time, before), point(time, before + 1)]);
    let points: Vec<_> = [point(0.0, 0)]
        .into_iter()
        .chain(steps)
        .chain([point(end, times.len())])
        .collect();
    points.join(" ")
}

pub fn page(folder: &Folder) -> String {
    let (state, findings) = (&folder.state, folder.findings());
    let found_at = |finding: &&Finding| {
        state
            .entries
            .iter()
            .find(|entry| entry.id == finding.record.id)
            .map(|entry| entry.seconds)
    };
    let values = context! {
        settings => Value::from_serialize(&state.settings),
        totals => Value::from_serialize(&state.totals),
        findings => findings.len(),
        causes => Value::from_serialize(folder.causes()),
        unexamined => state.unexamined(),
        untested => Value::from_serialize(state.untested_passes()),
        known => Value::from_serialize(state.known().collect::<Vec<_>>()),
        plot => staircase(findings.iter().filter_map(found_at).collect(), state.totals.seconds),
        width => PLOT_WIDTH,
        height => PLOT_HEIGHT,
    };
    // The name's ending switches HTML escaping on.
    let page =
        Environment::new().render_named_str("index.html", include_str!("index.html"), values);
    page.expect("the embedded template is valid")
}
