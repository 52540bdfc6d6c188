//! The requests that the page makes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, oneshot};

use super::guard::Guard;
use super::new_spec::Typed;
use super::order::Order;
use super::screen::{Renderer, Wanted};
use crate::format::text;
use crate::format::tree::Oid;
use crate::render::report;
use crate::render::report::diff::Span;
use crate::render::report::node::el;
use crate::world::World;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

const SCRIPTS: [(&str, &str); 6] = [
    ("/page.js", include_str!("page.js")),
    ("/comments.js", include_str!("comments.js")),
    ("/daemon.js", include_str!("daemon.js")),
    ("/memory.js", include_str!("memory.js")),
    ("/new-spec.js", include_str!("new-spec.js")),
    ("/tree.js", include_str!("tree.js")),
];
const BYTES_OF_ONE_DIFF: usize = 1 << 20;
const BYTES_OF_ONE_LOG: usize = 4 << 20;

type Shared = Arc<Mutex<Renderer>>;

pub fn all(world: Arc<World>, guard: Guard) -> Router {
    let asset = |kind: &str, text: String| {
        let response = ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text);
        get(|| async { response })
    };
    // A module's imports are requests too, and need the token.
    let with_token = |script: &str| script.replace(".js\";", &format!(".js?token={}\";", guard.token));
    let scripts = SCRIPTS.iter().fold(Router::new(), |router, (path, script)| {
        router.route(path, asset("text/javascript", with_token(script)))
    });
    scripts
        .route("/", asset("text/html", include_str!("page.html").replace("{token}", &guard.token)))
        .route("/page.css", asset("text/css", [report::STYLE, include_str!("page.css")].concat()))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg").into()))
        .route("/screen", get(screen))
        .route("/order", post(order))
        .route("/diff", get(diff))
        .route("/log", get(log))
        .route("/lint", post(lint))
        .route("/spec", post(save_spec))
        .with_state(Arc::new(Mutex::new(Renderer::new(world))))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guarded))
}

async fn guarded(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.admit(request.uri(), request.headers()) {
        Ok(()) => (HEADERS, next.run(request).await).into_response(),
        Err(refusal) => (HEADERS, refusal).into_response(),
    }
}

async fn screen(State(renderer): State<Shared>, Query(wanted): Query<Wanted>) -> Response {
    reply(aside(renderer, move |renderer| renderer.paint(&wanted)).await, StatusCode::INTERNAL_SERVER_ERROR)
}

async fn order(State(renderer): State<Shared>, Json(order): Json<Order>) -> Response {
    reply(aside(renderer, move |renderer| order.carry_out(&renderer.world)).await, StatusCode::CONFLICT)
}

#[derive(Deserialize)]
struct WantedFile {
    from: String,
    to: String,
    old: String,
    new: String,
}

async fn diff(
    State(renderer): State<Shared>,
    Query(WantedFile { from, to, old, new }): Query<WantedFile>,
) -> Response {
    let draw = move |renderer: &mut Renderer| {
        let is_id = |id: &String| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_id(&from) && is_id(&to), "that is no tree");
        let span = Span { from: Oid(from), to: Oid(to) };
        Ok(report::diff::draw(&*renderer.world.git, &span, &old, &new, BYTES_OF_ONE_DIFF)?.0)
    };
    reply(aside(renderer, draw).await, StatusCode::NOT_FOUND)
}

#[derive(Deserialize)]
struct WantedLog {
    #[serde(rename = "loop")]
    id: String,
    turn: String,
}

async fn log(State(renderer): State<Shared>, Query(WantedLog { id, turn }): Query<WantedLog>) -> Response {
    let draw = move |renderer: &mut Renderer| {
        let is_name = |name: &str| !name.contains('/') && !name.starts_with('.');
        ensure!(is_name(&id) && is_name(&turn), "that is no turn");
        let log =
            report::output::read(&renderer.world.store.folder(&id), &turn).context("the log is gone")?;
        Ok(el("pre.output").with(text::ends(&log, BYTES_OF_ONE_LOG)))
    };
    reply(aside(renderer, draw).await, StatusCode::NOT_FOUND)
}

async fn lint(State(renderer): State<Shared>, Json(typed): Json<Typed>) -> Response {
    reply(aside(renderer, move |renderer| Ok(typed.findings(&renderer.world))).await, StatusCode::CONFLICT)
}

async fn save_spec(State(renderer): State<Shared>, Json(typed): Json<Typed>) -> Response {
    reply(aside(renderer, move |renderer| typed.save(&renderer.world)).await, StatusCode::CONFLICT)
}

fn reply(json: Result<Vec<u8>>, failure: StatusCode) -> Response {
    match json {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(error) => (failure, format!("{error:#}")).into_response(),
    }
}

/// Runs `work` on its own thread, one request at a time, so that the page and the loops never block each other.
async fn aside<T: Serialize>(
    renderer: Shared,
    work: impl FnOnce(&mut Renderer) -> Result<T> + Send + 'static,
) -> Result<Vec<u8>> {
    let (mut renderer, (sender, answer)) = (renderer.lock_owned().await, oneshot::channel());
    std::thread::Builder::new()
        .spawn(move || drop(sender.send(work(&mut renderer).and_then(|it| Ok(serde_json::to_vec(&it)?)))))?;
    answer.await.context("the request ended abnormally")?
}
