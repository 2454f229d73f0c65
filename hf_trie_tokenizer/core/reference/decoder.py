"""Turns ids back into bytes."""

import operator
from collections.abc import Iterable, Sequence


class Decoder:
    """Joins the bytes of ids. `decoded_bytes` has those of each id, or None for a gap."""

    def __init__(self, surfaces: Sequence[bytes | None], special_ids: Sequence[int]) -> None:
        self.surfaces, self.special_ids = surfaces, set(special_ids)

    def decode(
        self, ids: Iterable[int], skip_unknown: bool, skip_special: bool
    ) -> tuple[bytes, int | None, int | None]:
        """Returns the bytes, the first id that was not skipped, and an error index or None.

        The error index is that of the unknown id at which decoding stopped.
        """
        data, first_id = bytearray(), None
        for index, id_ in enumerate([operator.index(id_) for id_ in ids]):
            surface = self.surfaces[id_] if 0 <= id_ < len(self.surfaces) else None
            if surface is None and not skip_unknown:
                return bytes(data), first_id, index
            if surface is not None and not (skip_special and id_ in self.special_ids):
                data += surface
                first_id = id_ if first_id is None else first_id
        return bytes(data), first_id, None

    def text(self, ids: Iterable[int], skip_special: bool) -> str:
        """Returns the text of the ids, without unknown ids and with U+FFFD for invalid bytes."""
        return self.decode(ids, True, skip_special)[0].decode("utf-8", "replace")
