import json

from tahqiq.cli import summary
from tahqiq.cli.status import status
from tests.end_to_end.harness import write_reciter
from tests.pipeline.builders import prepare, scripted


def test_a_list_that_a_run_shortens_is_whole_where_the_run_says(tmp_path, capsys):
    write_reciter(tmp_path / "audio/A", ayat=[2])
    names = [f"notes{number:03}.doc" for number in range(200)]
    for name in names:
        (tmp_path / "audio/A" / name).touch()
    prepare(project := scripted(tmp_path, listen={"studio": "none"}))

    summary.show_partition(project.survey()[0], None)
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "…" in line)
    assert line.endswith(f"{names[-1]}. (The whole list is in `tahqiq status --json`.)")
    assert sum(name in line for name in names) == 10

    status(project, as_json=True)
    (partition,) = json.loads(capsys.readouterr().out)["partitions"]
    assert ", ".join(names) in partition["notes"]["Other files"]
