//! A loopback proxy whose connections can be stalled, cut or lost.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::{broadcast, watch};

/// How long the server keeps a lost connection. It has only so many.
const LINGER: Duration = Duration::from_secs(10);

/// Relays a free loopback port to a server, until it is dropped.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    server: watch::Sender<Option<SocketAddr>>,
    flow: watch::Sender<Flow>,
    endings: broadcast::Sender<Ending>,
    _runtime: Runtime,
}

/// What passes. The rest is held, and delivered late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Requests and replies.
    Both,
    /// The server acts, and the client does not hear of it.
    RequestsOnly,
    /// Both, each this late.
    Slow(Duration),
    /// Nothing.
    Stalled,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Cut,
    Lost,
}

impl Proxy {
    /// With no server, it closes each connection at once.
    pub fn start(server: Option<SocketAddr>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime");
        let listener = runtime
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .expect("a free port");
        let address = listener.local_addr().expect("it is bound");

        let server = watch::Sender::new(server);
        let flow = watch::Sender::new(Flow::Both);
        let endings = broadcast::Sender::new(1);
        runtime.spawn(accept(
            listener,
            server.subscribe(),
            flow.subscribe(),
            endings.clone(),
        ));
        Self {
            address,
            server,
            flow,
            endings,
            _runtime: runtime,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where new connections go.
    pub fn server(&self) -> Option<SocketAddr> {
        *self.server.borrow()
    }

    /// Sends new connections elsewhere.
    pub fn point_at(&self, server: Option<SocketAddr>) {
        self.server.send_replace(server);
    }

    /// Holds for old connections and new.
    pub fn set_flow(&self, flow: Flow) {
        self.flow.send_replace(flow);
    }

    /// Closes the open connections, with whatever they held.
    pub fn cut(&self) {
        let _ = self.endings.send(Ending::Cut);
    }

    /// Silences the open connections for good and tells neither end, as a failover or a firewall
    /// can.
    pub fn lose_connections(&self) {
        let _ = self.endings.send(Ending::Lost);
    }
}

async fn accept(
    listener: TcpListener,
    server: watch::Receiver<Option<SocketAddr>>,
    flow: watch::Receiver<Flow>,
    endings: broadcast::Sender<Ending>,
) {
    while let Ok((client, _)) = listener.accept().await {
        if let Some(server) = *server.borrow() {
            tokio::spawn(relay(client, server, flow.clone(), endings.subscribe()));
        }
    }
}

async fn relay(
    mut client: TcpStream,
    server: SocketAddr,
    flow: watch::Receiver<Flow>,
    mut endings: broadcast::Receiver<Ending>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;

    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let requests = pass(from_client, to_server, flow.clone(), |flow| {
        *flow != Flow::Stalled
    });
    let replies = pass(from_server, to_client, flow, |flow| {
        matches!(flow, Flow::Both | Flow::Slow(_))
    });
    let ending = tokio::select! {
        biased;
        ending = endings.recv() => ending,
        ended = requests => return ended,
        ended = replies => return ended,
    };

    if let Ok(Ending::Lost) = ending {
        tokio::spawn(async move {
            tokio::time::sleep(LINGER).await;
            drop(server);
        });
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
    }
    Ok(())
}

async fn pass(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut flow: watch::Receiver<Flow>,
    passes: fn(&Flow) -> bool,
) -> std::io::Result<()> {
    let mut bytes = vec![0; 1 << 16];
    loop {
        let count = from.read(&mut bytes).await?;
        if flow.wait_for(passes).await.is_err() || count == 0 {
            return Ok(());
        }
        let current = *flow.borrow();
        if let Flow::Slow(delay) = current {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&bytes[..count]).await?;
    }
}
