"""The `openml` dataset, against recorded replies on a loopback server."""

import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairbench import InputError
from fairbench.core.parameters import check_arguments
from fairbench.kit import download
from fairbench_plugins.user_data.remote import openml

DESCRIPTION, PARQUET, ARFF = "/api/v1/xml/data/40945", "/datasets/titanic.pq", "/titanic.arff"
KEY = "0123abcd"
TITANIC = {
    "id": 40945,
    "sensitive": "sex",
    "privileged": "female",
    "drop": ["name", "ticket", "cabin", "boat", "body", "home.dest"],
}


class Replies(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.queries[path] = query
        self.server.asked.append(path)
        usual = self.server.replies.get(path, (404, b"<html>Not found<p></html>"))
        status, body = self.server.once.pop(path, usual)
        if status == "silent":
            self.server.finished.wait()
        elif status == "trickle":
            self.send_response(200)
            self.end_headers()
            with suppress(ConnectionError):
                while not self.server.finished.wait(0.02):
                    self.wfile.write(b" ")
        elif status != "hang up":
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def recorded(shared):
    return shared / "reference" / "openml-replies"


@pytest.fixture
def server(recorded, tmp_path, monkeypatch, pauses):
    for variable in ("XDG_CONFIG_HOME", "OPENML_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    from openml import config

    with ThreadingHTTPServer(("127.0.0.1", 0), Replies) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        description = (recorded / "40945-titanic" / "description.xml").read_text()
        description = re.sub(r"(<oml:\w*url>)[^<]*", rf"\g<1>{address}{PARQUET}", description)
        description = description.replace(f"{PARQUET}</oml:url>", f"{ARFF}</oml:url>")
        server.replies = {
            DESCRIPTION: (200, description.encode()),
            PARQUET: (200, (recorded / "40945-titanic" / "dataset_40945.pq").read_bytes()),
            ARFF: (200, (recorded / "40945-titanic" / "dataset.arff").read_bytes()),
        }
        server.asked, server.queries, server.once, server.finished = [], {}, {}, threading.Event()
        monkeypatch.setattr(config, "server", f"{address}/api/v1/xml")
        monkeypatch.setattr(config, "apikey", "")
        config.set_root_cache_directory(tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("FAIRBENCH_OFFLINE", "0")
        server.cache = Path(config.get_cache_directory(), "datasets")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.finished.set()
        server.shutdown()


def cached(server):
    return [path for path in server.cache.iterdir() if path.suffix != ".lock"]


def assert_titanic(data):
    assert (len(data), data.y.sum(), data.sensitive_features.sum()) == (1309, 500, 466)
    assert data.X["sibsp"].dtype == "int64"
    assert data.X["age"].isna().sum() == 263


def test_downloads_once(server, monkeypatch):
    first = openml(**TITANIC)
    assert_titanic(first)
    assert openml(**TITANIC).fingerprint == first.fingerprint
    monkeypatch.setenv("FAIRBENCH_OFFLINE", "1")
    assert openml(**TITANIC, target="pclass", favorable=[1]).y.sum() == 323
    assert server.asked == [DESCRIPTION, PARQUET]


def test_offline_asks_nothing(server, monkeypatch):
    monkeypatch.setenv("FAIRBENCH_OFFLINE", "1")
    with pytest.raises(FileNotFoundError, match="FAIRBENCH_OFFLINE"):
        openml(**TITANIC)
    assert server.asked == []


def test_uses_what_the_client_cached_and_drops_what_openml_ignores(server, recorded):
    (folder := server.cache / "40945").mkdir(parents=True)
    shutil.copy(recorded / "40945-titanic" / "dataset_40945.pq", folder)
    ignored = b"<oml:row_id_attribute>name</oml:row_id_attribute><oml:ignore_attribute>fare</oml:ignore_attribute>"
    description = server.replies[DESCRIPTION][1].replace(b"<oml:file_id>", ignored + b"<oml:file_id>")
    (folder / "description.xml").write_bytes(description)
    data = openml(**TITANIC | {"drop": TITANIC["drop"][1:]})
    assert_titanic(data)
    assert data.columns == ["pclass", "sex", "age", "sibsp", "parch", "embarked"]
    assert server.asked == []


@pytest.mark.parametrize("absent", [PARQUET, ARFF])
def test_an_ignored_column_may_be_absent_but_one_that_the_user_drops_may_not(server, absent):
    del server.replies[absent]
    marks = b"<oml:row_id_attribute>row</oml:row_id_attribute><oml:ignore_attribute>gone,Fare</oml:ignore_attribute>"
    description = server.replies[DESCRIPTION][1].replace(b"<oml:file_id>", marks + b"<oml:file_id>")
    server.replies[DESCRIPTION] = (200, description)
    assert openml(**TITANIC).columns == ["pclass", "sex", "age", "sibsp", "parch", "embarked"]
    for name in ("cabbin", "gone"):
        with pytest.raises(InputError, match=f"unknown column '{name}'"):
            openml(**TITANIC | {"drop": [*TITANIC["drop"], name]})


def test_a_config_object_with_no_key_is_enough(server, monkeypatch, tmp_path):
    """In openml 0.16, `config` is an object and not a module."""
    from openml import config

    folder = tmp_path / "elsewhere" / server.cache.parent.relative_to(tmp_path)
    manager = SimpleNamespace(server=config.server, apikey=None, get_cache_directory=lambda: str(folder))
    monkeypatch.setattr("openml.config", manager)
    assert_titanic(openml(**TITANIC))
    assert (folder / "datasets/40945/dataset_40945.pq").is_file()
    assert server.queries[DESCRIPTION] == ""


def test_several_workers_ask_for_each_file_once(server):
    with ThreadPoolExecutor(4) as workers:
        assert list(workers.map(lambda _: len(openml(**TITANIC)), range(4))) == [1309] * 4
    assert server.asked == [DESCRIPTION, PARQUET]


def test_the_client_finds_what_we_cached(server):
    from openml.datasets import get_dataset

    openml(**TITANIC)
    assert get_dataset(40945, download_data=True).get_data()[0].shape == (1309, 14)
    assert server.asked == [DESCRIPTION, PARQUET]


def test_parquet_is_enough(server):
    del server.replies[ARFF]
    assert_titanic(openml(**TITANIC))


@pytest.mark.parametrize("fault", ["absent", "cut", "undescribed", "skipped", "silent"])
def test_arff_stands_in_for_parquet_and_gives_the_same_dataset(server, monkeypatch, fault):
    expected = openml(**TITANIC).fingerprint
    shutil.rmtree(server.cache)
    if fault == "undescribed":
        server.replies[DESCRIPTION] = (200, server.replies[DESCRIPTION][1].replace(b"parquet_url", b"other"))
    elif fault == "skipped":
        monkeypatch.setenv("OPENML_SKIP_PARQUET", "true")
    else:
        cut = server.replies[PARQUET][1][:-9]
        server.replies[PARQUET] = {"absent": (404, b""), "cut": (200, cut), "silent": ("silent", b"")}[fault]
    assert openml(**TITANIC, timeout=6).fingerprint == expected
    assert {path.name for path in (server.cache / "40945").iterdir()} == {"dataset.arff", "description.xml"}


@pytest.mark.parametrize("path", [DESCRIPTION, PARQUET, ARFF])
@pytest.mark.parametrize(
    "reply",
    [
        (502, b"<html><body>Bad gateway</body></html>"),
        (200, b"<html><body>Back soon</body></html>"),
        (412, b'<oml:error xmlns:oml="http://openml.org/openml"><oml:code>107</oml:code></oml:error>'),
        ("hang up", b""),
    ],
    ids=lambda reply: str(reply[0]),
)
def test_an_error_that_may_pass_is_tried_again(server, path, reply):
    del server.replies[PARQUET if path == ARFF else ARFF]
    server.once[path] = reply
    assert_titanic(openml(**TITANIC))
    assert server.asked.count(path) == 2


@pytest.mark.parametrize(("fault", "tries"), [("does not exist", 1), ("checksum", 4), ("404", 1), ("503", 4)])
def test_a_failure_is_explained_and_not_cached(server, recorded, fault, tries):
    del server.replies[PARQUET]
    if fault == "does not exist":
        error = recorded / "errors" / "352-delete-unknown-dataset.xml"
        server.replies[DESCRIPTION] = (412, error.read_bytes())
    elif fault == "checksum":
        server.replies[ARFF] = (200, server.replies[ARFF][1].replace(b"Allen", b"Alien"))
    else:
        server.replies[ARFF] = (int(fault), b"")
    with pytest.raises(ConnectionError, match=f"40945 could not be fetched .*{fault}"):
        openml(**TITANIC)
    assert server.asked.count(server.asked[-1]) == tries
    assert cached(server) == []


@pytest.mark.parametrize("path", [DESCRIPTION, ARFF])
@pytest.mark.parametrize("manner", ["silent", "trickle"])
def test_the_timeout_holds(server, path, manner):
    del server.replies[PARQUET]
    server.replies[path] = (manner, b"")
    with pytest.raises(TimeoutError, match=r"within 0\.5 s"):
        openml(**TITANIC, timeout=0.5)
    assert cached(server) == []


def test_a_deactivated_dataset_warns_on_every_load(server):
    server.replies[DESCRIPTION] = (200, server.replies[DESCRIPTION][1].replace(b">active<", b">deactivated<"))
    for _ in range(2):
        with pytest.warns(UserWarning, match="40945 is deactivated"):
            assert_titanic(openml(**TITANIC))


def test_the_key_reaches_openml_alone_and_no_message(server, monkeypatch, caplog):
    monkeypatch.setattr("openml.config.apikey", KEY)
    monkeypatch.setattr(download, "PROGRESS_SECONDS", 0)
    caplog.set_level(logging.INFO, "fairbench")
    del server.replies[PARQUET]
    openml(**TITANIC)
    assert server.queries == {DESCRIPTION: f"api_key={KEY}", PARQUET: "", ARFF: f"api_key={KEY}"}
    assert "downloading dataset.arff (0.1 MB) from http://127.0.0.1" in caplog.text
    assert "dataset.arff: 0.1 MB so far" in caplog.messages

    with socket.socket() as deaf:  # a refusal quotes the address
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr("openml.config.server", f"http://127.0.0.1:{deaf.getsockname()[1]}/api/v1/xml")
        with pytest.raises(ConnectionError, match=r"api_key=\.\.\.") as raised:
            openml(**TITANIC)
    assert KEY not in str(raised.value) + caplog.text


def test_settings_made_in_python_reach_another_process(server, monkeypatch, tmp_path):
    from openml import config

    monkeypatch.setattr(config, "apikey", KEY)
    monkeypatch.chdir(tmp_path)
    config.set_root_cache_directory("chosen")
    environment = openml.fairbench_environment()
    assert config.server in environment.values()
    script = (
        f"import sys; from {openml.__module__} import openml; assert openml.fairbench_environment() == {{}};"
        f"print(len(openml(**{TITANIC})), 'openml' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, cwd="/", text=True)
    assert printed.split() == ["1309", "False"]
    assert server.queries[DESCRIPTION] == f"api_key={KEY}"
    assert Path(config.get_cache_directory(), "datasets/40945/dataset_40945.pq").is_file()


def test_options_are_checked_before_a_run():
    check_arguments(openml, TITANIC)
    for wrong in ({"id": "titanic"}, {"timeout": 0}, {"sheet": "a"}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            check_arguments(openml, TITANIC | wrong)
