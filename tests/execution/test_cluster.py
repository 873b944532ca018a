"""A real scheduler and two workers, on 127.0.0.1."""

import os
import shutil
import subprocess
import sys
import threading
import time

import distributed
import psutil
import pytest

import fairbench
from fairbench import InputError
from helpers import ROOT, numbers, wait_until, write_suite

pytestmark = pytest.mark.slow
_WORKER = "-m distributed.cli.dask_worker --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    # So that `toys` is the copy beside the suite, which the workers can only get from the client.
    monkeypatch.syspath_prepend(tmp_path)  # which also restores the path afterwards
    sys.path[:] = [entry for entry in sys.path if entry != str(ROOT / "tests")]
    monkeypatch.delitem(sys.modules, "toys", raising=False)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = []
    with distributed.LocalCluster(n_workers=0, processes=True, **loopback) as scheduler:

        def add_worker(**environment):
            arguments = [
                sys.executable,
                *_WORKER.split(),
                "--dashboard-address",
                "127.0.0.1:0",
                scheduler.scheduler_address,
            ]
            workers.append(
                subprocess.Popen(arguments, cwd=tmp_path, env=os.environ | environment, stderr=subprocess.DEVNULL)
            )
            wait_until(lambda: len(scheduler.scheduler.workers) == len(workers))
            return workers[-1]

        scheduler.add_worker = add_worker
        try:
            yield scheduler
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_the_same_numbers_and_isolation_when_a_worker_is_lost(cluster, tmp_path):
    tally, workers = tmp_path / "tally", [cluster.add_worker(), cluster.add_worker()]
    tally.touch()
    text = f"""
    seeds = 4
    datasets = ["toys:table"]
    [[cross]]
    learners = [{{ use = "toys:WaitsFor", tally = "{tally}", label = "waits" }}, "toys:Coin", "logistic"]
    [[cross]]
    seeds = 1
    learners = ["toys:Segfaults", "toys:Raises"]
    """
    suite, orphans = write_suite(tmp_path / "study", text), []

    def kill_one_mid_cell():
        wait_until(lambda: len(list(tmp_path.glob("reached-[23]"))) == 2)  # both workers are now inside a cell
        orphans.extend(psutil.Process(workers[0].pid).children())
        workers[0].kill()
        (tmp_path / "go").touch()

    killer = threading.Thread(target=kill_one_mid_cell)
    killer.start()
    remote = fairbench.run(suite, tmp_path / "remote", scheduler=cluster.scheduler_address, timeout=200)
    killer.join()
    assert len(tally.read_text().split()) == 5  # the lost cell ran again
    assert orphans
    assert not [p for p in orphans if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    local = fairbench.run(suite, tmp_path / "local")
    assert remote.cells.status.tolist() == local.cells.status.tolist() == ["ok"] * 12 + ["crashed", "error"]
    assert numbers(remote).equals(numbers(local))
    hanging = write_suite(tmp_path / "study", 'seeds = 1\ndatasets = "toys:table"\nlearners = "toys:HangsNatively"')
    results = fairbench.run(hanging, tmp_path / "hang", scheduler=cluster.scheduler_address, timeout=1)
    assert results.cells.status.tolist() == ["timeout"]


def test_a_worker_with_other_code_is_reported_before_any_cell_starts(cluster, tmp_path, monkeypatch):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        shutil.copy(write_suite(tmp_path / "source", "").with_name("toys.py"), tmp_path / name / "gadget.py")
    with (tmp_path / "there" / "gadget.py").open("a") as file:
        file.write("VERSION = 2\n")
    cluster.add_worker(PYTHONPATH=str(tmp_path / "there"))
    cluster.add_worker()
    monkeypatch.syspath_prepend(tmp_path / "here")
    suite = write_suite(tmp_path / "study", 'datasets = "german"\nlearners = "gadget:Cut"')
    with pytest.raises(InputError) as refused:
        fairbench.run(suite, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert "it lacks gadget" in str(refused.value)
    assert "it has another version of gadget" in str(refused.value)
    assert not list(tmp_path.glob("out/outcomes/*"))


QUICK = 'seeds = 4\ndatasets = "toys:table"\nlearners = "toys:Coin"'


def test_an_adaptive_cluster_starts_from_no_workers_and_grows(tmp_path):
    suite = write_suite(
        tmp_path, QUICK.replace("4", "12").replace('"toys:Coin"', '{ use = "toys:Sleeps", seconds = 1 }')
    )
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, protocol="tcp://", **loopback
    ) as cluster:
        cluster.adapt(minimum=0, maximum=2, interval="3s", target_duration="1s", wait_count=100)
        results = fairbench.run(suite, tmp_path / "out", scheduler=cluster)
        assert len(cluster.workers) == 2
    assert results.cells.status.tolist() == ["ok"] * 12


def test_waiting_for_a_first_worker_is_said_and_ends(cluster, tmp_path, caplog):
    with pytest.raises(InputError, match="no worker joined"):
        fairbench.run(write_suite(tmp_path, QUICK), tmp_path / "out", scheduler=cluster, wait=1)
    assert "Waiting up to 1 s for a worker to join" in caplog.text


def test_when_every_worker_has_gone_the_finished_cells_are_kept(cluster, tmp_path, caplog):
    worker = cluster.add_worker()

    def end_the_worker(done, total):
        worker.kill()

    suite = write_suite(tmp_path / "study", QUICK.replace('"toys:Coin"', '{ use = "toys:Sleeps", seconds = 3 }'))
    with pytest.raises(ConnectionError, match="every worker has left"):
        fairbench.run(suite, tmp_path / "out", scheduler=cluster.scheduler_address, wait=6, progress=end_the_worker)
    assert "Every worker has left. Waiting up to 6 s" in caplog.text
    assert set(fairbench.load(tmp_path / "out").cells.status) == {"ok", "skipped"}


def test_a_client_may_be_passed_and_a_busy_worker_holds_nothing_up(cluster, tmp_path, caplog):
    cluster.add_worker()
    suite = write_suite(tmp_path / "study", QUICK)
    with distributed.Client(cluster, set_as_default=False) as client:
        other_work = client.submit(time.sleep, 600)
        wait_until(lambda: any(client.processing().values()))
        late = threading.Thread(target=lambda: (wait_until(lambda: "other work" in caplog.text), cluster.add_worker()))
        late.start()
        results = fairbench.run(suite, tmp_path / "out", scheduler=client)
        late.join()
        assert (client.status, other_work.done()) == ("running", False)
    assert results.cells.status.tolist() == ["ok"] * 4


def test_a_secured_cluster(tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, security=True, protocol="tls://", **loopback
    ) as cluster:
        results = fairbench.run(write_suite(tmp_path, QUICK), tmp_path / "out", scheduler=cluster)
        with pytest.raises(InputError, match="pass a Client"):
            fairbench.run(write_suite(tmp_path, QUICK), tmp_path / "other", scheduler=cluster.scheduler_address)
    assert results.cells.status.tolist() == ["ok"] * 4


def test_the_data_is_loaded_before_the_cluster_is_asked_for_a_worker(cluster, tmp_path):
    (tmp_path / "noting.py").write_text(
        f"import toys\ndef table(): open({str(tmp_path / 'loaded')!r}, 'w'); return toys.table()"
    )
    suite = write_suite(tmp_path, QUICK.replace("toys:table", "noting:table"))
    with pytest.raises(InputError, match="no worker joined"):
        fairbench.run(suite, tmp_path / "out", scheduler=cluster, wait=0)
    assert (tmp_path / "loaded").exists()
