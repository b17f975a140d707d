"""Drives asyncpg against the server in libpq's variables."""

import asyncio
import os
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import asyncpg

VALUES = {
    "boolean": True, "smallint": -2, "integer": 70000, "bigint": 2**62, "real": 0.5, "float8": 1e-300,
    "numeric(9,2)": Decimal("-1.25"), "text": "é'", "bytea": b"\x00\xff", "date": date(2024, 2, 29), "time": time(1, 2, 3, 4),
    "timestamp": datetime(1999, 1, 2, 3, 4), "timestamptz": datetime(2024, 1, 2, tzinfo=timezone.utc),
    "interval": timedelta(days=-3, seconds=4.5), "json": "[1]", "jsonb": "[2]",
}


def same(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


async def fails(error, action):
    try:
        await action
    except error:
        return
    raise AssertionError("it succeeded")


async def main():
    async with asyncpg.create_pool(min_size=1, max_size=2) as pool:
        for name, value in VALUES.items():
            same(tuple(await pool.fetchrow(f"SELECT $1::{name}, $2::{name}[]", value, [value, None])), (value, [value, None]))
        async with pool.acquire() as connection:
            prepared = await connection.prepare("SELECT set_config($1, $2, false)")
            same(await prepared.fetchval("application_name", "renamed"), "renamed")
            same(connection.get_settings().application_name, "renamed")
        await pool.execute("CREATE TABLE t (id int PRIMARY KEY, tags bigint[])")
        same(await pool.fetchval("SELECT table_name FROM information_schema.tables WHERE table_schema = $1", "public"), "t")
        await pool.executemany("INSERT INTO t VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET tags = excluded.tags", [(1, [1]), (1, [2])])
        await pool.copy_records_to_table("t", records=[(2, [3, 4]), (3, [])])
        same([tuple(row) for row in await pool.fetch("SELECT * FROM t WHERE id = ANY($1) ORDER BY id", [1, 2])], [(1, [2]), (2, [3, 4])])
        await fails(asyncpg.UniqueViolationError, pool.execute("INSERT INTO t VALUES ($1)", 1))
        endless = asyncio.create_task(pool.fetch(os.environ["ENDLESS"]))
        while not await pool.fetch("SELECT FROM system.queries WHERE sql = $1 AND state = 'running'", os.environ["ENDLESS"]):
            await asyncio.sleep(0.01)
        endless.cancel()
        await fails(asyncio.CancelledError, endless)
        same(await pool.fetchval("SELECT count(*) FROM t"), 3)
    print("passed")


asyncio.run(main())
