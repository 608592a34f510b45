"""seeds.py FOLDER: writes small, valid inputs for each fuzz target into FOLDER/TARGET."""

import io
import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).resolve().parent
Seeds = Iterator[bytes]

GRAPHS = [
    """g (int64[batch, seq] ids, int32[batch] ids_length, bool[batch, seq] mask) => (float[] y)
    <float[3, 2] table = {1, 2, 3, 4, 5, 6}> {
        moved = Identity(ids)
        y = Gather <axis = 0> (table, moved)
    }""",
    """g (bool c, float16[1, ?] x, float[2, n, 2] state, string[2] words) => (float16[1, ?] y) {
        y = If (c) <then_branch = a () => (float16[] t) { t = RandomNormalLike <mean = 1.0> (x) },
                    else_branch = b () => (float16[] e) { e = Identity(x) }>
    }""",
    """g (seq(float[2]) s, map(string, float) m, float[1, 3] p) => (float[2] y, int32[] z) {
        zero = Constant <value = int64 {0}> ()
        item = SequenceAt(s, zero)
        noise = RandomUniform <shape = [2], dtype = 1> ()
        y = Add(item, noise)
        z = Multinomial <sample_size = 2> (p)
    }""",
    """g (optional(float[2]) o, uint8[2] q, float scale) => (float[2] y) {
        x = DequantizeLinear(q, scale)
        y = local.coin(x)
    }
    <domain: "local", opset_import: ["" : 17]> coin (p) => (r) { r = Bernoulli(p) }""",
]
ARRAYS: list[Any] = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.asfortranarray(np.arange(8, dtype=">i2").reshape(2, 2, 2)),
    np.array([True, False]),
    np.array(1 + 2j),
    np.zeros((0, 2), np.float16),
    np.array(["zwölf", ""]),
    np.array([b"a\xff", b"b"]),
]


def external(name: str) -> TensorProto:
    tensor = TensorProto(name=name, data_type=1, dims=[2], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "weights.bin", "offset": "8"}.items():
        tensor.external_data.add(key=key, value=value)
    return tensor


def in_ort_format(model: bytes) -> bytes:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        options.optimized_model_filepath = f"{folder}/model.ort"
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return Path(folder, "model.ort").read_bytes()


def models() -> Seeds:
    header = '<ir_version: 9, opset_import: ["" : 17, "local" : 1], producer_name: "seeds">'
    for number, graph in enumerate(GRAPHS):
        model = onnx.parser.parse_model(f"{header}\n{graph}")
        helper.set_model_props(model, {"key": "value"})
        if number < 3:
            yield in_ort_format(model.SerializeToString())
        model.graph.initializer.append(external("w"))
        model.graph.sparse_initializer.add(values=external("v"), indices=external("i"), dims=[4])
        yield model.SerializeToString()


def tensors() -> Seeds:
    """Each starts with the byte that fuzz/models.cpp takes for a declaration."""
    plain, sequence, mapping, optional = b"\x09", b"\x0a", b"\x0b", b"\x0d"
    for kind in range(1, 21):
        values: list[Any] = ["a", "b"] if kind == TensorProto.STRING else [1, 0]
        yield plain + helper.make_tensor("x", kind, [2, 1], values).SerializeToString()
    yield plain + external("x").SerializeToString()
    one = np.ones(1, np.float32)
    yield b"\x81" + numpy_helper.from_array(one.view(np.uint16)).SerializeToString()
    yield sequence + numpy_helper.from_list([one, one]).SerializeToString()
    yield sequence + numpy_helper.from_list([{"a": one}]).SerializeToString()
    yield mapping + numpy_helper.from_dict({np.int64(4): one}).SerializeToString()
    yield optional + numpy_helper.from_optional([one]).SerializeToString()


def saved(save: Callable[..., None], *arrays: Any) -> bytes:
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


def npy() -> Seeds:
    yield from (saved(np.save, array) for array in ARRAYS)


def npz() -> Seeds:
    yield saved(np.savez, *ARRAYS[:2])
    yield from (saved(np.savez_compressed, array) for array in ARRAYS)


