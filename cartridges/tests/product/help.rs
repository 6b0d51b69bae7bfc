use test_support::Binary;

fn check_examples(roomlog: &Binary, path: &str) -> usize {
    let help = roomlog.run(&format!("{path} --help")).stdout;
    let example = help
        .split_once("Example:\n  roomlog ")
        .unwrap_or_else(|| panic!("{path} has no example"))
        .1;
    let example = example.lines().next().unwrap();
    assert!(example.starts_with(path.trim()), "{path}: {example}");
    // With an unknown flag at its end, that is the first thing wrong with it.
    let complaint = roomlog.run(&format!("{example} --and-then-this")).stderr;
    assert!(
        complaint.contains("'--and-then-this'"),
        "{example}: {complaint}"
    );

    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = names.filter(|name| !["", "help"].contains(name));
    1 + commands
        .map(|name| check_examples(roomlog, &format!("{path} {name}")))
        .sum::<usize>()
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let roomlog = Binary::new(env!("CARGO_BIN_EXE_roomlog"), "unused.db");
    assert!(check_examples(&roomlog, "") > 40);
    for shell in ["bash", "zsh", "fish"] {
        let script = roomlog.run(&format!("completions {shell}")).stdout;
        assert!(
            script.contains("roomlog") && script.contains("until-idle"),
            "{shell}"
        );
    }
}
