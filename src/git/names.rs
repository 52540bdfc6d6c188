//! Converts file names between git's bytes and the product's strings.

/// The fields of git's `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Input for git's `-z`.
pub fn joined<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| field.iter().copied().chain([0])).collect()
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &[u8], folder: &str) -> bool {
    path.strip_prefix(folder.as_bytes()).is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
}

/// The name itself if it is UTF-8, and else git's quoted form.
pub fn to_text(name: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(name) {
        return text.to_owned();
    }
    let escaped = name.iter().map(|&byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Undoes [`to_text`].
pub fn to_bytes(text: &str) -> Vec<u8> {
    unquote(text).filter(|name| to_text(name) == text).unwrap_or_else(|| text.into())
}

fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut name = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [] => return Some(name),
            [b'\\', byte @ (b'"' | b'\\'), tail @ ..] => (*byte, tail),
            [b'\\', tail @ ..] => {
                let (digits, tail) = tail.split_at_checked(3)?;
                (u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?, tail)
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        name.push(byte);
        rest = tail;
    }
}
