import json
import pickle
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import BUILD, GPU, TINY, assert_rows, assert_same, cli, cli_rows, run

import detc


def test_finds_what_the_command_finds(detector, checkpoint, photos, rgb):
    result = detector(photos[0])
    assert_rows(result, cli_rows(checkpoint, photos[0]))
    assert detector.classes == ("circle", "square", "triangle")
    assert [detector.classes[label] for label in result.labels] == result.names
    assert (result.boxes.dtype, result.labels.dtype, result.masks) == ("float32", "int32", None)
    np.testing.assert_array_equal(result.image, rgb)


def with_alpha(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], 7, np.uint8)])


FORMS = {
    "array": lambda rgb: rgb,
    "PIL": Image.fromarray,
    "RGBA": with_alpha,
    "reversed BGR": lambda rgb: rgb[..., ::-1].copy()[..., ::-1],
    "bottom up": lambda rgb: rgb[::-1].copy()[::-1],
    "right to left": lambda rgb: rgb[:, ::-1].copy()[:, ::-1],
    "cropped": lambda rgb: np.pad(rgb, ((2, 3), (4, 5), (0, 0)))[2:-3, 4:-5],
    "every other pixel": lambda rgb: rgb.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "Fortran": np.asfortranarray,
    "planes": lambda rgb: rgb.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "read-only": lambda rgb: np.frombuffer(rgb.tobytes(), np.uint8).reshape(rgb.shape),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_gives_the_files_result(detector, photos, rgb, form):
    assert_same(detector(FORMS[form](rgb)), detector(photos[0]))


def test_bytes_bgr_and_grey(detector, photos, rgb):
    expected = detector(Path(photos[0]))
    assert_same(detector(Path(photos[0]).read_bytes()), expected)
    assert_same(detector(rgb[..., ::-1].copy(), bgr=True), expected)
    assert_same(detector(with_alpha(rgb[..., ::-1]), bgr=True), expected)
    grey = rgb[..., 1].copy()
    for form in (grey, grey[..., None], rgb[..., 1], Image.fromarray(grey).convert("P")):
        assert_same(detector(form), detector(np.dstack([grey] * 3)))
    assert_same(detector(np.broadcast_to(rgb[:1], rgb.shape)), detector(rgb[[0] * len(rgb)]))


def test_a_pil_image_is_turned_upright_as_its_file_is(detector, rgb):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(rgb)).save("turned.png", exif=exif)
    assert_same(detector(Image.open("turned.png")), detector(rgb))


def test_lists_give_lists(detector, photos, rgb):
    results = detector([rgb, photos[1], Image.open(photos[2])])
    assert len(results) == 3
    for result, photo in zip(results, photos, strict=True):
        assert_same(result, detector(photo))
    assert detector([]) == []


def test_batches(checkpoint, detector, rgb):
    images = [rgb, rgb[::-1], rgb[:, ::-1]]
    batched = detc.Detector(checkpoint, GPU, score=0, batch_size=2)(images)
    for result, image in zip(batched, images, strict=True):
        assert result.scores[0] == pytest.approx(detector(image).scores[0], abs=1e-2)
        np.testing.assert_array_equal(result.image, image)


def test_a_stream_reads_images_as_it_needs_them(detector, rgb):
    images = iter([rgb] * 9)
    assert_same(next(detector.stream(images)), detector(rgb))
    assert len(list(images)) >= 7


def test_score_and_picking(detector, rgb):
    everything = detector(rgb)
    least = float(everything.scores[2])
    assert_same(detector(rgb, score=least), everything[:3])
    assert_same(everything[everything.scores >= least], everything[[0, 1, 2]])
    assert [one.names[0] for one in everything] == everything.names
    nothing = detector(rgb, score=1)
    assert (nothing.boxes.shape, nothing.to_coco()) == ((0, 4), [])
    np.testing.assert_array_equal(nothing.draw(), rgb)
    assert_same(pickle.loads(pickle.dumps(everything)), everything)


