//! The pinned agent CLIs, and the scripted model that they talk to.
