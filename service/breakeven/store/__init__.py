"""Tables, queries and migrations.

Each collection has an append-only table, in which a row stores a value, retires an id or withdraws a price
entry. The table `heads` holds each id's last version. Writers lock its rows in the order of their ids, so
they take turns and cannot deadlock. An import is planned from a snapshot, by `catalog/import_plan.py`, and
is planned again under its locks only if another write came between.

A document is stored as JSONB with a `schema_version`, which a release raises when it adds or changes a
field. A price is stored in real columns, with constraints. Windows and invoices' lines have no versions,
and are replaced under a lock.

Every query goes through `database.py`. `transaction` is for writes, and `snapshot` for reads that must
agree with one another. `fetch` is for small reads, and has a connection of its own, so it never waits
behind writes. Its callers share a read that has not been sent yet, so one round trip serves many requests
and none gets a stale answer.

Caches are bounded, and keyed by version or content, so replicas cannot disagree. The exception is the list
of keys, which a worker trusts for half a second. `breakeven keys` waits that long before it returns.

Migrations and the starter set run in one transaction under an advisory lock, so replicas may start
together.
"""
