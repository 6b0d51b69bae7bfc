use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use roomlog_core::Event;
use smol_str::SmolStr;

use super::line::Line;
use super::reader::read_chunks;
use roomlog_core::{Cartridge, Limits, Refusal, RoomState};

/// Folds a small history file of one cartridge in memory, with no database. After each line, `each` gets its room's
/// name, the line's content, and the room's state.
pub async fn fold_history(
    cartridge: &Cartridge,
    input: impl Read + Send + 'static,
    mut each: impl FnMut(&str, &str, &RoomState) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let (mut chunks, mut rooms) = (
        read_chunks(input, Limits::default().line_bytes()),
        HashMap::<SmolStr, _>::new(),
    );
    while let Some(chunk) = chunks.recv().await {
        for numbered in chunk.lines {
            let line = Arc::new(numbered.line);
            let room = rooms
                .entry(line.room.clone())
                .or_insert_with(|| RoomInMemory::new(cartridge));
            let folded = room
                .add(&line)
                .and_then(|content| each(&line.room, &content, &room.state));
            folded.map_err(|refusal| refusal.at(format_args!("line {}", numbered.number)))?;
        }
        chunk.fault.map_or(Ok(()), Err)?;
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
        if line
            .cartridge
            .as_ref()
            .is_some_and(|name| name != self.state.cartridge().name())
        {
            return Err(Refusal::invalid("the line is of another cartridge"));
        }
        let Some(to) = line.checkout else {
            self.branches
                .last_mut()
                .expect("there is a first branch")
                .push(line.clone());
            let event = event(line);
            self.state.fold(&[event])?;
            return Ok(format!("{} {} {}", event.kind, event.version, event.data));
        };
        let lineage = self
            .branches
            .get(to.branch as usize - 1)
            .and_then(|events| events.get(..to.seq as usize));
        let lineage = lineage
            .ok_or_else(|| Refusal::invalid(format_args!("the room has no position {to}")))?
            .to_vec();
        self.state = RoomState::new(self.state.cartridge());
        let events: Vec<_> = lineage.iter().map(|line| event(line)).collect();
        self.state.fold(&events)?;
        self.branches.push(lineage);
        Ok(to.to_string())
    }
}

fn event<'a>(line: &'a Line) -> Event<'a> {
    Event {
        kind: line.kind.as_deref().unwrap_or(""),
        version: line.version.unwrap_or(1),
        data: line.data.as_ref().map_or("", |data| data.get()),
    }
}
