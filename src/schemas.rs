//! Keeps `schema/` the same as the Rust types.

use std::path::Path;

use serde_json::Value;

use crate::format::schema::{of, validator};
use crate::format::{self, config, launch, machine, settings, verdict};

type Generator = fn() -> Value;

/// The files in `schema/`. `UPDATE_SCHEMAS=1 cargo test schema` rewrites them.
const FILES: &[(&str, Generator)] = &[
    ("config.schema.json", of::<config::ConfigFile>),
    ("front-matter.schema.json", of::<settings::Settings>),
    ("superloop-toml.schema.json", of::<machine::Machine>),
    ("debate-config.schema.json", of::<settings::Debate>),
    ("verdict.schema.json", of::<verdict::Verdict>),
    ("horizons.schema.json", of::<format::horizons::Horizons>),
    ("mapping.schema.json", of::<format::mapping::Mappings>),
    ("coverage.schema.json", of::<format::coverage::Claims>),
    ("request.schema.json", of::<format::turn::Request>),
    ("result.schema.json", of::<format::turn::Outcome>),
    ("event.schema.json", of::<format::event::LoggedEvent>),
    ("usage.schema.json", of::<launch::Usage>),
    ("status.schema.json", of::<crate::render::status::Overview>),
    ("proof.schema.json", of::<crate::format::proof::Proof>),
    ("receipt.schema.json", of::<crate::render::receipt::Receipt>),
    ("usage-report.schema.json", of::<crate::query::usage::LoopUsage>),
    ("given.schema.json", of::<crate::store::desk::Given>),
    ("notice.schema.json", of::<crate::daemon::notify::Notice>),
    ("notifications.schema.json", of::<crate::daemon::notify::Ledger>),
    ("limits.schema.json", of::<crate::engine::spend::Limits>),
    ("github.schema.json", of::<format::github::Link>),
    ("github-ledger.schema.json", of::<format::github::Ledger>),
    ("seen.schema.json", of::<crate::engine::seen::Seen>),
    ("exit.schema.json", of::<launch::Exit>),
    ("started.schema.json", of::<launch::Started>),
];

#[test]
fn the_published_schemas_match_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema");
    for (name, generate) in FILES {
        let (path, fresh) = (folder.join(name), generate());
        assert!(validator(&fresh).is_ok(), "{name} does not compile");
        if std::env::var_os("UPDATE_SCHEMAS").is_some_and(|value| value == "1") {
            fs_err::create_dir_all(&folder).unwrap();
            fs_err::write(&path, format!("{fresh:#}\n")).unwrap();
        }
        let published: Value = serde_json::from_slice(&fs_err::read(&path).unwrap()).unwrap();
        assert!(
            published == fresh,
            "schema/{name} has drifted: run `UPDATE_SCHEMAS=1 cargo test --lib schema`"
        );
    }
    for file in fs_err::read_dir(&folder).unwrap() {
        let name = file.unwrap().file_name().to_string_lossy().into_owned();
        let listed = FILES.iter().any(|(listed, _)| *listed == name);
        assert!(listed || !name.ends_with(".schema.json"), "nothing generates schema/{name}");
    }
}
