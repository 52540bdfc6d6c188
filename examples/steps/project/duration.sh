#!/bin/sh
# Lengths of time.

# in_words SECONDS
in_words() {
    echo "$(($1 / 60)) min $(($1 % 60)) s"
}
