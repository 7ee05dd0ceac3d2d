"""A video's packets, in groups of pictures (GOPs)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

import av

LONGEST_GOP = 600
"""Bounds what is held in memory."""


class Read(NamedTuple):
    packet: av.Packet | None
    """None at the end."""
    damage: str
    """Any sign of it that the container gave. It counts only once decoding has got this far."""


@dataclass(slots=True)
class Gop:
    """A keyframe and the packets up to the next. It may also be a piece of a GOP, which has no `sizes`."""

    reads: list[Read]
    following: av.Packet | None

    @property
    def packets(self) -> list[av.Packet]:
        return [packet for packet, _ in self.reads if packet is not None and not packet.is_discard]

    @property
    def damage(self) -> str:
        return next((read.damage for read in self.reads if read.damage), "")

    @property
    def is_timed(self) -> bool:
        """Whether every packet has a time, on a clock that neither wraps nor restarts among them."""
        decoded = [packet.dts for packet in self.packets if packet.dts is not None]
        return decoded == sorted(decoded) and all(packet.pts is not None for packet in self.packets)

    @property
    def shown(self) -> list[av.Packet]:
        """In the order of their pictures, if it `is_timed`."""
        return sorted(self.packets, key=attrgetter("pts"))

    @property
    def sizes(self) -> list[int]:
        """Of its packets, if it is whole, sound and timed."""
        packets = self.packets
        is_whole = len(packets) == len(self.reads) and self.following and self.following.is_keyframe
        if is_whole and packets[0].is_keyframe and self.is_timed and not self.damage:
            return [packet.size for packet in packets]
        return []

    def take_leading(self) -> list[av.Packet]:
        """Remove the packets of an open GOP that are shown before its keyframe, and need the GOP before."""
        if not self.is_timed or (keyframe := self.reads[0].packet) not in self.packets:
            return []
        leading = list(takewhile(lambda packet: packet is not keyframe, self.shown))
        kept = [read for read in self.reads if read.packet not in leading]
        self.reads = [kept[0]._replace(damage=self.damage), *kept[1:]] if leading else kept
        return leading


def gops(reads: Iterable[Read]) -> Iterator[Gop]:
    held: list[Read] = []
    for read in reads:
        if held and read.packet is not None and (read.packet.is_keyframe or len(held) == LONGEST_GOP):
            yield Gop(held, read.packet)
            held = []
        held.append(read)
    yield Gop(held, None)
