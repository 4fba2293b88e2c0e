#!/bin/sh
# -P keeps Python from importing modules from the current directory, which a user may control.
exec /usr/lib/janitor/bin/python -P -m janitor "$@"
