//! Folding a history file in memory, with no database.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use roomlog_core::{At, Cartridge, Limits, Refusal, RoomState, RulesVersion};
use smol_str::SmolStr;

use super::line::Line;
use super::reader::read_chunks;

/// Folds a small history file of one cartridge in memory, with no database. After each line, `each`
/// gets its room's name, the line's content, and the room's state.
pub async fn fold_history(
    cartridge: &Cartridge,
    input: impl Read + Send + 'static,
    mut each: impl FnMut(&str, &str, &RoomState) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let mut chunks = read_chunks(input, Limits::default().line_bytes());
    let mut rooms = HashMap::<SmolStr, RoomInMemory>::new();
    while let Some(chunk) = chunks.recv().await {
        for numbered in chunk.lines {
            let at_this_line =
                |refusal: Refusal| refusal.at(format_args!("line {}", numbered.number));
            let line = Arc::new(numbered.line);
            let room = rooms
                .entry(line.room.clone())
                .or_insert_with(|| RoomInMemory::new(cartridge));
            let content = room.add(&line).map_err(at_this_line)?;
            each(&line.room, &content, &room.state).map_err(at_this_line)?;
        }
        if let Some(fault) = chunk.fault {
            return Err(fault);
        }
    }
    Ok(())
}

struct RoomInMemory {
    /// Each branch's whole lineage.
    branches: Vec<Vec<Arc<Line<'static>>>>,
    state: RoomState,
}

impl RoomInMemory {
    fn new(cartridge: &Cartridge) -> Self {
        Self {
            branches: vec![Vec::new()],
            state: RoomState::new(cartridge),
        }
    }

    /// Returns what the line says, without its envelope.
    fn add(&mut self, line: &Arc<Line<'static>>) -> Result<String, Refusal> {
        if let Some(cartridge) = &line.cartridge
            && cartridge != self.state.cartridge().name()
        {
            return Err(Refusal::invalid("the line is of another cartridge"));
        }
        if let Some(to) = line.checkout {
            self.check_out(to)?;
            return Ok(to.to_string());
        }

        let branch = self.branches.last_mut().expect("there is a first branch");
        branch.push(line.clone());
        let event = line.event();
        fold_line(&mut self.state, line)?;
        Ok(format!("{} {} {}", event.kind, event.version, event.data))
    }

    fn check_out(&mut self, to: At) -> Result<(), Refusal> {
        let branch = self.branches.get(to.branch as usize - 1);
        let Some(lineage) = branch.and_then(|lines| lines.get(..to.seq as usize)) else {
            return Err(Refusal::invalid(format_args!(
                "the room has no position {to}"
            )));
        };

        self.state = RoomState::new(self.state.cartridge());
        for line in lineage {
            fold_line(&mut self.state, line)?;
        }
        self.branches.push(lineage.to_vec());
        Ok(())
    }
}

fn fold_line(state: &mut RoomState, line: &Line) -> Result<(), Refusal> {
    match &line.cartridge_version {
        Some(version) => state.fold_stored(&[line.event()], RulesVersion::of(version)),
        None => state.fold(&[line.event()]),
    }
}
