"""`fairbench.kit.download`, against a loopback server. The datasets' tests cover the ways in which a reply is bad."""

import hashlib
import logging
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairbench import InputError
from fairbench.kit.download import DownloadError, download

CONTENT = b"age,repaid\n31,yes\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()
BODIES = {"file": CONTENT, "held": CONTENT, "other": b"age\n", "empty": b"", "page": b"<html>Rejected</html>"}


class Host(BaseHTTPRequestHandler):
    """Answers /403 with that status and nothing else, and /file with that body."""

    def do_GET(self):
        self.server.asked.append(name := self.path[1:])
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Content-Length", str(len(BODIES.get(name, b""))))
        self.end_headers()
        if name == "held":
            self.server.holding.set()
            self.server.release.wait(60)
        self.wfile.write(BODIES.get(name, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def host(monkeypatch, pauses):
    monkeypatch.delenv("FAIRBENCH_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.asked, server.holding, server.release = [], threading.Event(), threading.Event()
        server.urls = lambda *names: [f"http://127.0.0.1:{server.server_port}/{name}" for name in names]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


def start_download(urls, path):
    """Start a process that prints a line once it is about to download, and then which heavy modules it imported."""
    script = (
        "import sys; from fairbench.kit.download import download; print(flush=True);"
        f"download({urls}, {str(path)!r}, sha256={SHA256!r});"
        "print(*sorted({'filelock', 'pooch', 'requests'} & set(sys.modules)))"
    )
    return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("first", ["403", "404", "503", "202", "page", "empty", "other"])
def test_the_second_address_is_tried_at_once(host, tmp_path, pauses, first):
    assert download(host.urls(first, "file"), tmp_path / "loans.csv", sha256=SHA256).read_bytes() == CONTENT
    assert (host.asked, pauses) == ([first, "file"], [])


def test_the_second_address_is_left_alone_if_the_first_works(host, tmp_path):
    download(host.urls("file", "other"), tmp_path / "loans.csv", sha256=SHA256)
    assert host.asked == ["file"]


def test_a_failure_names_each_address_with_its_own_cause(host, tmp_path, pauses):
    causes = {
        "403": "the server answered 403 Forbidden",
        "202": "the server answered 202 Accepted, and sent no file",
        "empty": "the server sent an empty reply in place of the file",
        "other": f"the file does not have the expected sha256, {SHA256}",
    }
    with pytest.raises(DownloadError) as raised:
        download(host.urls(*causes), tmp_path / "loans.csv", sha256=SHA256)
    assert str(raised.value).split("; ") == [f"{host.urls(name)[0]}: {cause}" for name, cause in causes.items()]
    assert host.asked == [*causes, *["202", "empty"] * 3]
    assert pauses == [1, 2, 3]
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


def test_no_pause_outlasts_the_timeout(host, tmp_path, pauses):
    with pytest.raises(DownloadError, match="503"):
        download(host.urls("503"), tmp_path / "loans.csv", sha256=SHA256, timeout=2)
    assert sum(pauses) < 2


@pytest.mark.parametrize(("error", "tries"), [(ValueError, 1), (OSError, 4)])
def test_a_check_says_whether_to_try_again(host, tmp_path, error, tries):
    def check(path):
        raise error("it has no column sex")

    with pytest.raises(DownloadError, match="file: it has no column sex"):
        download(host.urls("file")[0], tmp_path / "loans.csv", check=check)
    assert len(host.asked) == tries


def test_an_address_and_a_way_to_check_are_required(host, tmp_path):
    with pytest.raises(InputError, match="give sha256 or check"):
        download(host.urls("file"), tmp_path / "loans.csv")
    with pytest.raises(InputError, match="urls is empty"):
        download([], tmp_path / "loans.csv", sha256=SHA256)


def test_four_processes_make_one_request_and_a_later_one_imports_no_downloader(host, tmp_path):
    children = [start_download(host.urls("held"), tmp_path / "loans.csv") for _ in range(4)]
    for child in children:
        child.stdout.readline()
    assert host.holding.wait(60)
    host.release.set()
    printed = [child.communicate(timeout=60)[0] for child in children]
    assert [child.returncode for child in children] == [0] * 4
    assert host.asked == ["held"]
    assert printed.count("filelock pooch requests\n") == 1  # and pooch itself printed nothing
    assert start_download(host.urls("held"), tmp_path / "loans.csv").communicate(timeout=60)[0].strip() == ""


def test_a_killed_download_does_not_block_the_next_which_clears_up(host, tmp_path):
    with start_download(host.urls("held"), tmp_path / "loans.csv") as child:
        assert host.holding.wait(60)
        child.kill()
    assert not (tmp_path / "loans.csv").exists()
    download(host.urls("file"), tmp_path / "loans.csv", sha256=SHA256, timeout=30)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["loans.csv"]


def test_the_timeout_covers_the_wait_for_another_process(host, tmp_path):
    with start_download(host.urls("held"), tmp_path / "loans.csv"):
        assert host.holding.wait(60)
        with pytest.raises(DownloadError, match="another process is still downloading"):
            download(host.urls("file"), tmp_path / "loans.csv", sha256=SHA256, timeout=0.1)
        host.release.set()
    assert host.asked == ["held"]


def test_others_may_read_the_cached_file(host, tmp_path):
    (tmp_path / "ordinary").touch()
    path = download(host.urls("file"), tmp_path / "loans.csv", sha256=SHA256)
    assert path.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_each_refusal_and_download_is_logged(host, tmp_path, caplog):
    first, second = host.urls("403", "file")
    with caplog.at_level(logging.INFO, "fairbench"):
        download([first, second], str(tmp_path / "loans.csv"), sha256=SHA256)
    assert caplog.messages == [
        f"{first}: the server answered 403 Forbidden",
        f"downloading loans.csv (0.0 MB) from {second}",
    ]
