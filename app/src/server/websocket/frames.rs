//! The stream under a WebSocket, which watches the frames go by.
//!
//! tungstenite shows nothing of a message until it is whole, however many frames and bytes that
//! takes. Here they are counted as they come. Nothing past the end of a frame is handed on, so
//! between messages tungstenite holds no data.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

use crate::server::fairness::large_messages::{LARGE_MESSAGE, MessagePermit, ReceiveLimit};

/// Frames in one message: a megabyte in pieces of 64 bytes. Empty ones would else never reach the
/// limit on size.
const MOST_FRAMES: usize = 16_384;

/// Every idle client costs this.
const BUFFER: usize = 4096;

/// RFC 6455, section 5.2.
const LONGEST_HEADER: usize = 14;

/// The kind of the error for a message in too many frames.
pub(super) const TOO_MANY_FRAMES: io::ErrorKind = io::ErrorKind::FileTooLarge;

pub(super) type Stream = BufReader<TokioIo<Upgraded>>;

pub(super) struct Frames {
    stream: Stream,
    read_state: ReadState,
    limit: ReceiveLimit,
}

#[derive(Default)]
pub(super) struct ReadState {
    /// As much of the next frame's header as has come.
    header: Vec<u8>,
    payload_left: usize,
    pub message: Arrival,
}

/// What a message has taken so far.
#[derive(Default)]
pub(in crate::server) struct Arrival {
    pub bytes: usize,
    pub frames: usize,
    /// Only a large one has a permit.
    pub permit: Option<MessagePermit>,
}

impl Frames {
    pub fn new(stream: Upgraded, limit: ReceiveLimit) -> Self {
        Self {
            stream: BufReader::with_capacity(BUFFER, TokioIo::new(stream)),
            read_state: ReadState::default(),
            limit,
        }
    }

    /// Call this when a message is whole.
    pub fn end_message(&mut self) -> Arrival {
        std::mem::take(&mut self.read_state.message)
    }

    pub fn is_between_messages(&self) -> bool {
        self.read_state.header.is_empty()
            && self.read_state.payload_left == 0
            && self.read_state.message.frames == 0
    }

    pub fn into_stream(self) -> Stream {
        self.stream
    }
}

impl ReadState {
    /// Moves past as many of these bytes as belong to the header or the payload at hand, and says
    /// how many.
    pub fn advance(&mut self, bytes: &[u8]) -> usize {
        if self.payload_left > 0 {
            let count = bytes.len().min(self.payload_left);
            self.payload_left -= count;
            return count;
        }

        let known = self.header.len();
        let offered = bytes.len().min(LONGEST_HEADER);
        self.header.extend_from_slice(&bytes[..offered]);
        let mut cursor = Cursor::new(&self.header);
        // Either more of it is to come, or it is invalid, which tungstenite is about to find too.
        let Ok(Some((header, length))) = FrameHeader::parse(&mut cursor) else {
            return offered;
        };

        let count = cursor.position() as usize - known;
        self.header.clear();
        self.payload_left = usize::try_from(length).unwrap_or(usize::MAX);
        if matches!(header.opcode, OpCode::Data(_)) {
            self.message.bytes = self.message.bytes.saturating_add(self.payload_left);
            self.message.frames += 1;
        }
        count
    }

    /// A control frame that claims to be large is read whole before it is refused, so it needs one
    /// too.
    fn needs_permit(&self) -> bool {
        self.message.permit.is_none() && self.message.bytes.max(self.payload_left) > LARGE_MESSAGE
    }
}

impl AsyncRead for Frames {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self {
            stream,
            read_state,
            limit,
        } = self.get_mut();

        if read_state.message.frames > MOST_FRAMES {
            return Poll::Ready(Err(TOO_MANY_FRAMES.into()));
        }
        if read_state.needs_permit() {
            read_state.message.permit = Some(ready!(limit.poll_acquire(context)));
        }

        let available = ready!(Pin::new(&mut *stream).poll_fill_buf(context))?;
        let fitting = available.len().min(buffer.remaining());
        let count = read_state.advance(&available[..fitting]);
        buffer.put_slice(&available[..count]);
        Pin::new(stream).consume(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Frames {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
