"""Has onnxruntime itself serve an ortwise.InferenceSession whose options ortwise cannot honour."""

import inspect
import os
import sys
from dataclasses import dataclass
from typing import Any

from . import _native
from ._error import ORT_MODULE, error
from ._log import logger
from ._model import ModelSource
from ._options import Options
from ._providers import ProviderOptions, Providers, provider_list

_CPU = "CPUExecutionProvider"
# The keywords that say how ortwise is to run a model. The others are about its checks and cache.
_STEERING = ("config", "default_policy", "policy", "recipe", "runtime", "threads")


@dataclass(frozen=True)
class Opening:
    """What onnxruntime's constructor is given, but for the providers."""

    model: ModelSource
    sess_options: Any
    keywords: dict[str, Any]


class Outside:
    """Stands where the native session would."""

    def __init__(
        self,
        opening: Opening,
        providers: Providers,
        provider_options: ProviderOptions,
        options: Options,
        why: str,
    ) -> None:
        import onnxruntime

        if options.get("requirement"):
            remedy = "change those options, or name the providers in place of a requirement"
            raise error("bad-option", "cannot honour the requirement", why, remedy)
        self.opening = opening
        self.why = self.note = why
        if unused := [name for name in _STEERING if options.get(name)]:
            self.note += f"; it knows nothing of {', '.join(unused)}"
        listed = _in_ort_terms(providers, provider_options, options)
        self._is_named = bool(listed)

        logger.warning("%s", self.note)
        kind = onnxruntime.InferenceSession
        self.real = kind.__new__(kind)
        # Past patch(), which might give the session back to ortwise.
        construct = inspect.unwrap(kind.__init__)
        construct(
            self.real, opening.model, opening.sess_options, listed or None, **opening.keywords
        )
        self._expect_started([name for name, _ in listed], options.get("strict", False))

    def _expect_started(self, names: list[str], strict: bool) -> None:
        """onnxruntime goes on with the CPU, even where the list rules that out."""
        missing = [name for name in names if name not in self.real.get_providers()]
        if missing and (strict or missing == names):
            raise error(
                "provider-not-installed",
                f"onnxruntime did not start {', '.join(missing)}",
                self.note,
                "install an onnxruntime that has it, or change those options",
            )
        if names and _CPU not in names:
            self.real.disable_fallback()

    def run(self, output_names: Any, input_feed: Any, run_options: Any) -> Any:
        if isinstance(run_options, _native.RunOptions):
            remedy = "pass an onnxruntime.RunOptions"
            raise error("usage", "cannot honour an ortwise.RunOptions", self.note, remedy)
        names = output_names if isinstance(output_names, str | None) else list(output_names)
        return self.real.run(names, input_feed, run_options)

    def report(self) -> tuple[str, str]:
        provider = self.real.get_providers()[0]
        threads = self.real.get_session_options().intra_op_num_threads
        return _native.outside_report(
            provider,
            self.real.get_provider_options().get(provider, {}),
            self._is_named,
            sys.modules[ORT_MODULE].__file__ or "",
            sys.modules["onnxruntime"].__version__,
            threads if threads > 0 else os.cpu_count() or 1,
            self.note,
        )

    def methods(self) -> dict[str, Any]:
        """onnxruntime's public ones, such as the end_profiling that an option may call for."""
        names = (name for name in dir(type(self.real)) if not name.startswith("_"))
        return {name: getattr(self.real, name) for name in names}


def _in_ort_terms(
    providers: Providers, provider_options: ProviderOptions, options: Options
) -> list[tuple[str, dict[str, str]]]:
    def translated(name: str, given: dict[str, str]) -> tuple[str, dict[str, str]]:
        if name.endswith("ExecutionProvider"):
            return name, given
        return _native.ort_name(name), _native.ort_options(name, given)

    shared = provider_list(list((options.get("options_for") or {}).items()))
    defaults = dict(translated(*pair) for pair in shared)
    listed = (translated(*pair) for pair in provider_list(providers, provider_options))
    return [(name, defaults.get(name, {}) | given) for name, given in listed]
