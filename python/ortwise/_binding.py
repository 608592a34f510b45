"""onnxruntime's other ways to run a session. All of them end in `run`, and so in its checks."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._error import error
from ._log import logger
from ._ort_values import Place, Tensor, at_address, fill, tensor_in, to_array, to_ort_value

if TYPE_CHECKING:
    from ._session import InferenceSession

#: A session's `run`. Given a dict for the names, it leaves the outputs marked there on the device.
Run = Callable[[Any, Mapping[str, Any], Any], Sequence[Any]]


@dataclass
class _Slot:
    place: Place
    #: The program's memory, or after a run an output that it gave none for.
    tensor: Tensor = None
    #: The OrtValue that the program has given or fetched. Each run writes into it.
    value: Any = None
    is_given: bool = True


class IOBinding:
    """Inputs and outputs for `run_with_iobinding`, with the methods of onnxruntime's."""

    def __init__(self, session: "InferenceSession") -> None:
        self._begin(lambda: session)

    @classmethod
    def _following(cls, current: Callable[[], "InferenceSession | None"]) -> "IOBinding":
        binding = cls.__new__(cls)
        binding._begin(current)
        return binding

    def _begin(self, current: Callable[[], "InferenceSession | None"]) -> None:
        self._current = current
        self._inputs: dict[str, _Slot] = {}
        self._outputs: dict[str, _Slot] = {}

    def _owner(self) -> _native.Session:
        session = self._current()
        if session is not None and isinstance(session._session, _native.Session):
            return session._session
        cause = "the session has been left to onnxruntime since this binding was made"
        raise error("usage", "cannot reach memory on a device", cause, "make a new binding")

    def _bind_input(self, name: str, slot: _Slot) -> None:
        # onnxruntime copies it to a device at this moment, and programs then reuse the memory.
        session = self._current()
        if slot.place == Place() and session is not None and session._copies_bound_inputs():
            slot = _Slot(slot.place, to_array(self._read(slot)))
        self._inputs[name] = slot

    def _read(self, slot: _Slot) -> Tensor:
        return tensor_in(self._owner, slot.value) if slot.tensor is None else slot.tensor

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._bind_input(name, _Slot(Place(), np.asarray(arr_on_cpu)))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        place = Place(device_type, device_id if device_type != "cpu" else 0)
        tensor = at_address(self._owner, place, element_type, shape, buffer_ptr)
        self._bind_input(name, _Slot(place, tensor))

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self._bind_input(name, _Slot(Place.of(ortvalue), value=ortvalue))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        place = Place(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = _Slot(place, is_given=False)
        elif element_type is None or shape is None:
            cause = "its buffer comes without an element_type and a shape"
            raise error("bad-input", f"cannot bind the output '{name}'", cause, "give both")
        else:
            tensor = at_address(self._owner, place, element_type, shape, buffer_ptr)
            self._outputs[name] = _Slot(place, tensor)

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        self._outputs[name] = _Slot(Place.of(ortvalue), value=ortvalue)

    def _synchronize(self, slots: Iterable[_Slot]) -> None:
        for place in {slot.place for slot in slots}:
            if place.memory is not None:
                self._owner().synchronize(place.memory, place.device_id)

    def synchronize_inputs(self) -> None:
        self._synchronize(self._inputs.values())

    def synchronize_outputs(self) -> None:
        self._synchronize(self._outputs.values())

    def _filled(self) -> Iterable[tuple[str, _Slot]]:
        for name, slot in self._outputs.items():
            if slot.tensor is None and slot.value is None:
                remedy = "call run_with_iobinding first"
                raise error("usage", f"the output '{name}' is empty", "nothing has run", remedy)
        return self._outputs.items()

    def get_outputs(self) -> list[Any]:
        """As OrtValues, in the order of binding. This needs the onnxruntime package."""
        values = []
        for name, slot in self._filled():
            if slot.value is None:
                slot.value = to_ort_value(self._owner, name, slot.tensor, slot.place)
            elif slot.tensor is not None:
                fill(self._owner, name, slot.value, slot.tensor)
            if not slot.is_given:
                slot.tensor = None
            values.append(slot.value)
        return values

    def get_outputs_as_ortvaluevector(self) -> Any:
        from onnxruntime.capi._pybind_state import OrtValueVector

        vector = OrtValueVector()
        for value in self.get_outputs():
            vector.push_back(value._ortvalue)
        return vector

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [to_array(self._read(slot)) for _, slot in self._filled()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()

    def _run(self, run: Run, run_options: Any) -> None:
        if not self._outputs:
            raise error("usage", "cannot run the binding", "it has no output", "call bind_output")
        feed = {name: self._read(slot) for name, slot in self._inputs.items()}
        marks = {name: slot.place.memory is not None for name, slot in self._outputs.items()}
        outputs = run(marks if any(marks.values()) else list(marks), feed, run_options)
        for (name, slot), output in zip(self._outputs.items(), outputs, strict=True):
            if not slot.is_given and (not slot.value or slot.value.shape() != list(output.shape)):
                slot.tensor, slot.value = output, None
                continue
            if slot.tensor is not None:
                _native.write_output(name, output, slot.tensor)
            if slot.value is not None:
                fill(self._owner, name, slot.value, output)


def run_with_ort_values(
    session: "InferenceSession",
    run: Run,
    output_names: Iterable[str] | None,
    values: Mapping[str, Any],
    run_options: Any,
) -> list[Any]:
    owner = IOBinding(session)._owner
    names = list(output_names or ()) or [output.name for output in session.get_outputs()]
    feed = {name: tensor_in(owner, value) for name, value in values.items()}
    outputs = zip(names, run(names, feed, run_options), strict=True)
    return [to_ort_value(owner, name, output, Place()) for name, output in outputs]


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="ortwise")


def run_async(
    run: Run,
    output_names: Iterable[str] | None,
    input_feed: Mapping[str, Any],
    callback: Callable[[Any, Any, str], object],
    user_data: Any,
    run_options: Any,
) -> None:
    names, feed = list(output_names or ()) or None, dict(input_feed)

    def work() -> None:
        try:
            outputs, failure = run(names, feed, run_options), ""
        except Exception as reason:
            outputs, failure = [], str(reason)
        try:
            callback(outputs, user_data, failure)
        except Exception:
            logger.exception("the callback of run_async has failed")

    _threads().submit(work)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.cache_clear)
