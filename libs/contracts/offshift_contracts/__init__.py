"""The versioned messages that offshift's services exchange."""

from importlib import import_module
from pkgutil import iter_modules

# Importing a message's module is what makes its type known to `Tagged.read`.
for _module in iter_modules(__path__):
    if not _module.ispkg:
        import_module(f"{__name__}.{_module.name}")
