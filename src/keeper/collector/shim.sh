#!/bin/sh
# Stands before cargo and python on the PATH of a test command. They name every test only when a flag says so.
program=${0##*/}
case $PATH in *"${0%/*}:"*) PATH=${PATH%%"${0%/*}:"*}${PATH#*"${0%/*}:"} ;; esac

case "$program $* " in
    "cargo test "* | "cargo +"*" test "* | "cargo -q test "*) after=test flag=--no-fail-fast ;;
    python*" -m unittest discover "*) after=discover flag=-v ;;
    python*" -m unittest "*) after=unittest flag=-v ;;
    python*"manage.py test "*) after=test flag=-v2 ;;
    *) exec "$program" "$@" ;;
esac

for word; do
    shift
    case $word in
        -q | --quiet | "$flag") ;;
        "$after") set -- "$@" "$word" "$flag" && after=$flag ;;
        *) set -- "$@" "$word" ;;
    esac
done
exec "$program" "$@"
