import re

import pytest

from fairbench import InputError
from fairbench.api import plan
from fairbench.suite.source import shipped_suites
from helpers import write_suite

BASE = 'datasets = ["german"]\n'


def labels(folder, text):
    return list(dict.fromkeys(cell.method.label for cell in plan(write_suite(folder, BASE + text)).cells))


def test_crosses_grids_and_labels(tmp_path):
    text = """
    learners = ["logistic"]
    [[cross]]
    selectors = ["none", "osfs", { use = "sfcf-ad1", max_k = 2, alpha = 0.05 }]
    [[cross]]
    mitigations = ["none", "reweighing"]
    [[cross]]
    protocol = "prequential"
    learners = [
      { use = "faht", grid = { grace_period = [100, 200] } },
      { use = "toys:CountsRows", label = "mine" },
      { use = "window-ensemble", label = "bag", estimator = { use = "faht", grid = { grace_period = [50, 60] } } },
    ]
    """
    assert labels(tmp_path, text) == [
        *("logistic", "osfs+logistic", "sfcf-ad1(alpha=0.05, max_k=2)+logistic", "reweighing+logistic"),
        *("faht(grace_period=100)", "faht(grace_period=200)", "mine"),
        *("bag(estimator=faht(grace_period=50))", "bag(estimator=faht(grace_period=60))"),
    ]


def test_seeds_and_folds_multiply_and_repeats_count_once(tmp_path):
    text = 'seeds = [3, 8]\nprotocol = { use = "kfold", folds = 3 }\nlearners = "majority"\n[[cross]]\n[[cross]]\n'
    path = write_suite(tmp_path, BASE + text)
    assert [(cell.seed, cell.fold) for cell in plan(path).cells] == [(s, f) for s in (3, 8) for f in range(3)]
    assert {cell.seed for cell in plan(path, seeds=3).cells} == {0, 1, 2}
    assert {cell.protocol_label for cell in plan(path).cells} == {"kfold"}


def test_one_protocol_with_two_settings_shows_them(tmp_path):
    text = 'learners = "majority"\nprotocol = { use = "prequential", grid = { delay = [0, 9] } }'
    found = {cell.protocol_label for cell in plan(write_suite(tmp_path, BASE + text)).cells}
    assert found == {"prequential", "prequential(delay=9)"}


def test_reserved_names_references_and_none(tmp_path):
    from fairbench.methods.building import Context, build

    text = """learners = [{ use = "types:SimpleNamespace", a = { none = true }, b = { ref = "math:sqrt" } }]"""
    with pytest.raises(InputError, match="is no learner"):
        plan(write_suite(tmp_path, BASE + text))
    text = """[[learners]]
    use = "sklearn.dummy:DummyClassifier"
    [learners.constant]
    use = "types:SimpleNamespace"
    a = { none = true }
    b = { ref = "math:sqrt" }
    params = { label = "kept" }"""
    built = build(plan(write_suite(tmp_path, BASE + text)).cells[0].method.learner, Context(7))
    assert (built.random_state, built.constant.a, built.constant.b(4), built.constant.label) == (
        7,
        None,
        2,
        "kept",
    )


