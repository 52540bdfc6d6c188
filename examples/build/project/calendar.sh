#!/bin/sh
# Date arithmetic for shell scripts.

# days_in_month YEAR MONTH
days_in_month() {
    case $2 in
        2) echo 28 ;;
        4 | 6 | 9 | 11) echo 30 ;;
        *) echo 31 ;;
    esac
}
