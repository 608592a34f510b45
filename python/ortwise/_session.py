"""The drop-in for onnxruntime.InferenceSession."""

import itertools
import json
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from . import _native
from ._error import error
from ._long_call import long_call
from ._model import ModelMetadata, ModelSource, NodeArg, node_args, open_model
from ._options import Options, native_options
from ._providers import ProviderOptions, Providers
from ._report import Report, read_report
from ._session_options import SessionOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CPU = "CPUExecutionProvider"
_DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"

_serials = itertools.count()
_live: "weakref.WeakValueDictionary[int, InferenceSession]" = weakref.WeakValueDictionary()


class InferenceSession:
    """A model, ready to run on the provider that was chosen for it. Threads may share one.

    Without `providers`, ortwise chooses. One provider must work; several are tried in order.
    `sess_options` may be ortwise's or onnxruntime's. `Options` has the other keywords.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        *,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
        read_config_from_model: bool = False,
        **options: "Unpack[Options]",
    ) -> None:
        if read_config_from_model:
            raise error(
                "bad-option",
                "cannot honour read_config_from_model",
                "ortwise reads no session options from a model",
                "set them in sess_options",
            )
        self._settings = (
            SessionOptions() if sess_options is None else SessionOptions._copy_of(sess_options)
        )
        self._sess_options = self._settings if sess_options is None else sess_options
        if disabled_optimizers:
            self._settings._entries[_DISABLED_OPTIMIZERS] = ";".join(sorted(disabled_optimizers))
        self._model = open_model(path_or_bytes, self._settings, options.get("cache_weights", False))
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)

        description = json.loads(self._model.describe())
        self._inputs_meta = node_args(description["inputs"], self._settings)
        self._outputs_meta = node_args(description["outputs"], self._settings)
        self._overridable_initializers = node_args(description["initializers"], self._settings)
        self._model_meta = ModelMetadata(**description["metadata"])

        self._open(providers, provider_options, options)
        self._options: Options = {**options, "samples": None}
        _live[next(_serials)] = self

    def _open(self, providers: Providers, given: ProviderOptions, options: Options) -> None:
        model = self._model
        native = native_options(options, model, self._settings, providers, given)
        self._session = long_call(lambda: _native.Session(model, native), native)

    if TYPE_CHECKING:

        def run(
            self,
            output_names: Iterable[str] | None,
            input_feed: Mapping[str, Any],
            run_options: Any = None,
        ) -> list[Any]:
            """Runs the model, and returns the named outputs, or all of them for None."""

    else:
        run = _native.run

    def report(self) -> Report:
        """As things stand now: a provider that fails while serving is replaced."""
        return read_report(self._session.report())

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """Those that serve now, by ONNX Runtime's names and ending in the CPU."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        report = json.loads(self._session.report()[0])
        names = [_native.ort_name(token) for token in [report["provider"], *report["placement"]]]
        serving: dict[str, dict[str, str]] = {name: {} for name in names if name != _CPU}
        if serving:
            serving[names[0]] = report["options"]
        return {**serving, _CPU: {}}

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        """Opens the model again. If that fails, the session stays as it was."""
        self._open(providers, provider_options, self._options)

    def disable_fallback(self) -> None:
        """Does nothing: a list of providers without the CPU is the way to rule it out."""

    def enable_fallback(self) -> None:
        """Does nothing: a list of providers with the CPU is the way to allow it."""

    def __repr__(self) -> str:
        return f"<ortwise.InferenceSession of {self._model_path or 'a model in memory'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a session cannot be pickled; pass on the model's path, and open it there")


def sessions() -> list[InferenceSession]:
    """The live sessions of this process, oldest first."""
    references = _live.valuerefs()
    return [session for reference in references if (session := reference()) is not None]
