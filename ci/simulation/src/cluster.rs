//! The hosts that are running, and the network between them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roomlog::axum::body::Body;
use roomlog::axum::http::Request;
use roomlog::server::Network;
use tokio::time::Instant;

use crate::bugs::Bug;
use crate::game::Build;
use crate::link::Link;
use crate::mix::Ingredient;
use crate::process::Process;
use crate::world::{World, lock};

const PROCESSES: u32 = 2;

#[derive(Clone)]
pub struct Cluster {
    pub world: Arc<World>,
    /// By address.
    running: Arc<Mutex<BTreeMap<Arc<str>, Process>>>,
}

pub fn address(number: u32) -> String {
    format!("http://host-{number}")
}

impl Cluster {
    pub fn start(world: &Arc<World>) -> Self {
        let cluster = Self {
            world: world.clone(),
            running: Arc::default(),
        };
        for number in 0..PROCESSES {
            cluster.launch(&address(number), Build::Old);
        }
        cluster
    }

    pub fn processes(&self) -> Vec<Process> {
        lock(&self.running).values().cloned().collect()
    }

    pub fn at(&self, address: &str) -> Option<Process> {
        lock(&self.running).get(address).cloned()
    }

    /// Waits until one is running.
    pub async fn any(&self) -> Process {
        loop {
            let running = self.processes();
            if !running.is_empty() {
                return self.world.choose(&running);
            }
            self.world.pause(50..100).await;
        }
    }

    /// Waits until all are running.
    pub async fn all(&self) -> Vec<Process> {
        while self.processes().len() < PROCESSES as usize {
            self.world.pause(50..100).await;
        }
        self.processes()
    }

    /// Ends a process at once. Its tasks linger, but none reaches the database or a client.
    pub fn kill(&self, process: &Process) {
        lock(&self.running).remove(&process.link.name);
        process.link.died.cancel();
        let server = process.server.clone();
        tokio::spawn(async move { server.drain().await });
    }

    /// Starts a process, a little later.
    pub fn launch(&self, address: &str, build: Build) {
        let link = Link::faulty(&self.world, address);
        let cluster = self.clone();
        tokio::spawn(async move {
            let store = loop {
                cluster.world.pause(0..300).await;
                if let Ok(store) = link.store().await {
                    break store;
                }
            };
            let process = Process::start(link, build, &store, Arc::new(cluster.clone()));
            lock(&cluster.running).insert(process.link.name.clone(), process);
        });
    }

    pub async fn stop(&self) {
        for process in self.processes() {
            process.server.drain().await;
            self.kill(&process);
        }
    }

    /// One host's request of another. The body of the answer, if it is a success.
    async fn carry(self, request: Request<Body>) -> Option<String> {
        let world = &self.world;
        world.pause(0..5).await;
        if world.suffers(Ingredient::UnheardHosts) && world.one_in(5) {
            world.note(
                "requests lost between hosts",
                format_args!("{}", request.uri()),
            );
            return None;
        }

        let process = self.at(&format!("http://{}", request.uri().host()?))?;
        if process.link.returns_at() > Instant::now() {
            return None;
        }
        let (status, body) = process.request(request).await?;
        status.is_success().then_some(body)
    }
}

impl Network for Cluster {
    fn get(&self, url: String) -> BoxFuture<'static, Option<String>> {
        let request = Request::get(url).body(Body::empty());
        self.clone().carry(request.expect("it is a URL")).boxed()
    }

    fn post(&self, url: String, token: String, body: Arc<str>) -> BoxFuture<'static, bool> {
        if Bug::NoRelay.is_planted() {
            return std::future::ready(true).boxed();
        }
        let request = Request::post(url).header("authorization", format!("Bearer {token}"));
        let request = request.body(body.to_string().into()).expect("it is a URL");
        let answer = self.clone().carry(request);
        answer.map(|body| body.is_some()).boxed()
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Cluster")
    }
}
