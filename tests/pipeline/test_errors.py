import pytest
import sqlalchemy

from tahqiq.core.errors import describe


def test_a_full_history_is_told_as_a_full_disk(tmp_path):
    with sqlalchemy.create_engine(f"sqlite:///{tmp_path}/runs.db").connect() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(sqlalchemy.exc.OperationalError) as caught:
            connection.exec_driver_sql("CREATE TABLE runs (id)")
    assert describe(caught.value).startswith("The disk that holds the history of runs is full.")