def test_tiles(checkpoint, photos):
    tiled = detc.Detector(checkpoint, GPU, score=0, tile=(80, 64), tile_overlap=0.3)
    rows = cli_rows(checkpoint, photos[0], "--tile", "80x64", "--tile-overlap", 0.3)
    assert_rows(tiled(photos[0]), rows)


def test_a_config_and_overrides(checkpoint, photos):
    key = "model.rcnn_head.test_opts.max_per_img"
    few = detc.Detector(checkpoint, GPU, score=0, config={"base": TINY}, overrides={key: 2})
    rows = cli_rows(checkpoint, photos[0], "--set", f"{key}=2")
    assert len(rows) == 2
    assert_rows(few(photos[0]), rows)


def test_masks_and_coco_rows(mask_checkpoint, photos, rgb):
    result = detc.Detector(mask_checkpoint, GPU, score=0)(rgb)
    rows = cli_rows(mask_checkpoint, photos[0])
    assert result.masks.shape == (len(rows), *rgb.shape[:2])
    assert result.masks.any()
    ids = {"circle": 7, "square": 8, "triangle": 9}
    for ours, row in zip(json.loads(json.dumps(result.to_coco(5, ids))), rows, strict=True):
        assert (ours["image_id"], ours["category_id"]) == (5, ids[row["label"]])
        assert ours["bbox"] == pytest.approx(row["bbox"], abs=1e-3)
        assert ours["segmentation"] == row["segmentation"]
    assert result.to_coco()[0]["category_id"] == result.labels[0] + 1


def test_draws_as_the_command_does(mask_checkpoint, photos, rgb, tmp_path):
    with detc.Detector(mask_checkpoint, GPU, score=0) as detector:
        result = detector(photos[0])
    cli("detect", mask_checkpoint, photos[0], "--score", 0, "--draw", tmp_path / "drawn")
    expected = np.array(Image.open(next((tmp_path / "drawn").iterdir())))
    assert (expected != rgb).any()
    np.testing.assert_array_equal(result.draw(), expected)
    np.testing.assert_array_equal(result.image, rgb)
    result.save(tmp_path / "saved.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "saved.png"), expected)
    shown = Image.open(BytesIO(result._repr_jpeg_()))
    assert (shown.format, shown.size[::-1]) == ("JPEG", rgb.shape[:2])
    with pytest.raises(detc.UsageError, match="would overwrite"):
        result.save(photos[0])


@pytest.fixture(scope="module")
def clip(photos):
    if not (BUILD / "libdetc_video.so").exists() or not shutil.which("ffmpeg"):
        pytest.skip("there is no FFmpeg")
    source = ["-loop", 1, "-framerate", 10, "-i", photos[0], "-frames:v", 4]
    run("ffmpeg", "-nostdin", *source, "-vf", "scroll=h=0.01", "-c:v", "ffv1", "clip.mkv")
    return "clip.mkv"


def test_video_with_tracks(detector, checkpoint, photos, clip):
    least = f"{detector(photos[0]).scores[3]:.4f}"
    rows = cli_rows(checkpoint, clip, "--track", "--score", least)
    results = list(detector.video(clip, track=True, score=float(least)))
    assert [result.time for result in results] == pytest.approx([0, 0.1, 0.2, 0.3])
    for number, result in enumerate(results):
        own = [row for row in rows if row["frame"] == number]
        assert_rows(result, own)
        assert (result.frame, result.tracks.tolist()) == (number, [row["track"] for row in own])
    assert next(detector.video(clip)).tracks is None


def test_bad_videos(detector, clip, caplog):
    with pytest.raises(detc.FileError, match=r"absent\.mp4"):
        next(detector.video("absent.mp4"))
    Path("text.mp4").write_text("not a video")
    with pytest.raises(detc.DataError, match=r"text\.mp4"):
        next(detector.video("text.mp4"))
    whole = Path(clip).read_bytes()
    Path("cut.mkv").write_bytes(whole[: len(whole) * 2 // 3])
    assert 0 < len(list(detector.video("cut.mkv"))) < 4
    assert "cut short" in caplog.text
