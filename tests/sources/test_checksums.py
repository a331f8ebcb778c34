import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.sources import checksums
from tahqiq.sources.checksums import ChecksumReader
from tahqiq.store import Store
from tests.sources.builders import Run, md5, put, reasons, sha256

MD5, SHA = md5("a"), sha256("a")


def read(folder, text, name="000_checksum.md5"):
    put(folder, "a b.mp3", "other.mp3")
    put(folder, name, data=text)
    return ChecksumReader(Store()).read(Store().list(str(folder)).files)


def digests(listed):
    return {path: [c.digest for c in found] for path, found in listed.by_location.items()}


@pytest.mark.parametrize(
    "text",
    [
        f"{MD5}  a b.mp3",
        f"{MD5} *Husary/a b.mp3\n",
        f"{MD5} *Its_Name_Before/a b.mp3\n",
        f"{MD5}  ./a b.mp3\n",
        f"{MD5}\ta b.mp3 \n",
        f"{MD5}  /srv/data/Husary/a b.mp3\n",
        f"\ufeff; made by a tool\r\n\r\n{MD5.upper()} *Husary\\A B.MP3\r\n",
        f"{MD5}  a b.mp3\r\n".encode("utf-16"),
        f"; créé sous Windows\r\n{MD5}  a b.mp3\r\n".encode("cp1252"),
        f"md5,file,\r\n{MD5},a b.mp3,\r\n,,\r\n",
        f'"{MD5}";"";"*Husary/a b.mp3"\r\n',
        f'"{MD5}  a b.mp3",,\r\n',
        f"File;MD5\r\na b.mp3;{MD5}\r\n#other.mp3;{MD5}\r\n;{MD5}  other.mp3\r\n",
        f"MD5 (a b.mp3) = {MD5}\n",
        f"MD5(a b.mp3)= {MD5}\n",
        f"{MD5}  D:\\Backup\\Other name\\a b.mp3\r\n",
        f"MD5 hash of D:\\x\\a b.mp3:\r\n{MD5}\r\nCertUtil: -hashfile command completed.\r\n",
        f"MD5 hash of file a b.mp3:\r\n{bytes.fromhex(MD5).hex(' ')}\r\nCertUtil: done.\r\n",
        f"Algorithm : MD5\r\nHash      : {MD5}\r\nPath      : C:\\Husary\\a b.mp3\r\n",
        f"file,bytes,md5,seconds\r\na b.mp3,7,{MD5},2.5\r\n",
        f"md5;size;name\r\n{MD5};7;a b.mp3\r\n",
        f"Algorithm  Hash  Path\n---  ---  ---\nMD5   {MD5.upper()}   C:\\data\\Husary\\a b.mp3\n",
        f'"Algorithm","Hash","Path"\r\n"MD5","{MD5}","C:\\Husary\\a b.mp3"\r\n',
    ],
)
def test_every_form_of_a_line_means_the_same(tmp_path, text):
    listed = read(tmp_path / "Husary", text)
    assert digests(listed) == {f"{tmp_path}/Husary/a b.mp3": [MD5]}
    assert not listed.faults


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("SHA256SUMS", f"{SHA}  a b.mp3\n"),
        ("sha256sums.txt", f"SHA256 (a b.mp3) = {SHA}\n"),
        ("sha256.txt", f"{SHA}  a b.mp3\n"),
        ("checksums.csv", f"file,md5,sha256\na b.mp3,{MD5},{SHA}\n"),
        ("all.sha256", f"{SHA}  a b.mp3\n"),
        ("a b.mp3.sha256", f"{SHA}\n"),
        ("a b.mp3.sha256", f"{SHA}  -\n"),
        ("a b.mp3.sha256", f"SHA256 hash of a b.mp3:\r\n{SHA}\r\nCertUtil: done.\r\n"),
    ],
)
def test_sha256_lists(tmp_path, name, text):
    assert digests(read(tmp_path, text, name)) == {f"{tmp_path}/a b.mp3": [SHA]}


@pytest.mark.parametrize("prefix", ["", "Husary/", "Renamed/"])
def test_a_superseded_file_does_not_speak_for_the_current_one(tmp_path, prefix):
    text = f"{md5('old')} *{prefix}old/a b.mp3\n{MD5} *{prefix}a b.mp3\n"
    assert digests(read(tmp_path / "Husary", text)) == {f"{tmp_path}/Husary/a b.mp3": [MD5]}


@pytest.mark.parametrize("old", ["000_oldchecksum.md5", "000_checksum_old.md5", "md5.sum"])
def test_an_old_list_speaks_only_where_the_current_one_is_silent(tmp_path, old):
    lines = (f"{md5('old')}  {name}\n" for name in ("a b.mp3", "other.mp3", "gone.mp3"))
    put(tmp_path, old, data="".join(lines))
    assert digests(read(tmp_path, f"{MD5}  a b.mp3")) == {
        f"{tmp_path}/a b.mp3": [MD5],
        f"{tmp_path}/other.mp3": [md5("old")],
    }


@pytest.mark.parametrize("name", ["md5.txt", "checksums.csv", "Hashes.txt"])
@pytest.mark.parametrize("folder", ["/mnt/disk/quran/A/112/", "E:\\Quran\\a\\112\\"])
def test_a_list_from_another_machine_finds_a_damaged_file(tmp_path, name, folder):
    put(tmp_path / "corpus/A/112", "1.mp3", "2.mp3")
    put(tmp_path / "corpus", name, data=f"{md5('1.mp3')}  {folder}1.mp3\n{MD5}  {folder}2.mp3\n")
    assert reasons(Run(tmp_path).clips()) == {"1.mp3": None, "2.mp3": "checksum"}


def test_a_file_must_match_every_list(tmp_path):
    put(tmp_path, "SHA256SUMS", data=f"{SHA}  a b.mp3")
    listed, path = read(tmp_path, f"{MD5}  a b.mp3"), f"{tmp_path}/a b.mp3"
    assert listed.mismatch(path, SHA, MD5) is None
    assert "000_checksum.md5" in listed.mismatch(path, SHA, md5("b")).detail
    assert "SHA256SUMS" in listed.mismatch(path, sha256("b"), MD5).detail


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<html>404</html>", "holds no MD5"),
        (f"{MD5}  other.mp3\n{MD5[:20]}", "line 2"),
        (f"{MD5}  /srv/a b.flac", "matches no file"),
        ("x" * 2000, "limit"),
    ],
)
def test_a_faulty_list_is_a_warning_and_vouches_for_nothing_else(tmp_path, monkeypatch, text, said):
    monkeypatch.setattr(checksums, "MAX_LIST_BYTES", 1000)
    fault, unverified = read(tmp_path, text).notes([f"{tmp_path}/a b.mp3"])
    assert fault.is_warning
    assert said in fault.text
    assert "unverified" in unverified.text


@given(st.lists(st.sampled_from([MD5, SHA, *' *\\/.\n\0(),"é', "..", "MD5", " = "]), max_size=14))
def test_no_other_line_disturbs_a_good_one(tmp_path_factory, pieces):
    folder = tmp_path_factory.getbasetemp() / "lists"
    listed = read(folder, f"{MD5}  a b.mp3\n{''.join(pieces)}")
    assert digests(listed)[f"{folder}/a b.mp3"] == [MD5]
