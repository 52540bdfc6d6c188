//! The requests that the page makes.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use tokio::sync::{Mutex, oneshot};

use super::controls::Order;
use super::guard::Guard;
use super::screen::{Renderer, Wanted};
use crate::render::report;
use crate::world::World;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];

type Shared = Arc<Mutex<Renderer>>;

pub fn all(world: Arc<World>, guard: Guard) -> Router {
    let asset = |kind: &str, text: String| {
        let response = ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text);
        get(|| async { response })
    };
    Router::new()
        .route("/", asset("text/html", include_str!("page.html").replace("{token}", &guard.token)))
        .route("/page.css", asset("text/css", [report::STYLE, include_str!("page.css")].concat()))
        .route("/page.js", asset("text/javascript", include_str!("page.js").into()))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg").into()))
        .route("/screen", get(screen))
        .route("/order", post(order))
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
