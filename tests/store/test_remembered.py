import asyncio

from sqlalchemy import text

from breakeven.store.database import Database
from breakeven.store.remembered import RememberedReads
from tests.support.postgres import sql

PRICE = text("SELECT price, clock_timestamp() FROM prices WHERE id = :id")


def test_a_read_is_remembered_until_any_connection_commits_a_write(empty_database_url):
    sql(empty_database_url, "CREATE TABLE prices AS SELECT id, 10 * id AS price FROM generate_series(1,2) id")

    async def read(database, record_id):
        [row] = await RememberedReads(database).fetch(PRICE, id=record_id)
        return row

    async def check():
        reader, writer = Database(empty_database_url), Database(empty_database_url)
        # Other tests write to the same server, and each write makes the next read a fresh one.
        reads = [await read(reader, 1) for _ in range(200)]
        assert len({read_at for _, read_at in reads}) < len(reads)
        assert [(await read(reader, each)).price for each in (1, 2)] == [10, 20]
        async with writer.transaction() as connection:
            await connection.execute(text("UPDATE prices SET price = 11 WHERE id = 1"))
            assert (await read(reader, 1)).price == 10
        assert (await read(reader, 1)).price == 11
        await asyncio.gather(reader.close(), writer.close())

    asyncio.run(check())
