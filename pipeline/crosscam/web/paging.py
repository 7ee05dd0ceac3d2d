"""Cutting a list into pages."""

from typing import TypedDict


class Place(TypedDict):
    page: int
    pages: int
    total: int


def paged(total: int, page: int, size: int) -> tuple[Place, slice]:
    """A page past the end gives the last: a live list may have shrunk since the link was made."""
    pages = max(1, -(-total // size))
    page = min(page, pages)
    return Place(page=page, pages=pages, total=total), slice((page - 1) * size, page * size)
