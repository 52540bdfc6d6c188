#!/bin/sh
# Runs the hook named in $0 as if the whole change were staged. The hook gets a git directory of its own, which borrows
# the repository's objects: it can stage and stash in a sandbox, and never touches the real index, refs or stash.
set -eu
name=$0
[ $# -gt 3 ] || { echo "superloop: there is no $name hook" && exit; }
base=$1 code=$2 message=$3 kind=$4 in_project=$5 original=$6 text=$7

cd "$(git rev-parse --show-toplevel)"
own=$(git rev-parse --absolute-git-dir)
common=$(git rev-parse --path-format=absolute --git-common-dir)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 143' TERM
mkdir "$scratch/bin" "$scratch/real" "$scratch/hook"
ln -s "$(command -v git)" "$scratch/real/git"
ln -s "$own" "$scratch/own"
ln -s "$PWD" "$scratch/top"

dir=$scratch/repository/.git
GIT_DEFAULT_REF_FORMAT=files git init -q --template= --object-format="$(git rev-parse --show-object-format)" "$scratch/repository"
echo "$common/objects" >"$dir/objects/info/alternates"
git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes refs/tags >"$dir/packed-refs"
for part in "$common/shallow" "$common/info" "$common/hooks" "$own/index"; do cp -RLp "$part" "$dir" 2>/dev/null || :; done
git config --file "$dir/config" include.path "$common/config"
printf '[core]\nbare=false\nfsmonitor=false\nsparseCheckout=false\nsplitIndex=false\n[gc]\nauto=0\n' >>"$dir/config"
branch=$(git symbolic-ref -q HEAD || echo refs/heads/superloop/check)
head=$(git rev-parse HEAD)
(
    export GIT_DIR="$dir" GIT_WORK_TREE="$PWD"
    [ "$(git rev-parse "$head^{tree}")" = "$base" ] ||
        head=$(git -c user.name=Superloop -c user.email=superloop@localhost commit-tree -p "$head" -m "The base" "$base")
    echo "ref: $branch" >"$dir/HEAD"
    git -c core.hooksPath=/dev/null update-ref "$branch" "$head"
    git read-tree --reset -i "$code" 2>/dev/null || { rm -f "$dir/index" && git read-tree "$code"; }
    git update-index -q --refresh >/dev/null || :
    # Hook managers put unstaged changes aside. Files outside a sparse checkout, and a person's specs, are none.
    { git ls-files -z --deleted && git ls-files -z .superloop; } | git update-index -z --skip-worktree --stdin
)

# GIT_DIR alone would not do: lint-staged unsets it, and it would misdirect tests that make repositories of their own.
cat >"$scratch/bin/git" <<'END'
#!/bin/sh
scratch=${0%/bin/git} place=. last=
for word; do
    case $last:$word in
        -C:/*) place=$word ;;
        -C:*) place=$place/$word ;;
        -c:*) ;;
        *:init | *:clone | *:--git-dir*) exec "$scratch/real/git" "$@" ;;
        *:-*) ;;
        *) break ;;
    esac
    last=$word
done
if [ "$("$scratch/real/git" -C "$place" rev-parse --absolute-git-dir 2>/dev/null)" -ef "$scratch/own" ]; then
    export GIT_DIR="$scratch/repository/.git" GIT_WORK_TREE="$scratch/top"
fi
exec "$scratch/real/git" "$@"
END
chmod +x "$scratch/bin/git"
# pre-commit's hook runs the Python of the person's own environment, which must stay as it is.
export PATH="$scratch/bin:$PATH" GIT_EDITOR=: PYTHONDONTWRITEBYTECODE=1
unset HUSKY

if [ -f "./$in_project" ]; then
    hook=$PWD/$in_project
elif [ -f "$original" ]; then
    hook=$original
elif [ -n "$text" ]; then
    hook=$scratch/hook/$name
    printf %s "$text" >"$hook" && chmod +x "$hook"
else
    echo "superloop: $original is not on this machine" && exit 127
fi
# One script can serve several hooks, and tells them apart by its name.
[ "${hook##*/}" = "$name" ] || { ln -s "$hook" "$scratch/hook/$name" && hook=$scratch/hook/$name; }

set --
if [ "$name" = commit-msg ]; then
    printf %s "$message" >"$dir/COMMIT_EDITMSG"
    set -- "$dir/COMMIT_EDITMSG"
fi
if [ "$kind" = husky ]; then
    # Hooks from before husky 9 begin by reading this file, which only `npm install` makes.
    if [ "$hook" = "$PWD/$in_project" ] && [ ! -d "${hook%/*}/_" ]; then
        mkdir "${hook%/*}/_" && echo '*' >"${hook%/*}/_/.gitignore" && : >"${hook%/*}/_/husky.sh"
    fi
    PATH=$PWD/node_modules/.bin:$PATH sh -e "$hook" "$@"
else
    "$hook" "$@"
fi