def messages() -> Seeds:
    def numbers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}Q", *values)

    # {"job": "try", "n": [1, -2, 1.5, null, true, {}], "b": a byte string}
    fields = b"\xa3cjobctryan\x86\x01\x21\xfa\x3f\xc0\0\0\xf6\xf5\xa0ab\x42xy"
    floats = numbers(1, 1, 1, 2) + bytes(8)
    words = numbers(1, 8, 1, 2, 1) + b"a" + numbers(0)
    for value in (floats, numbers(0, 0), numbers(2, 1, 3, 2) + words + floats):
        yield b"ortwise1" + numbers(len(fields)) + fields + numbers(1) + value


def documents(*names: str) -> Seeds:
    for name in names:
        text = (HERE / "documents" / name).read_text(encoding="utf-8")
        compact = json.dumps(json.loads(text), separators=(",", ":"))
        yield from (text.encode("utf-8-sig"), compact.encode(), compact.encode("utf-16"))


def machines() -> Seeds:
    """The tests' machines, with each PCI function spelt out."""
    common = (HERE / "documents/machine.txt").read_text()
    yield common.encode()
    for file in sorted((HERE.parent / "tests/cli/machines").glob("*.txt")):
        lines, folder = [common.splitlines()[0]], ""
        for line in file.read_text().splitlines():
            if line.startswith("pci "):
                address, ids, kind, *driver = line.split()[1:]
                folder = f"sys/bus/pci/devices/{address}"
                event = f"PCI_ID={ids}|PCI_CLASS={kind}00|DRIVER={''.join(driver)}"
                lines.append(f"{folder}/uevent = {event}")
            elif not line.startswith("#"):
                lines.append(line.replace("@", folder))
        yield "\n".join(lines).encode()


def dll() -> bytes:
    """One section, whose addresses are its offsets, with an export and an import."""
    image = bytearray(512)
    parts: list[tuple[Any, ...]] = [
        (0, "2s58xI4sHH12xH2xH", b"MZ", 64, b"PE", 0x8664, 1, 128, 0x20B),
        (200, "I4xI", 256, 304),
        (216, "12xIII", 256, 256, 256),
        (256, "24xI4xI4xI", 1, 296, 400),
        (304, "12xI", 420),
        (400, "20s12s", b"OrtGetApiBase", b"KERNEL32.dll"),
    ]
    for offset, layout, *values in parts:
        struct.pack_into(f"<{layout}", image, offset, *values)
    return bytes(image)


def libraries() -> Seeds:
    source = b"int puts(const char*); int OrtGetApiBase(void) { return puts(0); }"
    small = "-Wl,-z,noseparate-code,-z,max-page-size=16,-z,common-page-size=16,-z,norelro"
    with tempfile.TemporaryDirectory() as folder:
        for tags in ("--enable-new-dtags", "--disable-new-dtags"):
            names = f"-Wl,-soname,libx.so.1,-rpath,$ORIGIN/../lib,{tags}"
            command = ["cc", "-xc", "-", "-shared", "-fPIC", "-s", "-nostartfiles", small, names]
            subprocess.run([*command, "-o", f"{folder}/x"], input=source, check=True)
            yield Path(folder, "x").read_bytes()
    yield dll()
    entry = struct.pack("<III12x", 0x303, 77, 72)
    yield b"glibc-ld.so.cache1.1" + struct.pack("<I24x", 1) + entry + b"/lib/libx.so\0"
    yield b"ld.so-1.7.0\0" + bytes(4) + b"glibc-ld.so.cache1.1"
    yield b"onnxruntime/capi/x.so,sha256=abc,12\n"
    yield b"\xcf\xfa\xed\xfe" + struct.pack("<I", 0x100000C) + bytes(24)


TARGETS: dict[str, Callable[[], Seeds]] = {
    "onnx": models,
    "tensor": tensors,
    "npy": npy,
    "npz": npz,
    "protocol": messages,
    "config": lambda: documents("config.json", "sidecar.json"),
    "plan": lambda: documents("plans.json"),
    "host": lambda: documents("host.json"),
    "sysfs": machines,
    "binary": libraries,
}


def write(folder: Path) -> None:
    for target, make in TARGETS.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(make()):
            (folder / target / f"seed-{number:02}").write_bytes(seed)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
