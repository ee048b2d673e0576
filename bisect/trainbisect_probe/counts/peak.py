"""The most bytes that some tensors hold at once."""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from trainbisect_probe.counts.stacks import Stack


class Peak:
    def __init__(self, block: int = 1) -> None:
        """Each size is rounded up to a whole number of blocks."""
        self._block = block
        # A weak reference also keeps another storage from getting the same address.
        self._held: dict[int, tuple[int, Stack, Any]] = {}
        self._total = self._most = 0  # the total includes what was freed since the last look
        self._at_most: list[tuple[int, Stack, Any]] = []

    def __contains__(self, address: int) -> bool:
        return address in self._held

    def add(self, storage: Any, stack: Stack) -> None:
        """Also for one whose size has changed."""
        size = -(-storage.nbytes() // self._block) * self._block
        self._total += size - self._held.get(storage._cdata, (0,))[0]
        self._held[storage._cdata] = size, stack, StorageWeakRef(storage)

    def look(self) -> None:
        """Older versions of torch do not tell when a storage is freed, so each is asked, but only near a new peak."""
        if self._total <= self._most:
            return
        for address in list(filter(torch.UntypedStorage._expired, self._held)):
            self._total -= self._held.pop(address)[0]
        if self._total > self._most:
            self._most, self._at_most = self._total, list(self._held.values())

    def by_stack(self) -> list[tuple[Stack, int]]:
        return [(stack, size) for size, stack, _ in self._at_most]
