"""Fuzz targets. Each module has `seeds()`, and `check(data)`, which raises on a finding."""

import pkgutil


def target_names() -> list[str]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name for name in names if name != "run" and not name.startswith("_"))
