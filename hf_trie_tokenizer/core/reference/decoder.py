"""Ids back to bytes."""

import operator
from collections.abc import Iterable, Sequence


class Decoder:
    def __init__(self, surfaces: Sequence[bytes | None], special_ids: Sequence[int]) -> None:
        self.surfaces, self.special_ids = surfaces, set(special_ids)

    def decode(
        self, ids: Iterable[int], skip_unknown: bool, skip_special: bool
    ) -> tuple[bytes, int | None, int | None]:
        """The bytes, the first id that was not skipped, and the place of an id that stopped it."""
        data, first_id = bytearray(), None
        for place, id_ in enumerate([operator.index(id_) for id_ in ids]):
            surface = self.surfaces[id_] if 0 <= id_ < len(self.surfaces) else None
            if surface is None and not skip_unknown:
                return bytes(data), first_id, place
            if surface is not None and not (skip_special and id_ in self.special_ids):
                data += surface
                first_id = id_ if first_id is None else first_id
        return bytes(data), first_id, None

    def text(self, ids: Iterable[int], skip_special: bool) -> str:
        """Skips unknown ids, and gives U+FFFD for bytes that do not decode."""
        return self.decode(ids, True, skip_special)[0].decode("utf-8", "replace")
