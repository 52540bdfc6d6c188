//! Serves the mock over HTTP on a unix socket, with paging, conditional requests and faults.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::description::Operation;
use super::forge::Forge;

/// Where the log of a job is sent to be fetched.
const LOGS: &str = "/blob/logs/";

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: HashMap<String, String>,
    pub body: Value,
    headers: HashMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection ends with no reply.
    Hangup,
    Status(u16),
    RateLimit,
    WrongShape,
    /// A write is carried out, and its reply is a 500.
    LostReply,
}

pub fn serve(listener: UnixListener, forge: Arc<Mutex<Forge>>) {
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // A `gh` may be ended at any moment.
            if let Some(reply) =
                read(&stream).and_then(|request| answer(&request, &mut forge.lock().unwrap()))
            {
                let _ = stream.write_all(reply.as_bytes());
            }
        }
    });
}

fn read(stream: &UnixStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> =
        headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = Vec::new();
    if headers.contains_key("transfer-encoding") {
        loop {
            let size = usize::from_str_radix(&reader.by_ref().lines().next()?.ok()?, 16).ok()?;
            let mut chunk = vec![0; size + 2];
            reader.read_exact(&mut chunk).ok()?;
            body.extend(&chunk[..size]);
            if size == 0 {
                break;
            }
        }
    } else {
        body.resize(headers.get("content-length").map_or(0, |length| length.parse().unwrap()), 0);
        reader.read_exact(&mut body).ok()?;
    }
    let [method, target, _] = head.first()?.split(' ').collect::<Vec<_>>()[..] else { return None };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let decode = |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
    let query = query
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.to_owned(), decode(value)));
    let body = serde_json::from_slice(&body).unwrap_or_default();
    Some(Request { method: method.to_owned(), path: decode(path), query: query.collect(), body, headers })
}

fn answer(request: &Request, forge: &mut Forge) -> Option<String> {
    let (method, path) = (&request.method, &request.path);
    let (status, headers, body) = match forge.fault {
        Some(Fault::Hangup) => (0, String::new(), String::new()),
        Some(Fault::Status(status)) => (status, String::new(), json!({ "message": "No" }).to_string()),
        Some(Fault::RateLimit) => {
            (403, "Retry-After: 3\r\n".into(), json!({ "message": "rate limit" }).to_string())
        }
        Some(Fault::WrongShape) => (200, String::new(), json!({ "surprise": [] }).to_string()),
        Some(Fault::LostReply) if method == "POST" => (500, String::new(), reply(request, forge).2),
        _ => reply(request, forge),
    };
    forge.requests.push((format!("{method} {path}"), status));
    let kind = if path.starts_with(LOGS) { "text/plain" } else { "application/json" };
    let head =
        format!("Content-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n{headers}", body.len());
    (status != 0).then(|| format!("HTTP/1.1 {status} Reply\r\n{head}\r\n{body}"))
}

fn reply(request: &Request, forge: &mut Forge) -> (u16, String, String) {
    let Request { method, path, query, headers, .. } = request;
    if let Some(job) = path.strip_prefix(LOGS) {
        return (200, String::new(), forge.logs[&job.parse().unwrap()].clone());
    }
    let Some(operation) = Operation::find(method, path).filter(|_| headers["host"] == "api.github.com")
    else {
        forge.complaints.push(format!("GitHub has no {method} {}{path}", headers["host"]));
        return (404, String::new(), String::new());
    };
    let (status, mut body) = forge.answer(request);
    let mut more = String::new();
    if let Some(items) = body.as_array_mut() {
        let number = |name: &str, default| query.get(name).map_or(default, |it| it.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        if items.len() > size * page {
            more = format!("Link: <https://api.github.com{path}?page={}>; rel=\"next\"\r\n", page + 1);
        }
        *items = items.drain(..).skip(size * (page - 1)).take(size).collect();
    }
    let mut hasher = DefaultHasher::new();
    body.to_string().hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    if status == 200 && headers.get("if-none-match") == Some(&tag) {
        return (304, format!("ETag: {tag}\r\n"), String::new());
    }
    let mut faults = operation.check_request(query, &request.body);
    if status == 302 {
        more = format!("Location: https://api.github.com{LOGS}{body}\r\n");
    }
    // The description leaves out that a log can expire.
    if status != 410 {
        faults.extend(operation.complete_reply(status, &mut body));
    }
    forge.complaints.extend(faults.into_iter().map(|fault| format!("{method} {path}: {fault}")));
    (status, format!("ETag: {tag}\r\n{more}"), body.to_string())
}
