"""Has Pillow write tests/fuzz/seeds/image: a tiny image of each kind that we decode."""

from pathlib import Path

from PIL import Image

FOLDER = Path(__file__).resolve().parents[2] / "tests/fuzz/seeds/image"
ORIENTATION_TAG = 0x0112
MODES = {
    "bmp": ("1", "P", "RGB", "RGBA"),
    "jpg": ("L", "CMYK"),
    "png": ("P", "LA", "I;16"),
    "tif": ("P", "I;16"),
}


def main() -> None:
    image = Image.frombytes("RGB", (5, 3), bytes(range(0, 225, 5)))
    for extension, modes in MODES.items():
        for mode in modes:
            converted = image.quantize(4) if mode == "P" else image.convert("L").convert(mode)
            converted.save(FOLDER / f"{mode.replace(';', '').lower()}.{extension}")
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    image.save(FOLDER / "turned_progressive.jpg", exif=exif, progressive=True)
    image.save(FOLDER / "turned.png", exif=exif)
    image.save(FOLDER / "turned.webp", exif=exif, lossless=True)
    image.save(FOLDER / "lossless.webp", lossless=True)
    image.save(FOLDER / "lossy.webp", quality=100)
    image.save(FOLDER / "animated.webp", save_all=True, append_images=[image.rotate(180)])
    image.save(FOLDER / "jpeg.tif", compression="jpeg")
    image.save(FOLDER / "lzw.tif", compression="tiff_lzw")
    image.putalpha(0)
    image.save(FOLDER / "clear.webp", lossless=True, exact=True)


if __name__ == "__main__":
    main()
