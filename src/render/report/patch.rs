//! Reads what git says of a difference: the list of its files, and the lines of one.

#[derive(Debug, PartialEq, Eq)]
pub struct Tally {
    pub path: String,
    pub renamed_from: Option<String>,
    pub added: usize,
    pub removed: usize,
}

/// Reads `--numstat -z`. A binary file counts no lines.
pub fn tallies(listing: &str) -> Vec<Tally> {
    let mut fields = listing.split('\0');
    let mut next = || {
        let mut parts = fields.next()?.splitn(3, '\t');
        let [added, removed] = [parts.next()?, parts.next()?].map(|number| number.parse().unwrap_or(0));
        let (renamed_from, path) = match parts.next()? {
            "" => (Some(fields.next()?.to_owned()), fields.next()?),
            path => (None, path),
        };
        Some(Tally { path: path.to_owned(), renamed_from, added, removed })
    };
    std::iter::from_fn(&mut next).collect()
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// The start of a hunk, or a fact such as a new mode.
    Remark(&'a str),
    /// With its numbers before and after the change. A line that was added or removed lacks one.
    Code { old: Option<usize>, new: Option<usize>, text: &'a str },
}

pub fn lines(patch: &str) -> Vec<Line<'_>> {
    const NOISE: [&str; 5] = ["diff --git ", "index ", "--- ", "+++ ", "new file mode 100644"];
    let (mut numbers, mut lines) = (None::<[usize; 2]>, Vec::new());
    for line in patch.lines() {
        match (line.split_at_checked(1), &mut numbers) {
            (Some((sign @ ("+" | "-" | " "), text)), Some([old, new])) => {
                let take =
                    |number: &mut usize, has: bool| has.then(|| std::mem::replace(number, *number + 1));
                lines.push(Line::Code { old: take(old, sign != "+"), new: take(new, sign != "-"), text });
            }
            _ => {
                if !line.starts_with('\\') {
                    numbers = hunk_start(line);
                }
                lines.extend(
                    (!NOISE.iter().any(|noise| line.starts_with(noise))).then_some(Line::Remark(line)),
                );
            }
        }
    }
    lines
}

fn hunk_start(line: &str) -> Option<[usize; 2]> {
    let mut ranges = line.strip_prefix("@@ ")?.split(' ');
    let mut start = || ranges.next()?.get(1..)?.split(',').next()?.parse().ok();
    Some([start()?, start()?])
}
