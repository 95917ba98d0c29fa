import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sqdl.data import download
from sqdl.errors import SqdlError

CONTENT = b"text,label\nfine,positive\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    source = hashlib.sha256(CONTENT).hexdigest(), f"http://127.0.0.1:{server.server_port}/a.csv"
    monkeypatch.setattr(download, "published_files", lambda: {"corpus/a.csv": source})
    monkeypatch.setenv("SQDL_DATA_DIR", str(tmp_path / "data"))
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(server):
    assert download.fetch("corpus/a.csv").read_bytes() == CONTENT
    stop(server)
    assert download.fetch("corpus/a.csv").read_bytes() == CONTENT


def test_without_a_network_the_message_says_what_to_put_where(server, tmp_path):
    stop(server)
    with pytest.raises(SqdlError) as error:
        download.fetch("corpus/a.csv")
    assert f":{server.server_port}/a.csv" in str(error.value)
    assert str(tmp_path / "data/corpus/a.csv") in str(error.value)


def test_a_wrong_download_is_not_kept(server, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"other")
    with pytest.raises(SqdlError, match="checksum"):
        download.fetch("corpus/a.csv")
    assert not (tmp_path / "data/corpus/a.csv").exists()


def test_a_changed_local_file_is_refused_and_left_alone(server):
    path = download.fetch("corpus/a.csv")
    path.write_text("my edits")
    with pytest.raises(SqdlError, match="checksum"):
        download.fetch("corpus/a.csv")
    assert path.read_text() == "my edits"


def test_a_member_of_an_archive_is_taken_out_of_it(server, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.csv", "inner/a.csv")
    digest = hashlib.sha256((tmp_path / "all.tar.gz").read_bytes()).hexdigest()
    files = {
        "corpus/all.tar.gz": (digest, f"http://127.0.0.1:{server.server_port}/all.tar.gz"),
        "corpus/a.csv": (hashlib.sha256(CONTENT).hexdigest(), "corpus/all.tar.gz#inner/a.csv"),
    }
    monkeypatch.setattr(download, "published_files", lambda: files)
    assert download.fetch("corpus/a.csv").read_bytes() == CONTENT
