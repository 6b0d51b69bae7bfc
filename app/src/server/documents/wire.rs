//! The messages of y-websocket, in lib0's encoding.

use axum::body::Bytes;
use yrs::encoding::read::{Cursor, Read};
use yrs::encoding::write::Write;

use super::closing::Closing;
use super::limits::{AWARENESS_BYTES, CLIENTS_A_ROOM};

const SYNC: u8 = 0;
const AWARENESS: u8 = 1;
const QUERY_AWARENESS: u8 = 3;
/// roomlog's own addition. A host sends it only in answer, so stock clients never get one.
const CONFIRM: u8 = 102;

const SYNC_STEP_1: u8 = 0;
const SYNC_STEP_2: u8 = 1;
const SYNC_UPDATE: u8 = 2;

/// What a client sends.
pub(crate) enum Message {
    /// The client's state vector, by which it asks for what it lacks.
    Request(Bytes),
    /// What the host asked for.
    Answer(Bytes),
    Update(Bytes),
    Awareness(Vec<ClientState>),
    QueryAwareness,
    /// The host sends this number back once it has stored all that the client has.
    Confirm(u32),
}

/// One client's cursor, name and the like.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct ClientState {
    pub client: u64,
    pub clock: u32,
    /// JSON; none once it has left.
    pub state: Option<String>,
}

pub(crate) fn decode(message: &Bytes) -> Result<Message, Closing> {
    let mut cursor = Cursor::new(message);
    match cursor.read_u8()? {
        SYNC => {
            let step = cursor.read_u8()?;
            let content = message.slice_ref(cursor.read_buf()?);
            match step {
                SYNC_STEP_1 => Ok(Message::Request(content)),
                SYNC_STEP_2 => Ok(Message::Answer(content)),
                SYNC_UPDATE => Ok(Message::Update(content)),
                _ => Err(Closing::malformed("there is no such step of a sync")),
            }
        }
        AWARENESS => decode_awareness(cursor.read_buf()?).map(Message::Awareness),
        QUERY_AWARENESS => Ok(Message::QueryAwareness),
        CONFIRM => Ok(Message::Confirm(cursor.read_var()?)),
        _ => Err(Closing::malformed("there is no such type of message")),
    }
}

fn decode_awareness(bytes: &[u8]) -> Result<Vec<ClientState>, Closing> {
    let mut cursor = Cursor::new(bytes);
    let count: usize = cursor.read_var()?;
    if count > CLIENTS_A_ROOM {
        let cause = format!("a message may have {CLIENTS_A_ROOM} awareness states");
        return Err(Closing::too_large(cause));
    }

    let mut states = Vec::new();
    for _ in 0..count {
        let client = super::scan::read_client(&mut cursor)?;
        let clock = cursor.read_var()?;
        let json = cursor.read_string()?;
        if json.len() > AWARENESS_BYTES {
            let cause = format!("an awareness state may have {AWARENESS_BYTES} bytes");
            return Err(Closing::too_large(cause));
        }
        // Other clients would throw at one that is not JSON.
        let value = super::scan::parse_json(json)?;
        states.push(ClientState {
            client,
            clock,
            state: (!value.is_null()).then(|| json.into()),
        });
    }
    Ok(states)
}

fn sync(step: u8, content: &[u8]) -> Bytes {
    let mut message = vec![SYNC, step];
    message.write_buf(content);
    message.into()
}

pub(super) fn request(state_vector: &[u8]) -> Bytes {
    sync(SYNC_STEP_1, state_vector)
}

pub(super) fn answer(update: &[u8]) -> Bytes {
    sync(SYNC_STEP_2, update)
}

pub(super) fn update(update: &[u8]) -> Bytes {
    sync(SYNC_UPDATE, update)
}

pub(crate) fn awareness(states: &[&ClientState]) -> Bytes {
    let mut content = Vec::new();
    content.write_var(states.len());
    for one in states {
        content.write_var(one.client);
        content.write_var(one.clock);
        content.write_string(one.state.as_deref().unwrap_or("null"));
    }

    let mut message = vec![AWARENESS];
    message.write_buf(content);
    message.into()
}

pub(super) fn confirm(number: u32) -> Bytes {
    let mut message = vec![CONFIRM];
    message.write_var(number);
    message.into()
}
