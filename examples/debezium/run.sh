#!/bin/sh
# Keeps the view customers up to date from a folder of Debezium's change events, one a line, in any order.
#
#   examples/debezium/run.sh examples/debezium/changes --once
#   weir sql -c 'SELECT * FROM customers'
#
# The columns are stated, because a batch of only deletes shows nothing of "after".
set -eu
here=$(dirname "$0")
changes=$1
shift
exec weir stream --source "$changes" --checkpoint customers-checkpoint \
    --option 'columns=op text, before struct(id bigint), after struct(id bigint, name text, email text), source struct(lsn bigint)' \
    -f "$here/tables.sql" --sql "$(cat "$here/apply.sql")" "$@"
