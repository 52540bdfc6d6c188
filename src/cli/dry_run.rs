//! To be written.

pub fn show(
    _: &crate::view::inspect::Inspector<'_>,
    _: &[crate::view::inspect::Look],
) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not built")
}
