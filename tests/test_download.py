import io
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import run_cli

import vocaps
from vocaps.corpus.download import download


@pytest.fixture
def mirror():
    """Serves an archive with members that point outside it, and drops the first request halfway."""
    buffer, ranges = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("wav/03a01Fa.wav", "../escaped.txt", "/absolute.txt"):
            archive.writestr(name, vocaps.SAMPLE.read_bytes())
    content = buffer.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            ranges.append(start)
            if start >= len(content):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            return self.wfile.write(content[start : 5000 if len(ranges) == 1 else None])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/corpus.zip", ranges
        server.shutdown()


def test_a_download_resumes_and_stays_in_its_folder(mirror, tmp_path):
    url, ranges = mirror
    command = ("corpus", "download", "emodb", tmp_path / "emodb", "--url", url)
    assert "run again to resume" in run_cli(*command).stderr
    assert not list(tmp_path.iterdir())
    assert "CC0" in run_cli(*command).stderr
    assert ranges == [0, 5000]
    assert [entry.name for entry in tmp_path.iterdir()] == ["emodb"]
    assert (tmp_path / "emodb/escaped.txt").exists()
    assert "emodb: 1 clips" in run_cli("corpus", tmp_path / "emodb").stdout
    again = run_cli(*command)
    assert (again.returncode, ranges) == (0, [0, 5000])
    assert "already holds emodb" in again.stderr


def test_the_next_download_clears_what_a_killed_one_left(mirror, tmp_path):
    url, ranges = mirror
    ranges.append(0)
    script = (
        "import os, sys, zipfile; from vocaps.corpus.download import download; whole = zipfile.ZipFile.extractall;"
        "zipfile.ZipFile.extractall = lambda *given: (whole(*given), os._exit(9)); download('emodb', *sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "emodb", url]).returncode == 9
    assert [entry.name[0] for entry in tmp_path.iterdir()] == ["."]
    (old := tmp_path / ".vocaps-abcd1234/corpus").mkdir(parents=True)
    os.utime(old, (0, 0))
    download("emodb", tmp_path / "emodb", url)
    assert [entry.name for entry in tmp_path.iterdir()] == ["emodb"]


@pytest.mark.parametrize(("name", "message"), [("notes.txt", "already exists"), ("03a01Fa.wav", "only 1 of .* 535")])
def test_a_folder_without_the_whole_corpus_is_left_alone(mirror, tmp_path, name, message):
    (tmp_path / name).write_text("mine")
    with pytest.raises(vocaps.CorpusError, match=message):
        download("emodb", tmp_path, mirror[0])
    assert (tmp_path / name).read_text() == "mine"


def test_a_download_with_the_wrong_checksum_is_refused(mirror, tmp_path):
    results = [run_cli("corpus", "download", "ravdess", "--url", mirror[0], cwd=tmp_path) for _ in range(2)]
    assert "MD5" in results[1].stderr
    assert not list(tmp_path.iterdir())
