//! A webhook receiver on loopback that holds messages to its service's documented limits.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
pub use fleetwatch::config::ChatService;
use serde_json::Value;

use crate::rig::{Server, eventually};

pub const SECRET_PATH: &str = "hooks/very-secret-path";

#[derive(Clone)]
pub struct Receiver {
    kind: ChatService,
    url: String,
    state: Arc<Mutex<Inbox>>,
}

#[derive(Default)]
struct Inbox {
    posts: Vec<Post>,
    /// A status and a `Retry-After` to answer with.
    refusal: Option<(u16, Option<u64>)>,
    /// How long a post, once taken, waits for its answer.
    delay: Duration,
}

#[derive(Clone, Debug)]
pub struct Post {
    pub at: Instant,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
    pub accepted: bool,
}

impl Receiver {
    pub async fn start(kind: ChatService) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            kind,
            url: format!("http://{}/{SECRET_PATH}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive).with_state(receiver.clone())).into_future());
        receiver
    }

    /// Its `[[webhook]]` table, with no wait unless `more` gives one.
    pub fn config(&self, name: &str, more: &str) -> String {
        let wait = if more.contains("wait") { "" } else { "wait = '0s'" };
        format!("[[webhook]]\nname = '{name}'\nkind = '{}'\nurl = '{}'\n{wait}\n{more}\n", self.kind, self.url)
    }

    pub fn refuse(&self, refusal: Option<(u16, Option<u64>)>) {
        self.state.lock().unwrap().refusal = refusal;
    }

    pub fn answer_after(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.lock().unwrap().posts.clone()
    }

    pub async fn wait_for(&self, count: usize) -> Vec<Post> {
        eventually("a message", async || Some(self.posts()).filter(|posts| posts.len() >= count)).await
    }

    /// Each accepted message as "type title", once the server has polled and its outbox is empty.
    pub async fn heard(&self, server: &Server) -> Vec<String> {
        server.settle().await;
        server.settle().await;
        server.outbox_emptied().await;
        let gist = |post: &Post| {
            let subject =
                post.body["data"]["title"].as_str().or(post.body["data"]["name"].as_str()).unwrap_or_default();
            format!("{} {subject}", post.body["type"].as_str().unwrap())
        };
        self.posts().iter().filter(|post| post.accepted).map(gist).collect()
    }
}

async fn receive(State(receiver): State<Receiver>, uri: Uri, headers: HeaderMap, text: String) -> impl IntoResponse {
    let body = serde_json::from_str(&text).unwrap();
    let is_valid = is_within_limits(receiver.kind, &body)
        && is_sent_as_documented(receiver.kind, uri.query().unwrap_or_default(), &headers);
    let (status, retry_after, delay) = {
        let mut inbox = receiver.state.lock().unwrap();
        let (status, retry_after) = inbox.refusal.unwrap_or((if is_valid { 200 } else { 400 }, None));
        inbox.posts.push(Post { at: Instant::now(), headers, text, body, accepted: status == 200 });
        (status, retry_after, inbox.delay)
    };
    tokio::time::sleep(delay).await;
    (StatusCode::from_u16(status).unwrap(), retry_after.map(|seconds| [("retry-after", seconds)]), uri.to_string())
}

fn is_sent_as_documented(kind: ChatService, query: &str, headers: &HeaderMap) -> bool {
    let header = |name| headers[name].to_str().unwrap();
    match kind {
        ChatService::Discord => header("user-agent").starts_with("DiscordBot (") && query == "wait=true",
        ChatService::Teams => !headers.contains_key("authorization"),
        ChatService::GoogleChat => query.starts_with("messageReplyOption="),
        ChatService::Json => !header("webhook-id").contains('.'),
        ChatService::Slack | ChatService::Mattermost => true,
    }
}

pub fn is_within_limits(kind: ChatService, body: &Value) -> bool {
    let bytes = body.to_string().len();
    let length = |value: &Value| value.as_str().map_or(0, |text| text.chars().count());
    let fits = |value: &Value, most| (1..=most).contains(&length(value));
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    match kind {
        ChatService::Slack => {
            let block_fits = |block: &Value| match (block["type"].as_str(), items(&block["fields"])) {
                (Some("header"), _) => fits(&block["text"]["text"], 150),
                (Some("section"), fields) if fields.is_empty() => fits(&block["text"]["text"], 3000),
                (Some("section"), fields) => {
                    fields.len() <= 10 && fields.iter().all(|field| fits(&field["text"], 2000))
                }
                _ => (1..=10).contains(&items(&block["elements"]).len()),
            };
            fits(&body["text"], 4000)
                && items(&body["blocks"]).len() <= 50
                && items(&body["blocks"]).iter().all(block_fits)
        }
        ChatService::Discord => {
            let embed = &body["embeds"][0];
            let fields = items(&body["embeds"][0]["fields"]);
            let texts = fields.iter().flat_map(|field| [&field["name"], &field["value"]]).chain([
                &embed["title"],
                &embed["description"],
                &embed["footer"]["text"],
            ]);
            let fields_fit = fields.len() <= 25
                && fields.iter().all(|field| fits(&field["name"], 256) && fits(&field["value"], 1024));
            fits(&embed["title"], 256)
                && fits(&embed["description"], 4096)
                && fields_fit
                && texts.map(length).sum::<usize>() <= 6000
        }
        ChatService::Teams => bytes <= 28_000 && body["attachments"][0]["content"]["version"] == "1.2",
        ChatService::GoogleChat => bytes <= 32_000 && fits(&body["thread"]["threadKey"], 4000),
        ChatService::Mattermost => fits(&body["text"], 16_383),
        ChatService::Json => bytes <= 20_000,
    }
}
