//! Finds the programs and scripts that a shell command needs, without running it. Unclear cases report nothing.

/// Analysis stops at these words, since they can change the directory or what a name refers to.
const OPAQUE: &str = ". alias case cd eval exec export for function if pushd source until while";
const BUILT_IN: &str = "! : [ [[ break builtin command continue declare disown echo exit false getopts hash jobs \
                        kill let mapfile printf pwd read readarray readonly return set shift shopt test time \
                        trap true type typeset ulimit umask unset wait";

#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    /// A program on PATH, or relative to the repository root if the name has a slash.
    Program(String),
    /// A script in `package.json`.
    Script(String),
}

pub fn needs(script: &str) -> Vec<Need> {
    let is_among = |names: &str, word: &str| names.split(' ').any(|name| name == word);
    let mut needs = Vec::new();
    for line in script.replace("\\\n", " ").lines().filter(|line| !line.starts_with("(exit $?)")) {
        // The part after `||` may handle a missing program, so stop here.
        if line.contains("||") {
            return needs;
        }
        let Some(words) = shlex::split(line) else { return needs };
        for command in
            words.split_inclusive(|word| ["&&", "|"].contains(&word.as_str()) || word.ends_with(';'))
        {
            let words: Vec<_> = command.iter().map(|word| word.trim_end_matches(';')).collect();
            let settings = words.iter().take_while(|word| word.contains('=')).count();
            let is_opaque = |word: &&str| {
                word.contains(['(', '{', '`']) || word.contains("<<") || word.starts_with("PATH=")
            };
            let Some((program, arguments)) = words[settings..].split_first() else { continue };
            if is_among(OPAQUE, program) || words[..settings].iter().any(is_opaque) || is_opaque(program) {
                return needs;
            }
            if !is_among(BUILT_IN, program)
                && program.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
            {
                needs.push(Need::Program((*program).to_owned()));
                needs.extend(package_script(program, arguments).map(|name| Need::Script(name.to_owned())));
            }
            if arguments.iter().any(is_opaque) {
                return needs;
            }
        }
    }
    needs
}

fn package_script<'a>(program: &str, arguments: &[&'a str]) -> Option<&'a str> {
    // A flag may point to another package.
    let has_flags = arguments.iter().take_while(|word| **word != "--").any(|word| word.starts_with('-'));
    match (program, arguments) {
        _ if has_flags => None,
        ("npm" | "pnpm" | "yarn", ["test", ..]) => Some("test"),
        ("npm" | "pnpm" | "yarn" | "bun", ["run", name, ..]) if !name.contains(['.', '/', '$']) => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_surely_needed_is_named() {
        for (script, wanted) in [
            ("CI=1 cargo test && ./check.sh | tee log; make", "cargo ./check.sh tee make"),
            ("npm run lint && npm test -- -u", "npm #lint npm #test"),
            ("npm run lint -w web; bun run a.ts; bun test", "npm bun bun"),
            ("make\ncd web && ./local", "make"),
            ("set -e\ntest -f a && echo ok\n(exit $?) || exit\ngo \\\n vet", "go"),
            ("shopt -s globstar; declare -i n=1; readonly n; let m=n; hash -r; make", "make"),
            ("cat <<END\nprose\nEND", "cat"),
            ("PATH=bin:$PATH tool", ""),
            ("$TOOL run; optional || true", ""),
            ("echo 'unclosed", ""),
        ] {
            let named = needs(script).into_iter().map(|need| match need {
                Need::Program(name) => name,
                Need::Script(name) => format!("#{name}"),
            });
            assert_eq!(named.collect::<Vec<_>>().join(" "), wanted, "{script}");
        }
    }
}
