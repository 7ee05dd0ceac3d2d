"""One colour for each identity, the same in every camera's video and in the report."""

import colorsys

_GOLDEN_TURN = 0.6180339887498949


def identity_rgb(identity: int) -> tuple[int, int, int]:
    """A colour light enough for black text. Neighbouring numbers get distant hues."""
    lightness = (0.6, 0.72, 0.66)[identity % 3]
    red, green, blue = colorsys.hls_to_rgb(identity * _GOLDEN_TURN % 1, lightness, 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)
