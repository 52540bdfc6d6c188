//! Lines of a file, written as `PATH:LINE` or `PATH:FIRST-LAST`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub path: String,
    first: usize,
    last: usize,
}

impl Place {
    pub fn lines_of(&self, file: &str) -> Result<String> {
        let lines: Vec<_> = file.lines().collect();
        let found = lines.get(self.first - 1..self.last);
        Ok(found.with_context(|| format!("{self}: the file ends at line {}", lines.len()))?.join("\n"))
    }
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.rsplit_once(':').and_then(|(path, lines)| {
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let path = path.trim_start_matches("./").to_owned();
            Some(Self { path, first: first.parse().ok()?, last: last.parse().ok()? })
        });
        let place = parsed.context("write it as src/login.py:40, or src/login.py:40-45")?;
        ensure!((1..=place.last).contains(&place.first), "lines count from 1, and a range goes upwards");
        Ok(place)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.path, self.first)?;
        if self.last > self.first { write!(out, "-{}", self.last) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_a_line_or_a_range() {
        let quote = |place: &str| place.parse::<Place>()?.lines_of("one\r\ntwo\r\nthree");
        assert_eq!(quote("a:b.py:2").unwrap(), "two");
        assert_eq!(quote("./a.py:2-3").unwrap(), "two\nthree");
        assert_eq!(quote("a.py:3-4").unwrap_err().to_string(), "a.py:3-4: the file ends at line 3");
        for wrong in ["a.py", "a.py:", "a.py:0", "a.py:3-2", "a.py:x"] {
            assert!(wrong.parse::<Place>().is_err(), "{wrong}");
        }
    }
}
