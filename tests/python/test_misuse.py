import copy
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_ssize_t, sizeof
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support import GPU, ROOT, TINY, assert_same, python

import detc

BAD_IMAGES = [
    (np.zeros((8, 8, 3), np.float32), detc.UsageError, "uint8.*float32"),
    (np.zeros((8, 8, 3), object), detc.UsageError, "uint8.*object"),
    (np.zeros((3, 8, 8), np.uint8), detc.UsageError, r"not \(3, 8, 8\)"),
    (np.zeros((2, 8, 8, 3), np.uint8), detc.UsageError, r"list\(batch\)"),
    (np.zeros((0, 8, 3), np.uint8), detc.UsageError, r"not \(0, 8, 3\)"),
    (np.zeros(8, np.uint8), detc.UsageError, r"not \(8,\)"),
    (np.zeros((1, 70000), np.uint8), detc.Error, "70000"),
    (np.broadcast_to(np.uint8(0), (2**32 + 8, 2**20, 3)), detc.Error, "4294967304"),
    (Image.new("I;16", (8, 8)), detc.UsageError, "more than 8 bits"),
    (None, TypeError, "not NoneType"),
    ([[1, 2], [3, 4]], TypeError, "not list"),
    ("absent.jpg", detc.FileError, r"absent\.jpg"),
    ("photo.jpg\0.png", detc.UsageError, "NUL"),
    (b"", detc.DataError, "empty"),
    (b"\xff\xd8\xff\xe0 cut short", detc.DataError, "."),
]


@pytest.mark.parametrize("case", range(len(BAD_IMAGES)))
def test_a_bad_image_is_refused_and_costs_no_other(checkpoint, detector, rgb, case):
    image, kind, text = BAD_IMAGES[case]
    pairs = detc.Detector(checkpoint, GPU, score=0, batch_size=2)
    expected = pairs(rgb)
    with pytest.raises(kind, match=text):
        detector(image)
    with pytest.raises(kind, match=text):
        pairs([rgb[::-1], image])
    assert_same(pairs(rgb), expected)


@pytest.mark.parametrize(
    ("options", "kind", "text"),
    [
        ({"gpu": 2**32}, detc.UsageError, "gpu is a whole number"),
        ({"gpu": "cuda"}, detc.UsageError, "gpu is a whole number"),
        ({"gpu": False}, detc.UsageError, "gpu is a whole number"),
        ({"gpu": 99}, detc.DeviceError, "GPU"),
        ({"batch_size": 0}, detc.UsageError, "batch size is 0"),
        ({"score": 30}, detc.UsageError, "from 0 to 1"),
        ({"tile": (1, 2, 3)}, detc.UsageError, "a width and a height"),
        ({"overrides": {"sede": 1}}, detc.ConfigError, "sede"),
        ({"overrides": ["seed=1"]}, TypeError, "are a dict"),
        ({"config": {"base": TINY, "sede": 1}}, detc.ConfigError, "^the config: sede"),
    ],
)
def test_bad_options(checkpoint, options, kind, text):
    with pytest.raises(kind, match=text):
        detc.Detector(checkpoint, **options)


def test_a_changed_result_is_checked_before_it_is_drawn(detector, rgb):
    result = detector(rgb)
    for change in [
        {"boxes": result.boxes[:1]},
        {"names": result.names * 2},
        {"labels": -1 - result.labels},
        {"masks": np.ones((len(result), 2, 2), bool)},
        {"image": rgb.astype(float)},
    ]:
        with pytest.raises(detc.UsageError):
            replace(result, **change).draw()
    doubles = replace(result, boxes=np.asfortranarray(result.boxes, float))
    np.testing.assert_array_equal(doubles.draw(), result.draw())
    assert replace(result, boxes=result.boxes * np.nan).draw().shape == rgb.shape


def test_a_closed_detector(checkpoint, rgb):
    with detc.Detector(checkpoint, GPU) as detector:
        for duplicate in (pickle.dumps, copy.deepcopy):
            with pytest.raises(TypeError, match="open one in each process"):
                duplicate(detector)
    detector.close()
    with pytest.raises(detc.UsageError, match="closed"):
        detector(rgb)


def test_threads_share_a_detector_even_as_it_is_closed(checkpoint, detector, photos):
    shared = detc.Detector(checkpoint, GPU, score=0)
    expected = {photo: detector(photo) for photo in photos}
    with ThreadPoolExecutor(4) as pool:
        calls = [(photo, pool.submit(shared, photo)) for photo in photos * 100]
        for _, call in calls[:12]:
            call.result()
        shared.close()
    for photo, call in calls:
        if call.exception():
            assert str(call.exception()) == "the detector is closed"
        else:
            assert_same(call.result(), expected[photo])


def test_a_forked_child_detects_after_its_parent_used_threads(checkpoint, photos):
    code = """
import os, signal, sys, detc
detector = detc.Detector(sys.argv[1], score=0)
expected = detector(sys.argv[2]).boxes
child = os.fork()
signal.alarm(60)
for one in (detector, detc.Detector(sys.argv[1], score=0)):
    assert (one(sys.argv[2]).boxes == expected).all()
    one.close()
if child:
    print(os.waitpid(child, 0)[1])
"""
    assert python(code, checkpoint, photos[0], OMP_NUM_THREADS="2") == "0\n"


@pytest.mark.skipif(GPU is None, reason="this run has no GPU")
def test_a_forked_child_is_refused_the_gpu(checkpoint, photos):
    code = """
import os, sys, detc
detector = detc.Detector(sys.argv[1], 0)
if not os.fork():
    try:
        detector(sys.argv[2])
    except detc.DeviceError as error:
        print(error)
else:
    os.wait()
    detector(sys.argv[2])
"""
    assert "spawn" in python(code, checkpoint, photos[0])


def test_python_ends_while_a_daemon_thread_detects(checkpoint, photos):
    code = """
import sys, threading, detc
detector, started = detc.Detector(sys.argv[1]), threading.Event()
def work():
    while True:
        detector(sys.argv[2])
        started.set()
threading.Thread(target=work, daemon=True).start()
print(started.wait())
"""
    assert python(code, checkpoint, photos[0]) == "True\n"


def test_the_declarations_are_those_of_the_headers():
    headers = "".join(path.read_text() for path in (ROOT / "include/detc").iterdir())
    values = {"void": None, "bool": c_bool, "double": c_double, "size_t": c_size_t}
    values["ptrdiff_t"] = c_ssize_t

    def agrees(c_type, ours):
        if "*" in c_type:
            return sizeof(ours) == sizeof(c_char_p) and ours is not c_double
        return ours is values.get(c_type.split()[0], c_int)

    for name, ours in detc._library._SIGNATURES.items():
        result, arguments = re.search(
            rf"DC_API (?:DC_MUST_CHECK )?([^;(]*){name}\(([^;]*)\);", headers
        ).groups()
        theirs = [result, *(a for a in arguments.split(",") if a != "void")]
        assert len(theirs) == len(ours), name
        assert all(map(agrees, theirs, ours)), name
