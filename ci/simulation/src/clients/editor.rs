//! People who write in one shared document, on whichever host they reach.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout_at};
use tokio_tungstenite::tungstenite::Message as Frame;
use yrs::sync::{Message, SyncMessage};
use yrs::updates::decoder::Decode;
use yrs::updates::encoder::Encode;
use yrs::{Doc, GetString, ReadTxn, Text, Transact, Update};

use crate::cluster::Cluster;
use crate::process::{Process, Socket};
use crate::world::{CRYPT, World};

/// The type of roomlog's own message, which comes back once all that the client has is stored.
const CONFIRM: u8 = 102;

const PATIENCE: Duration = Duration::from_millis(1500);

pub struct Editor {
    world: Arc<World>,
    name: String,
    doc: Doc,
    written: u32,
    connection: Option<(Process, Socket)>,
}

impl Editor {
    pub fn new(world: &Arc<World>, name: &str) -> Self {
        Self {
            world: world.clone(),
            name: name.into(),
            doc: Doc::new(),
            written: 0,
            connection: None,
        }
    }

    /// Until the faults end. It writes while it is offline too.
    pub async fn edit(&mut self, cluster: &Cluster) {
        while !self.world.is_calm() {
            if self.world.one_in(8) {
                self.connection = None;
            } else if self.connection.is_none() {
                self.connect(cluster.any().await).await;
            }
            self.write_a_word().await;
            if self.world.one_in(2) {
                self.confirm().await;
            }
            self.listen(Duration::from_millis(self.world.pick(100..900)))
                .await;
        }
        self.connection = None;
    }

    pub fn words(&self) -> Vec<String> {
        let body = self.doc.get_or_insert_text("body");
        let text = body.get_string(&self.doc.transact());
        text.split_whitespace().map(String::from).collect()
    }

    /// Once the faults are over: connects, and gives and gets all that either side lacks.
    pub async fn sync_with(&mut self, process: &Process) -> Result<()> {
        self.connect(process.clone()).await;
        ensure!(
            self.confirm().await,
            "the document does not open, though the faults are over"
        );
        Ok(())
    }

    async fn connect(&mut self, process: Process) {
        let path = format!("/v1/rooms/{CRYPT}/documents/notes");
        let socket = process.connect(&path, &self.name).await;
        self.connection = socket.map(|socket| (process, socket));

        let known = self.doc.transact().state_vector();
        self.send(Message::Sync(SyncMessage::SyncStep1(known)).encode_v1())
            .await;
    }

    async fn write_a_word(&mut self) {
        self.written += 1;
        let word = format!("{}/{} ", self.name, self.written);
        self.world.note("words written", format_args!("{word}"));

        let body = self.doc.get_or_insert_text("body");
        let update = {
            let mut transaction = self.doc.transact_mut();
            body.push(&mut transaction, &word);
            transaction.encode_update_v1()
        };
        self.send(Message::Sync(SyncMessage::Update(update)).encode_v1())
            .await;
    }

    /// Returns whether the host said that it has stored all that this editor has.
    async fn confirm(&mut self) -> bool {
        let confirmation = vec![CONFIRM, self.written as u8];
        self.send(confirmation.clone()).await;

        let deadline = Instant::now() + PATIENCE;
        while let Ok(Some(message)) = timeout_at(deadline, self.receive()).await {
            if message == confirmation {
                self.world
                    .note("confirmations of a document", format_args!("{}", self.name));
                self.world.history().stored_words.extend(self.words());
                return true;
            }
        }
        self.connection = None;
        false
    }

    async fn listen(&mut self, duration: Duration) {
        let deadline = Instant::now() + duration;
        while let Ok(Some(_)) = timeout_at(deadline, self.receive()).await {}
        tokio::time::sleep_until(deadline).await;
    }

    async fn send(&mut self, message: Vec<u8>) {
        if let Some((_, socket)) = &mut self.connection {
            // If that fails, so does the next read.
            let _ = socket.send(Frame::binary(message)).await;
        }
    }

    /// Acts on one message, and returns it. None once the connection is over.
    async fn receive(&mut self) -> Option<Vec<u8>> {
        let Some(bytes) = self.next_binary().await else {
            self.connection = None;
            return None;
        };
        match Message::decode_v1(&bytes) {
            Ok(Message::Sync(SyncMessage::SyncStep1(known))) => {
                let rest = self.doc.transact().encode_diff_v1(&known);
                self.send(Message::Sync(SyncMessage::SyncStep2(rest)).encode_v1())
                    .await;
            }
            Ok(Message::Sync(SyncMessage::SyncStep2(update) | SyncMessage::Update(update))) => {
                self.apply(&update);
            }
            _ => {}
        }
        Some(bytes)
    }

    async fn next_binary(&mut self) -> Option<Vec<u8>> {
        let (process, socket) = self.connection.as_mut()?;
        let died = &process.link.died;
        loop {
            let frame = died.run_until_cancelled(socket.next()).await??;
            match frame.ok().filter(|_| !died.is_cancelled())? {
                Frame::Binary(bytes) => return Some(bytes.into()),
                Frame::Close(_) => return None,
                _ => {}
            }
        }
    }

    /// A host passes on only what it has stored.
    fn apply(&mut self, update: &[u8]) {
        let update = Update::decode_v1(update).expect("a host sends sound updates");
        self.doc
            .transact_mut()
            .apply_update(update)
            .expect("it applies");

        let mut others = self.words();
        others.retain(|word| !word.starts_with(&self.name));
        self.world.history().stored_words.extend(others);
    }
}

/// A newcomer must get all that was stored. Then the editors return, each to another host, and must
/// come to one text without asking.
pub async fn check_document(cluster: &Cluster, editors: &mut [Editor]) -> Result<()> {
    let processes = cluster.all().await;
    let stored = cluster.world.history().stored_words.clone();
    let mut newcomer = Editor::new(&cluster.world, "newcomer");
    newcomer.sync_with(&processes[0]).await?;
    let words = BTreeSet::from_iter(newcomer.words());
    let lost: Vec<_> = stored.difference(&words).collect();
    ensure!(lost.is_empty(), "the document has lost {lost:?}");

    for (editor, process) in editors.iter_mut().zip(&processes) {
        editor.write_a_word().await;
        editor.sync_with(process).await?;
    }
    newcomer.listen(PATIENCE).await;
    let written: u32 = editors.iter().map(|editor| editor.written).sum();
    for editor in editors {
        editor.listen(Duration::from_millis(1)).await;
        editor.connection = None;
        let text = editor.words();
        ensure!(
            text.len() == written as usize && text == newcomer.words(),
            "editors do not converge: {written} words were written, and they have {text:?} and {:?}",
            newcomer.words()
        );
    }
    Ok(())
}
