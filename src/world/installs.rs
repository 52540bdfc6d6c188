//! Whether `setup` would install into one of the person's environments on this machine.

use std::path::{Path, PathBuf};

use super::World;
use crate::format::globs::Globs;
use crate::format::installs::{self, ForeignInstall, Surroundings};
use crate::format::settings::Settings;

impl World {
    /// `top` is the workspace whose scripts and Makefile `setup` would run.
    pub fn foreign_install(&self, settings: &Settings, top: &Path) -> Option<ForeignInstall> {
        if settings.setup.is_empty() {
            return None;
        }
        let (store, variable) = (&self.store, |name| self.host.variable(name).map(str::to_owned));
        let directory = Path::new(settings.directory.as_deref().unwrap_or_default());
        let is_environment =
            |folder: &Path| ["pyvenv.cfg", "conda-meta"].iter().any(|it| store.has(folder.join(it)));
        let on_path = ["pip", "python3", "python"].into_iter().find_map(|name| self.find_program(name));
        let on_path = on_path.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
        let on_path = on_path.filter(|folder| is_environment(folder)).map(|it| it.display().to_string());
        // Poetry and uv take conda's base environment for none.
        let conda = if self.host.variable("CONDA_DEFAULT_ENV") == Some("base") {
            None
        } else {
            variable("CONDA_PREFIX")
        };
        let activated = variable("VIRTUAL_ENV").or(conda);
        let copy = Globs::new(&settings.copy);
        let home = PathBuf::from(variable("HOME").unwrap_or_default());
        let surroundings = Surroundings {
            on_path: on_path.or_else(|| activated.clone()),
            activated,
            conda: variable("CONDA_PREFIX"),
            uv_project: variable("UV_PROJECT_ENVIRONMENT").filter(|path| path.starts_with('/')),
            own_environment: settings.own_environment,
            is_remote: self.is_remote(),
            is_environment: &|path| {
                is_environment(&path.strip_prefix("~/").map_or_else(|| path.into(), |it| home.join(it)))
            },
            is_copied: &|folder| {
                let folder = directory.join(folder);
                copy.matches(&format!("{}/pyvenv.cfg", folder.display())) && is_environment(&folder)
            },
            read: &|file| Some(store.text(&top.join(directory).join(file)).ok()??.0),
        };
        installs::find(&settings.setup, &surroundings)
    }
}
