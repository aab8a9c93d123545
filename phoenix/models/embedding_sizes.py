"""How much each number of a table gets when it is embedded. The wider the table, the less."""

from dataclasses import dataclass

_MOST_VALUES, _MOST_BINS = 256, 6144  # for all of a row's numbers together


@dataclass(frozen=True)
class EmbeddingSizes:
    values: int  # that one kind of embedding adds to the row
    bins: int
    waves: int

    @classmethod
    def among(cls, numbers: int) -> "EmbeddingSizes":
        bins = min(max(_MOST_BINS // max(numbers, 1), 6), 48)
        return cls(min(max(_MOST_VALUES // max(numbers, 1), 1), 4), bins, bins // 3)
