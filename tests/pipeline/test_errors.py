import sys

from tests.end_to_end.harness import tahqiq, write_config, write_reciter

WITH_A_HISTORY_THAT_FILLS_UP = """
from pathlib import Path
import sqlalchemy
from tahqiq.cli.app import main

@sqlalchemy.event.listens_for(sqlalchemy.engine.Engine, "connect")
def leave_no_room(connection, record):
    if Path("out/stages").exists():
        connection.execute("PRAGMA max_page_count = 1")

main()
"""


def test_a_disk_that_fills_up_under_the_history_is_told_in_plain_words(tmp_path):
    write_reciter(tmp_path / "audio/A")
    write_config(tmp_path)
    command = [sys.executable, "-c", WITH_A_HISTORY_THAT_FILLS_UP]
    said = tahqiq("run", cwd=tmp_path, status=1, command=command).stderr
    assert "is full or failing. Make room and run again" in said.splitlines()[-1]
    assert "sql" not in said.lower()
