"""What a machine offers."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._record import Record, read


@dataclass(frozen=True)
class CpuBudget(Record):
    model: str
    #: Logical CPUs in the affinity mask, and the physical cores that they belong to.
    allowed: int
    cores: int
    #: The cgroup's limit, in CPUs.
    quota: float | None
    memory_bytes: int | None
    features: list[str]


@dataclass(frozen=True)
class Device(Record):
    """An accelerator: one physical card or chip."""

    #: "gpu", "npu", "tpu" or "asic".
    family: str
    vendor: str
    name: str
    address: str
    memory_bytes: int | None
    usable: bool
    #: Why it is not usable.
    reason: str
    driver: str
    #: The tokens of the providers that could drive it, installed or not.
    providers: list[str]
    ordinal: int | None


@dataclass(frozen=True)
class Host(Record):
    """`to_dict()` is a host file."""

    platform: str
    arch: str
    #: By ONNX Runtime's names.
    available_providers: list[str]
    cpu: CpuBudget
    devices: list[Device] = field(default_factory=list)

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Host":
        """Reads the contents of a host file."""
        return read(Host, json.loads(_native.complete_host(json.dumps(dict(fields)))))

    @staticmethod
    def from_file(file: str | os.PathLike[str]) -> "Host":
        return read(Host, json.loads(_native.read_host(file)))
