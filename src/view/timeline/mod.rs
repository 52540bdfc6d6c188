//! To be written.

pub fn write(_: &super::derived::Scene<'_>) -> anyhow::Result<()> {
    Ok(())
}
