"""Ways to adapt code that has no extension point for another device."""

import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


def wraps(owner: object, name: str) -> Callable[[Function], None]:
    """Puts the decorated function in a function's place. It gets the original as first argument."""

    def install(wrapper: Function) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return install


def rewrite_arguments(owner: object, name: str, **rewriters: Function) -> None:
    """Makes a function pass the named arguments, given or default, through these first."""
    signature = inspect.signature(getattr(owner, name))

    @wraps(owner, name)
    def _(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        call.apply_defaults()
        for parameter, rewrite in rewriters.items():
            call.arguments[parameter] = rewrite(call.arguments[parameter])
        return original(*call.args, **call.kwargs)


def constructor(name: str, kind: type, make: Function) -> Any:
    """A class that returns whatever `make` does, and counts any `kind` as its own instance."""

    def is_instance(cls: type, value: object) -> bool:
        return isinstance(value, kind) if cls is made else type.__instancecheck__(cls, value)

    def new(cls: type, *args: Any, **kwargs: Any) -> Any:
        # A user's subclass needs instances of its own.
        return make(*args, **kwargs) if cls is made else kind.__new__(cls, *args, **kwargs)

    metaclass = type("Constructor", (type(kind),), {"__instancecheck__": is_instance})
    made = metaclass(name, (kind,), {"__new__": new, "__doc__": make.__doc__})
    return made


def when_imported(name: str, adapt: Callable[[Any], None]) -> None:
    """Calls `adapt` with the module, now if it is loaded, and else right after it loads."""
    if name in sys.modules:
        adapt(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, adapt))


class _Watcher:
    def __init__(self, name: str, adapt: Callable[[Any], None]) -> None:
        self._name = name
        self._adapt = adapt
        self._is_searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:

            @wraps(spec.loader, "exec_module")
            def _(execute: Function, module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self._adapt(module)

        return spec
