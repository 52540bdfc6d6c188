//! Access control. The token is passed in the URL, because a cookie would be sent to every port of the host.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};

pub struct Guard {
    pub token: String,
    /// The server listens on a loopback address.
    pub local_only: bool,
}

impl Guard {
    pub fn admit(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        if !self.answers_to(host) {
            return Err((
                StatusCode::FORBIDDEN,
                "This page answers only to localhost, or to its IP address.\n",
            ));
        }
        if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
            return Err((StatusCode::FORBIDDEN, "This request came from another site.\n"));
        }
        let given = uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("token="));
        if !given.is_some_and(|given| same_in_constant_time(given, &self.token)) {
            return Err((StatusCode::UNAUTHORIZED, "The token is missing or wrong. Run `superloop open`.\n"));
        }
        Ok(())
    }

    /// `localhost` is the only name accepted, against DNS rebinding. Any port is accepted, to allow tunnels.
    fn answers_to(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            _ if host.contains('@') => false,
            Ok(ip) => ip.is_loopback() || !self.local_only,
            Err(_) => authority.host().eq_ignore_ascii_case("localhost"),
        }
    }
}

fn same_in_constant_time(given: &str, token: &str) -> bool {
    let differences =
        given.bytes().zip(token.bytes()).fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
    given.len() == token.len() && differences == 0
}
