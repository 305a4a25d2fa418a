use crate::support::Sandbox;

#[test]
fn other_commands_read_what_gen_prints() {
    let sandbox = Sandbox::new();
    let text = sandbox
        .mirfuzz("gen --target thumb2 --stage post-ra --count 3")
        .exits(0)
        .stdout;
    assert!(text.starts_with("# RUN: llc -mtriple=thumbv7"), "{text}");
    assert_eq!(text.matches("\nname: ").count(), 3);
    sandbox.write("cases.mir", text);
    sandbox.mirfuzz("verify --strict cases.mir").exits(0);
}

#[test]
fn stats_follow_the_weights() {
    let share = |weight: u8| {
        let args = format!("gen --stats --count 50 --weight kill-flags={weight}");
        let table = Sandbox::new().mirfuzz(&args).exits(0).stdout;
        table
            .lines()
            .find_map(|line| Some(line.strip_prefix("kill-flags")?.trim().to_owned()))
            .unwrap()
    };
    assert_eq!([share(0), share(255)], ["0.0%", "100.0%"]);
}

#[test]
fn an_unknown_feature_is_bad_usage() {
    let ran = Sandbox::new().mirfuzz("gen --weight nonsense=1").exits(2);
    assert!(ran.stderr.contains("self-copy"), "{}", ran.stderr);
}
