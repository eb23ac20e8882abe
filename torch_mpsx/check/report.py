"""What checking one operator finds."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Difference:
    operator: str
    aspect: str
    dtype: str
    detail: str

    @property
    def key(self) -> tuple[str, str, str]:
        return self.operator, self.aspect, self.dtype


@dataclass
class Report:
    operator: str
    route: str = "delegated"  # Or "native".
    dtypes: list[str] = field(default_factory=list)
    cases: int = 0
    # The first for each aspect and dtype.
    differences: list[Difference] = field(default_factory=list)