BAD = {
    'learners = ["fhat"]': "learners, entry 1: unknown learner 'fhat'; did you mean 'faht'?",
    'learner = ["faht"]': "unknown key 'learner'; did you mean 'learners'?",
    'learners = ["osfs"]': "'osfs' is a selector, not a learner",
    'learners = [{ use = "faht", grace = 5 }]': "did you mean 'grace_period'?",
    'learners = [{ use = "faht", grace_period = "5" }]': "grace_period should be a valid integer, not '5'",
    'learners = [{ use = "faht", grace_period = true }]': "grace_period should be a valid integer",
    'learners = [{ use = "faht", grid = { grace_period = [5, -1] } }]': "grace_period should be greater",
    'learners = [{ use = "faht", grid = { grace_period = [] } }]': "list of one or more values",
    'learners = [{ use = "faht", grace_period = 1, grid = { grace_period = [2] } }]': "given twice",
    'learners = [{ use = "window-ensemble", estimator = { use = "faht", grase_period = 1 } }]': "estimator: unknown",
    'learners = [{ label = "x" }]': "the key 'use' is required",
    "learners = [3]": "an entry is a name or a table",
    "learners = []": "learners is empty",
    "": "the key 'learners' is required",
    'learners = ["faht", { use = "majority", label = "faht" }]': "entry 2: two entries have the label 'faht'",
    '[[cross]]\nlearners = "faht"\n[[cross]]\nlearners = { use = "majority", label = "faht" }': "label 'faht'",
    'learners = "faht"\n[[cross]]\n[[cross]]\nselector = "osfs"': "cross 2: unknown key 'selector'",
    'learners = "faht"\n[cross]\nseeds = 1': "each headed [[cross]]",
    'learners = "faht"\nseeds = "5"': "seeds should be a count",
    'learners = "faht"\nseeds = [1, 1]': "1 is listed twice",
    'learners = "faht"\nseeds = 1_000_000_000': "seeds should be a count from 1 to 10,000",
    'learners = "faht"\nname = "../up"': "name should be text that can name a folder",
    'learners = "faht"\nprotocol = "k-fold"': "did you mean 'kfold'?",
    'learners = "faht"\nprotocol = { use = "holdout", test_size = 30 }': "test_size should be less than 1",
    'learners = "faht"\nprotocol = { use = "feature-stream", order = "randm" }': "did you mean 'random'?",
    'learners = "faht"\nprotocol = { use = "kfold", folds = 1_000_000_000 }': "the limit is 100,000",
    'learners = "faht"\nmetrics = ["acuracy"]': "did you mean 'accuracy'?",
    'learners = "faht"\nmetrics = "toys:Unbuildable"': "cannot be built: OSError: no licence",
    'learners = ["toys:Cutt"]': "did you mean 'Cut'?",
    'learners = ["sklearn.svm.SVC"]': "did you mean 'sklearn.svm:SVC'?",
    'learners = "faht"\nmitigations = "toys:Cut"': "gets its learner as `estimator`",
    'learners = "faht"\nmetrics = "sklearn.metrics:f1_score"': "a function of one fairbench.Outcome",
    'learners = ["nowhere:Thing"]': "No module named 'nowhere'",
    'learners = [{ use = "toys:Cut", options = { input = "raw" } }]': "'frame', 'categories', 'codes'",
    'learners = [{ use = "toys:Cut", tune = { over = { cutt = [1] } } }]': "tune: unknown parameter 'cutt'",
    'learners = [{ use = "toys:Cut", tune = { over = { cut = [1] }, metric = "n_selected" } }]': "no ideal",
    'learners = "faht"\n[[published]]\nsource = "x"\nvalues = [{ dataset = "german", method = "fat" }]': "'faht'?",
    'learners = ["faht"': "is not valid TOML",
}


@pytest.mark.parametrize(("text", "message"), BAD.items())
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"suite.toml.*{re.escape(message)}"):
        plan(write_suite(tmp_path, BASE + text))


@pytest.mark.parametrize("table", ["grid = { AXES }", "tune = { over = { AXES } }"])
def test_a_billion_settings_are_refused_before_they_are_made(tmp_path, table):
    axes = ", ".join(f"{name} = {list(range(1000))}" for name in ("cut", "pause", "tally"))
    text = f'seeds = 1\nlearners = [{{ use = "toys:Cut", {table.replace("AXES", axes)} }}]'
    with pytest.raises(InputError, match=r"1,000,000,000 .* the limit is"):
        plan(write_suite(tmp_path, BASE + text))


def test_bad_input_exits_with_2_and_writes_nothing(cli, tmp_path):
    done = cli("run", write_suite(tmp_path, BASE + 'learners = ["fhat"]'), "--out", tmp_path / "out")
    assert (done.status, done.out, "Traceback" in done.err) == (2, "", False)
    assert not (tmp_path / "out").exists()
    assert "did you mean 'streaming'" in cli("run", "streeming").err
    assert "500MB" in cli("run", "streaming", "--memory", "lots").err


def test_a_suite_as_windows_saves_it(tmp_path):
    (tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfdatasets = "german"\r\nlearners = "majority"\r\n')
    assert len(plan(tmp_path / "s.toml").cells) == 5
    (tmp_path / "s.toml").write_text(BASE, encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        plan(tmp_path / "s.toml")


@pytest.mark.parametrize("name", shipped_suites())
def test_every_shipped_suite_is_valid(cli, name):
    done = cli("run", name, "--dry-run")
    assert done.status == 0
    assert done.out.startswith(f"{name}: ")


def test_a_module_beside_the_suite_is_never_silently_hidden(tmp_path):
    suite = write_suite(tmp_path, BASE + 'learners = "toys:Cut"')
    (tmp_path / "toys.py").write_text("class Cut: ...")
    with pytest.raises(InputError, match="rename the one beside the suite"):
        plan(suite)
