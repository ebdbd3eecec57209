import json
import os
import signal
import socket
from pathlib import Path

import pytest
from support import BUILD, GPU, MASKS, TINY, cli, python, run

import detc


def assert_same_weights(ours, expected):
    run(BUILD / "tests/compare_weights", ours, expected)


def test_trains_as_the_command_does(checkpoint, tmp_path):
    seen = []
    done = detc.train({"base": TINY}, tmp_path, GPU, progress=seen.append)
    assert (done.checkpoint, done.best, done.finished) == (tmp_path / "epoch_2.pt", None, True)
    assert_same_weights(done.checkpoint, checkpoint)
    assert (seen[0].event, seen[-1].event) == ("starting", "ended")
    steps = [(p.step, p.epoch) for p in seen if p.event == "stepped"]
    assert steps == [(i + 1, i * 2 // len(steps) + 1) for i in range(seen[0].steps)]
    losses = next(p.numbers for p in seen if p.event == "losses")
    terms = [value for name, value in losses.items() if "loss" in name and name != "loss"]
    assert len(terms) == 4
    assert losses["loss"] == pytest.approx(sum(terms))


def test_validation_gives_the_best(tmp_path):
    done = detc.train(TINY, tmp_path, GPU, overrides={"val_period": 1})
    assert (done.checkpoint.name, done.best) == ("epoch_2.pt", tmp_path / "best.pt")
    assert done.numbers["best_mAP"] == pytest.approx(detc.evaluate(done.best, GPU)["AP"])


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def ctrl_c():
    """A test that was started in the background inherits SIGINT as ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_stopped_run_resumes_to_the_same_weights(checkpoint, tmp_path, ctrl_c):
    def train(step, stop):
        def progress(p):
            return p.event == "stepped" and p.step == step and stop()

        return detc.train(TINY, tmp_path, GPU, resume=True, progress=progress)

    stopped = train(1, lambda: True)
    assert not stopped.finished
    assert stopped.checkpoint.exists()
    with pytest.raises(KeyboardInterrupt):
        train(2, press_ctrl_c)
    with pytest.raises(ZeroDivisionError):
        train(3, lambda: 1 / 0)
    with pytest.raises(detc.Error, match="pass resume=True"):
        detc.train(TINY, tmp_path, GPU)
    seen = []
    done = detc.train(TINY, tmp_path, GPU, resume=True, progress=seen.append)
    assert seen[0].step == 3
    assert_same_weights(done.checkpoint, checkpoint)


def test_ctrl_c_within_c_saves_and_other_threads_run(tmp_path):
    code = """
import os, signal, sys, threading, time, detc
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    while not os.path.exists(sys.argv[2] + "/epoch_1.pt"):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    detc.train(sys.argv[1], sys.argv[2], overrides={"total_epochs": 10000})
except KeyboardInterrupt:
    print("interrupted")
"""
    assert python(code, TINY, tmp_path) == "interrupted\n"


def test_scores_as_the_command_does(mask_checkpoint, tmp_path):
    printed = cli("test", MASKS, mask_checkpoint, "--out", tmp_path / "expected.json")
    seen = []
    out = tmp_path / "ours.json"
    scores = detc.evaluate(mask_checkpoint, GPU, out=out, progress=lambda *p: seen.append(p))
    assert out.read_bytes() == (tmp_path / "expected.json").read_bytes()
    assert printed.endswith(f"{scores}\n")
    assert seen[-1] == (5, 5)
    for metric, ours in [
        ("coco", scores),
        ("segm", scores.masks),
        ("voc07", detc.evaluate(mask_checkpoint, GPU, metric="voc07")),
    ]:
        table = json.loads(cli("eval", "data/shapes/test.json", out, "--metric", metric, "--json"))
        assert [value if value >= 0 else -1 for value in ours.values()] == table["stats"]
        assert list(ours.classes) == [row["name"] for row in table["classes"]]
    with pytest.raises(detc.UsageError, match="would overwrite"):
        detc.evaluate(mask_checkpoint, out=mask_checkpoint)


def test_ctrl_c_stops_scoring(checkpoint, tmp_path, ctrl_c):
    out = tmp_path / "out.json"
    with pytest.raises(KeyboardInterrupt):
        detc.evaluate(checkpoint, GPU, out=out, progress=lambda *_: press_ctrl_c())
    assert not out.exists()


def test_exports_as_the_command_does(checkpoint, tmp_path):
    detc.export(checkpoint, tmp_path / "a.onnx", weights=tmp_path / "a.safetensors")
    cli(
        "export", checkpoint, "--onnx", tmp_path / "b.onnx", "--weights", tmp_path / "b.safetensors"
    )
    for suffix in ("onnx", "safetensors"):
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    with pytest.raises(detc.Error, match="`weights` would overwrite"):
        detc.export(checkpoint, weights=checkpoint)


def test_quantizes_and_exports_a_static_file_as_the_commands_do(checkpoint, tmp_path):
    before, _ = detc.quantize(checkpoint, tmp_path / "a.pt", images=2, keep=["neck.*"])
    assert 0 <= before <= 1
    detc.export(tmp_path / "a.pt", tmp_path / "a.onnx", size=(64, 40), batch=3, precision="int8")
    options = ["--precision=int8", "--images=2", "--keep=neck.*", "--no-score"]
    cli("quantize", TINY, checkpoint, *options, "--out", tmp_path / "b.pt")
    form = ["--size=64x40", "--batch=3", "--precision=int8"]
    cli("export", tmp_path / "b.pt", "--onnx", tmp_path / "b.onnx", *form)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.fixture
def voc(tmp_path):
    run(BUILD / "make_shapes", tmp_path / "set", 8, 5)
    return tmp_path / "set"


def test_init(voc):
    options = {"model": "small", "pretrained": "None", "tile": 64, "seed": 3}
    config = json.loads(detc.init(voc, "-my.json", **options).read_text())
    assert config["data"]["classes"] == ["circle", "square", "triangle"]
    assert (config["data"]["tile_size"], config["seed"]) == ([64, 64], 3)
    with pytest.raises(detc.Error, match="exists"):
        detc.init(voc, "-my.json", pretrained="None")
    detc.init(voc, "-my.json", pretrained="None", force=True)
    assert json.loads(Path("-my.json").read_text()) != config


def test_check_returns_problems(voc):
    assert detc.check({"base": TINY}).errors == 0
    lost = min((voc / "JPEGImages").iterdir())
    lost.unlink()
    found = detc.check(voc)
    assert found.errors == 1
    assert [lost.name in p["case"] for p in found.problems if p["severity"] == "error"] == [True]
    assert "absent" in detc.check("absent").problems[0]["case"]
    with pytest.raises(detc.Error, match="batch_size"):
        detc.check({"base": TINY, "data": {"batch_size": -1}})


def test_a_named_model_is_pulled(monkeypatch, tmp_path):
    """From a mirror that is a closed port of ours, so the download's error must arrive."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with pytest.raises(detc.Error, match=r"127\.0\.0\.1") as raised:
            detc.Detector("detr-resnet-50")
    assert "not in the cache" not in str(raised.value)
