//! The build in production. `LEDGER_EDIT` picks a careless edit of it, for `schema check` to find,
//! and `ALARM_BUILD` a build of another cartridge.

use rollout::{alarm, edited};
use roomlog::App;
use roomlog::serde_json::{Value, json};

edited!(
    mod old, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0
);
edited!(
    mod added_field, version 1,
    { earned: u64, spent: u64, debt: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0
);
edited!(
    mod swapped_fields, version 1,
    { spent: u64, earned: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0
);
edited!(
    mod changed_fold, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 2, tip + 0
);
edited!(
    mod changed_upcaster, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 1
);
edited!(
    mod changed_fold_raised, version 2,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 2, tip + 0
);
edited!(
    mod corrected_fold, version 2,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0
);
edited!(
    mod reverted_fold, version 3,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0
);
edited!(
    mod changed_event, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64, on: Option<String> } },
    spent x 1, tip + 0
);
edited!(
    mod changed_fixture, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0,
    fixture r#"{"room":"sample","type":"Earned","data":{"coins":1}}"#
);
edited!(
    mod personal_fixture, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0,
    fixture concat!(
        r#"{"room":"sample","type":"Earned","data":{"coins":1},"#,
        r#""personal":[{"subject":"ann","value":"12 Elm Row","#,
        r#""commitment":"1111111111111111111111111111111111111111111111111111111111111111","#,
        r#""salt":"22222222222222222222222222222222"}]}"#
    )
);
edited!(
    mod no_fixture, version 1,
    { earned: u64, spent: u64 }, { Spent { coins: u64 } },
    spent x 1, tip + 0,
    fixture ""
);
edited!(
    mod boxed_field, version 1,
    {
        earned: u64,
        #[rkyv(with = roomlog::rkyv::with::AsBox)]
        spent: u64,
    },
    { Spent { coins: u64 } }, spent x 1, tip + 0
);
edited!(
    mod documented, version 1,
    {
        /// Coins in.
        earned: u64,
        spent: u64,
    },
    {
        /// Coins went out.
        Spent {
            /// How many.
            coins: u64,
        }
    },
    spent x 1, tip + 0
);

alarm!(mod plain, { Ring { times: u32 } }, |_| {});
alarm!(mod widened, { Ring { times: u32, tune: Option<String> } }, |_| {});
alarm!(mod narrowed, { Ring { times: u32, tune: String } }, |_| {});
alarm!(mod revised, { Ring { times: u32, tune: String } }, |upcasters| {
    let add_tune = |old: super::Value| super::json!({ "times": old["times"], "tune": "bell" });
    upcasters.revise("Ring", 1, add_tune);
});
alarm!(mod renamed, { Chime { times: u32 } }, |_| {});
alarm!(mod upcast, { Chime { times: u32 } }, |upcasters| {
    upcasters.rename("Ring", 1, ("Chime", 1), |old: super::Value| old);
});

fn alarm(build: &str) -> App {
    match build {
        "plain" => App::new().cartridge::<plain::Alarm>(),
        "widened" => App::new().cartridge::<widened::Alarm>(),
        "narrowed" => App::new().cartridge::<narrowed::Alarm>(),
        "revised" => App::new().cartridge::<revised::Alarm>(),
        "renamed" => App::new().cartridge::<renamed::Alarm>(),
        "upcast" => App::new().cartridge::<upcast::Alarm>(),
        other => panic!("there is no build named {other}"),
    }
}

fn main() -> std::process::ExitCode {
    if let Ok(build) = std::env::var("ALARM_BUILD") {
        return alarm(&build).run();
    }

    macro_rules! pick {
        ($($edit:ident),*) => {
            match std::env::var("LEDGER_EDIT").ok().as_deref() {
                None => App::new()
                    .cartridge::<old::Ledger>()
                    .projection::<rollout::Totals<old::Ledger, 1>>(),
                $(Some(stringify!($edit)) => App::new().cartridge::<$edit::Ledger>(),)*
                Some(other) => panic!("there is no edit named {other}"),
            }
        };
    }
    pick!(
        added_field,
        swapped_fields,
        boxed_field,
        changed_fold,
        changed_upcaster,
        changed_fold_raised,
        corrected_fold,
        reverted_fold,
        changed_event,
        changed_fixture,
        personal_fixture,
        no_fixture,
        documented
    )
    .run()
}
