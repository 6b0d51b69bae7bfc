//! `route`: players race from a start to a goal across an archipelago, from one shared instant.

mod command;
mod event;
mod fold;
mod graph;
mod history;
mod leaderboard;
mod results;
mod round;
mod rules;
mod selector;
mod state;

pub use command::Command;
pub use event::Event;
pub use graph::{Category, GRAPH, targets};
pub use history::{InLobby, Played, RouteHistory, RouteRacers, look_up_next_round, next_round};
pub use leaderboard::{
    DailyBest, Day, Leader, Leaderboard, Overall, RouteDaily, RouteLeaders,
    look_up_daily_leaderboard, look_up_leaderboard,
};
pub use results::{Finish, RouteResults};
pub use round::{Difficulty, Round, rounds};
pub use selector::{Filter, daily, select};
pub use state::{Mode, Race};
