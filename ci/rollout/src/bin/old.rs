//! The build in production. `LEDGER_EDIT` picks a careless edit of it, for `schema check` to find.

use rollout::edited;
use roomlog::App;

edited!(mod old, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0);
edited!(mod added_field, version 1, { earned: u64, spent: u64, debt: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0);
edited!(mod swapped_fields, version 1, { spent: u64, earned: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0);
edited!(mod changed_fold, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 2, tip + 0);
edited!(mod changed_upcaster, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 1);
edited!(mod changed_fold_raised, version 2, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 2, tip + 0);
edited!(
    mod changed_event, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64, on: Option<String> } }, spent x 1, tip + 0
);
edited!(
    mod changed_fixture, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0,
    fixture r#"{"room":"sample","type":"Earned","data":{"coins":1}}"#
);
edited!(
    mod personal_fixture, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0,
    fixture concat!(
        r#"{"room":"sample","type":"Earned","data":{"coins":1},"personal":[{"subject":"ann","value":"12 Elm Row","#,
        r#""commitment":"1111111111111111111111111111111111111111111111111111111111111111","#,
        r#""salt":"22222222222222222222222222222222"}]}"#
    )
);
edited!(mod no_fixture, version 1, { earned: u64, spent: u64 }, { Spent { coins: u64 } }, spent x 1, tip + 0, fixture "");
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

fn main() -> std::process::ExitCode {
    macro_rules! pick {
        ($($edit:ident),*) => {
            match std::env::var("LEDGER_EDIT").ok().as_deref() {
                None => App::new().cartridge::<old::Ledger>().projection::<rollout::Totals<old::Ledger, 1>>(),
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
        changed_event,
        changed_fixture,
        personal_fixture,
        no_fixture,
        documented
    )
    .run()
}
