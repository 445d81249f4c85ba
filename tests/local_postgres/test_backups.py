import stat

import pytest

from breakeven.errors import SetupError
from breakeven.local_postgres import back_up, restore, running
from tests.support.postgres import sql

FILL = """
CREATE TABLE alembic_version AS SELECT '1' AS version_num;
CREATE TABLE prices AS SELECT n, md5(n::text) AS name FROM generate_series(1, 5000) AS n
"""


def test_a_restore_replaces_everything_or_nothing(scratch):
    data, file, foreign = scratch / "data", scratch / "my backup", scratch / "foreign"
    with running(data) as url:
        sql(url, "CREATE TABLE unrelated AS SELECT 1")
        back_up(data, foreign)
        sql(url, FILL)
        back_up(data, file)
        sql(url, "DELETE FROM prices WHERE n > 10; CREATE TABLE later AS SELECT 1")
        with pytest.raises(SetupError, match="Stop the service"):
            restore(data, file, replace=True)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    # Cut into the rows: PostgreSQL 17 ends the file with a spare table of contents, which may go missing.
    (scratch / "cut").write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(SetupError, match="--replace"):
        restore(data, file)
    with pytest.raises(SetupError, match="nothing was changed"):
        restore(data, scratch / "cut", replace=True)
    with pytest.raises(SetupError, match="not a backup of Breakeven"):
        restore(data, foreign, replace=True)
    with running(data) as url:
        assert sql(url, "SELECT count(*) FROM prices, later") == [(10,)]

    restore(data, file, replace=True)
    with running(data) as url:
        assert sql(url, "SELECT count(*), to_regclass('later') FROM prices") == [(5000, None)]
        assert sql(url, "SELECT datname FROM pg_database WHERE datname ~ 'breakeven'") == [("breakeven",)]


@pytest.mark.parametrize("content", [b"", b"DROP TABLE prices;", None])
def test_a_file_that_is_no_backup_creates_nothing(scratch, content):
    if content is not None:
        (scratch / "file").write_bytes(content)
    with pytest.raises(SetupError, match="`breakeven backup` wrote"):
        restore(scratch / "data", scratch / "file")
    assert not (scratch / "data").exists()


def test_a_mistyped_data_folder_does_not_overwrite_a_backup_with_an_empty_one(scratch):
    (scratch / "file").write_text("yesterday")
    with pytest.raises(SetupError, match="no database"):
        back_up(scratch / "dta", scratch / "file")
    assert [path.read_text() for path in scratch.iterdir()] == ["yesterday"]
