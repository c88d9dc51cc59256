#!/usr/bin/env bash
# The loop that radar is measured against: GNU parallel, one multiplexed SSH connection and git
# worktrees. Each task is checked, then merged and checked again, one merge at a time.
#
# Usage: script.sh CLONE SSH_CONFIG HOST FOLDER_ON_HOST TASKS SLOTS fresh|pooled ACCEPT
# In ACCEPT, {} stands for the task's name. `pooled` keeps one worktree per slot on both sides.
# Prints the seconds that the tasks took, without connecting or sending the repository.
set -euo pipefail
export clone=$1 host=$3 far=$4 mode=$7 accept=$8 near=$1.$7 batch=job$$
export GIT_SSH_COMMAND="ssh -F $2 -S $near/link" GIT_SSH_VARIANT=ssh
count=$5 slots=$6

there() { $GIT_SSH_COMMAND -n "$host" "cd $far && $1"; }

# Adding and removing worktrees races with git's other commands.
persist() { "$@" 2>/dev/null || { sleep 0.05 && "$@" 2>/dev/null; } || { sleep 0.2 && "$@"; }; }

check() { (cd "$1" && sh -c "${accept//\{\}/$2}"); }

job() {
    set -e
    local name=$batch-$1 tree=$batch-$1 tidy=true base
    if [[ $mode == pooled ]]; then tree=slot$2 tidy="git clean -qffdx"; fi
    cd "$clone"
    base=$(git rev-parse main)
    persist git push -qf "$host:$far/git" "$base:refs/bases/$2"
    there "{ test -d $tree || flock lock git -C git worktree add -q --no-checkout --detach ../$tree $base; } &&
        cd $tree && git checkout -qfB $name $base && $tidy && sh -c 'echo $name >$name.txt' &&
        git add -A && git -c user.name=agent -c user.email=agent@localhost commit -qm $name"

    persist git fetch -q --no-tags --no-write-fetch-head "$host:$far/git" "$name:refs/jobs/$name"
    [[ -d $near/$tree ]] ||
        flock "$near/trees" git worktree add -q --no-checkout --detach "$near/$tree" "refs/jobs/$name"
    (cd "$near/$tree" && git checkout -qf --detach "refs/jobs/$name" && $tidy)
    check "$near/$tree" "$name"
    {
        flock 8
        git merge -q --no-ff -m "Merge $name" "refs/jobs/$name" >/dev/null
        check . "$name" || git reset -q --hard HEAD^
    } 8>"$near/merge"

    if [[ $mode == fresh ]]; then
        rm -rf "${near:?}/$tree"
        flock "$near/trees" git worktree remove --force "$near/$tree"
        there "rm -rf $tree && flock lock git -C git worktree remove --force ../$tree &&
            git -C git update-ref -d refs/heads/$name"
    fi
}
export -f there persist check job

mkdir -p "$near"
$GIT_SSH_COMMAND -M -N "$host" &
trap 'kill $!; wait' EXIT
until [[ -S $near/link ]]; do sleep 0.01; done
there "git init -q --bare git"
git -C "$clone" push -qf "$host:$far/git" main:refs/heads/main

began=$EPOCHREALTIME
seq "$count" | parallel --will-cite -j "$slots" job {} '{%}' >&2
ended=$EPOCHREALTIME
[[ $(git -C "$clone" ls-tree --name-only main | grep -c "^$batch-") == "$count" ]]
awk "BEGIN { print $ended - $began }"
