"""Goldens as pytest tests. The names below are for type annotations, and load on first use."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pytest_maf.fixture import Check, Fixture, GoldenRun, Maf

__all__ = ["Check", "Fixture", "GoldenRun", "Maf"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pytest_maf import fixture

        return getattr(fixture, name)
