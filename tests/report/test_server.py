import pytest
from starlette.testclient import TestClient

from tahqiq.review import decision_log
from tahqiq.review.report.rendering import project_key
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import Store
from tests.report.corpus import CUT, DAMAGED, ORDINARY, TALK, WRONG

OWN = "http://127.0.0.1:3001"
NOON = "2025-01-01T12:00:00Z"


@pytest.fixture
def client(workplace):
    with TestClient(workplace.app(), OWN, headers={"Origin": OWN}) as opened:
        opened.params = {"project": project_key(workplace.config)}
        yield opened


def on(workplace, id_, action, at=NOON, **fields):
    return {"sha256": workplace.run()[id_]["sha256"], "action": action, "at": at, **fields}


def stored(workplace):
    return [decision.action for decision in read_decisions(workplace.config, Store())]


def test_only_its_own_page_may_write_and_only_its_own_names_may_read(workplace, client):
    decision = on(workplace, ORDINARY, "reject")
    for path in "/decide", "/run":
        for origin in "http://127.0.0.1:3002", "http://other.test", "null", "":
            assert client.post(path, json=decision, headers={"Origin": origin}).status_code == 403
        assert client.post(path, json=decision, params={"project": "other"}).status_code == 409
    assert client.get("/", headers={"Host": "other.test:3001"}).status_code == 400
    assert client.get("/").headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert (stored(workplace), client.get("/state").json()["run"]["status"]) == ([], "idle")


def test_it_serves_a_rows_sound_in_ranges_and_no_other_file(workplace, client):
    def get(path, clip, **options):
        return client.get(path, params={"clip": clip}, **options)

    part = get("/sound", f"talks/{TALK}", headers={"Range": "bytes=0-3"})
    assert (part.status_code, part.content) == (206, b"RIFF")
    assert len(get("/recording", f"default/{CUT}").content) == 44 + 11 * 16_000 * 2
    assert "an HTML or XML page" in get("/sound", f"default/{DAMAGED}").text
    for clip in workplace.config_path, "default/../tahqiq.yaml", f"talks/{ORDINARY}":
        assert get("/sound", str(clip)).status_code == 404
    assert get("/recording", f"default/{ORDINARY}").status_code == 404
    assert client.get("/assets/page.py").status_code == 404


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": "qul a'udhu"}, "must be in Arabic letters"),
        ({"sura": 114, "aya": 9}, "no ayah 114:9"),
        ({"sura": 2, "aya": 1, "aya_end": 286}, "Nobody says"),
        ({"text": "قل", "at": None}, "needs its time"),
        ({"text": "ق" * 200_000}, "at most"),
    ],
)
def test_an_impossible_decision_is_refused_with_its_cause(workplace, client, fields, message):
    answer = client.post("/decide", json=on(workplace, WRONG, "relabel") | fields)
    assert (answer.status_code, message in answer.text, stored(workplace)) == (422, True, [])


def test_a_decision_that_comes_late_or_twice_changes_nothing(workplace, client, monkeypatch):
    monkeypatch.setattr(decision_log, "_DECISIONS_IN_A_FILE", 1)
    earlier = on(workplace, WRONG, "reject")
    for decision in earlier, earlier | {"action": "accept", "at": "2025-01-01T12:01:00Z"}, earlier:
        assert client.post("/decide", json=decision).status_code == 204
    assert stored(workplace) == ["reject", "accept"]
    assert len([*workplace.decisions.glob("*.json")]) == 3


def test_a_decision_that_cannot_be_written_is_not_said_to_be_saved(workplace, client):
    decision = on(workplace, WRONG, "reject")
    workplace.decisions.write_text("A file is in the folder's place.")
    try:
        assert client.post("/decide", json=decision).status_code == 503
        assert client.get("/state").json()["decisions"] == []
    finally:
        workplace.decisions.unlink()
