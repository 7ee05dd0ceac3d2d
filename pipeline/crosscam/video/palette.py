"""One colour for each identity, the same in every camera's video and in the report."""

# All light enough for black text, and ordered so that numbers close together look least alike.
_COLOURS = bytes.fromhex(
    "ffe119 42d4f4 ff5a5a 5ee04a d98cff ff9f2e 6f9bff ffffff ff5fd2 "
    "19b89a ffc4d6 a8a21e b4f0ff c9825a d4ff8f 9d7dff ffd9a0"
)


def identity_rgb(identity: int) -> tuple[int, int, int]:
    start = 3 * identity % len(_COLOURS)
    red, green, blue = _COLOURS[start : start + 3]
    return red, green, blue
