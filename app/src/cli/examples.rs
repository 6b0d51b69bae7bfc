//! An example for each command's `--help`.

/// A group of commands shows the first of its own, and the program the first of all.
const EXAMPLES: &[&str] = &[
    "serve --db game.db --listen 127.0.0.1:7420",
    "demo --rooms 2 --events 1000",
    "token --actor ann --role player --room friday --ttl 8h",
    "room diagnose friday",
    "import friday.jsonl",
    "export --room friday",
    "state friday --at 1@40",
    "projections status",
    "projections run --until-idle",
    "projections query activity --room friday",
    "projections rebuild activity",
    "projections activate activity",
    "projections retry activity --room friday",
    "projections retire activity --version 1",
    "snapshots plan --active-within 7d --rate 50000",
    "snapshots schedule --release v2 --rate 50000 --not-before 2027-01-05T02:00:00Z",
    "snapshots work --until-idle",
    "snapshots status --release v2",
    "snapshots pause --release v2",
    "snapshots resume --release v2",
    "snapshots throttle --release v2 --rate 10000",
    "snapshots cancel --release v2",
    "snapshots gate --all --min-ready 99",
    "snapshots verify --cartridge tabletop",
    "snapshots retire --cartridge tabletop --version 1 --dry-run",
    "schema check --base main.lock.json",
    "schema lock",
    "schema export",
    "schema fixture --room friday",
    "audit events --room friday --type Died --all-branches",
    "audit branches friday",
    "audit explain friday 1@16",
    "audit diff friday 1@10 2@14",
    "audit keygen --out anchor.key",
    "audit anchor --out february.anchor --previous january.anchor --sign anchor.key",
    "audit verify --anchor january.anchor --archives archives",
    "archive create friday --out friday.archive",
    "archive restore friday.archive",
    "privacy export --subject ann",
    "privacy erase --subject ann --dry-run",
    "distribute --db postgres://roomlog@localhost/game",
    "completions bash",
];

/// `path` is the words that lead to the command, each with a space after it.
pub(super) fn add(command: clap::Command, program: &str, path: &str) -> clap::Command {
    let example = EXAMPLES
        .iter()
        .find(|example| format!("{example} ").starts_with(path));
    let example = example.map(|example| format!("Example:\n  {program} {example}"));
    let parts: Vec<_> = example
        .into_iter()
        .chain(command.get_after_help().map(ToString::to_string))
        .collect();
    command
        .after_help(parts.join("\n\n"))
        .mut_subcommands(|subcommand| {
            let path = format!("{path}{} ", subcommand.get_name());
            add(subcommand, program, &path)
        })
}
