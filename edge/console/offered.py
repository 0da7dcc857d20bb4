"""Keeps the pictures that the console has shown, while the records go on pruning theirs."""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextlib import suppress

from edge.errors import InputError
from edge.store.pictures import stored_picture
from edge.store.records import Records, Row

# About 30 MB.
MOST = 2000


class OfferedPictures:
    def __init__(self) -> None:
        self._kept, self._lock = OrderedDict[int, Row](), threading.Lock()

    def offer(self, records: Records, fruit: int) -> bool:
        """Returns whether there is a picture to offer."""
        with suppress(InputError):
            picture = self.picture(records, fruit)
            with self._lock:
                self._kept[fruit] = picture
                self._kept.move_to_end(fruit)
                while len(self._kept) > MOST:
                    self._kept.popitem(last=False)
            return True
        return False

    def picture(self, records: Records, fruit: int) -> Row:
        # Its lot may have been deleted since.
        records.fruit(fruit)
        return self._kept.get(fruit) or stored_picture(records, fruit)
